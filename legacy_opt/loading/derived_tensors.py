"""Tensors that the user's `build` computes from weights, such as the slices of a kernel, or a penalty.

In a graph they followed the weights. Eager execution would keep their first values, and pass no gradient.
So the operations of `build` are recorded, and run again wherever such a tensor is used.
"""

import functools
import inspect
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import NamedTuple

import tensorflow as tf
from tf_keras.layers import Layer

from legacy_opt import tf_private
from legacy_opt.files import changes
from legacy_opt.files.origin import Origin
from legacy_opt.loading.user_code import is_from_a_library

_READS = {"ReadVariableOp": tf.convert_to_tensor, "ResourceGather": tf.gather}


class _Step(NamedTuple):
    op: str
    inputs: Sequence[tf.Tensor]
    attributes: Mapping[str, object]
    outputs: Sequence[tf.Tensor]

    def run_on(self, inputs: Sequence[tf.Tensor]) -> list[tf.Tensor]:
        if self.op in _READS:
            return [_READS[self.op](*inputs)]
        function = getattr(tf.raw_ops, self.op)
        taken = inspect.signature(function).parameters
        attributes = {key: value for key, value in self.attributes.items() if key in taken}
        return list(tf.nest.flatten(function(**tf_private.inputs_by_name(self.op, inputs), **attributes)))


class _Recording:
    """Those of `steps` that depend on one of `variables`."""

    def __init__(self, steps: Sequence[_Step], variables: Sequence[tf.Variable]) -> None:
        self._variables = {id(variable.handle): variable for variable in variables}
        self._made_by: dict[int, _Step] = {}
        for step in steps:
            is_read = step.op in _READS and id(step.inputs[0]) in self._variables
            if is_read or any(map(self.is_derived, step.inputs)):
                self._made_by |= {id(output): step for output in step.outputs}

    def is_derived(self, value: object) -> bool:
        return id(value) in self._made_by

    def current(self, structure: object) -> object:
        """`structure`, with each derived tensor in it made anew."""
        known: dict[int, object] = dict(self._variables)

        def value_of(tensor: object) -> object:
            if id(tensor) not in known and (step := self._made_by.get(id(tensor))):
                known.update(zip(map(id, step.outputs), step.run_on(list(map(value_of, step.inputs))), strict=True))
            return known.get(id(tensor), tensor)

        return tf.nest.map_structure(value_of, structure)


class _Attribute:
    """Unlike a property, it gives way to a value that the code assigns later."""

    def __init__(self, recording: _Recording, first: object) -> None:
        self._recording, self._first = recording, first

    def __get__(self, layer: Layer | None, cls: type) -> object:
        return self if layer is None else self._recording.current(self._first)


def _follow_weights(layer: Layer, recording: _Recording) -> None:
    for loss in tf_private.take_eager_losses(layer):
        layer.add_loss(functools.partial(recording.current, loss))
    held = {name: value for name, value in vars(layer).items() if isinstance(value, tf.Tensor | list | tuple | dict)}
    derived = [name for name, value in held.items() if any(map(recording.is_derived, _leaves(value)))]
    if derived:
        attributes = {name: _Attribute(recording, vars(layer).pop(name)) for name in derived}
        cls = type(layer)
        object.__setattr__(layer, "__class__", type(cls.__name__, (cls,), attributes | {"__module__": cls.__module__}))


def _leaves(value: object) -> Iterator[object]:
    """`tf.nest` would have to sort the keys of a dictionary."""
    if isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)
    else:
        yield value


@contextmanager
def _recorded(layer: Layer) -> Iterator[None]:
    if all(is_from_a_library(type(part)) for part in tf_private.all_layers(layer)):
        yield
        return
    steps: list[_Step] = []
    with (
        tf_private.running_functions_eagerly(),  # The call of a `tf.function` would hide which weights it reads.
        tf_private.watching_eager_operations(lambda *step: steps.append(_Step(*step))),
    ):
        yield
    parts = list(tf_private.all_layers(layer))
    recording = _Recording(steps, [weight for part in parts for weight in tf_private.own_weights(part)])
    for part in parts:
        _follow_weights(part, recording)


def _replacing_weights(origin: Origin) -> AbstractContextManager[None]:
    """As in `self.kernel = self.kernel * mask`."""
    return nullcontext() if origin.has(changes.ASSIGNING_DROPS_A_WEIGHT) else tf_private.keeping_replaced_weights()


@contextmanager
def building_as(origin: Origin) -> Iterator[None]:
    """Where `origin` ran eagerly, such tensors never changed."""
    recording = nullcontext() if origin.has(changes.EAGER_EXECUTION) else tf_private.around_each_build(_recorded)
    with recording, _replacing_weights(origin):
        yield


@contextmanager
def calling_as(origin: Origin, layer: Layer) -> Iterator[None]:
    """A call in a graph came once, so it could put a tensor in the place of a weight. Now each step repeats it."""
    parts = list(tf_private.all_layers(layer)) if tf.compat.v1.executing_eagerly_outside_functions() else []
    weights = [{name: value for name, value in vars(part).items() if isinstance(value, tf.Variable)} for part in parts]
    with _replacing_weights(origin):
        yield
    for part, before in zip(parts, weights, strict=True):
        vars(part).update(before)
