"""Layers over time that treated masked steps or states otherwise in earlier releases."""

import functools
from collections.abc import Callable
from typing import TypeAlias

import tensorflow as tf
from tf_keras import layers

from legacy_opt import old_functions, tf_private
from legacy_opt.files import changes
from legacy_opt.files.origin import Origin
from legacy_opt.loading.batch_normalization import Phase
from legacy_opt.loading.user_code import is_from_a_library

Tensors: TypeAlias = tf.Tensor | list[tf.Tensor]


class Bidirectional(layers.Bidirectional):
    """A direction that ends on a masked step gives zeros, with sequences or without."""

    def __init__(self, *args: object, **kwargs: object) -> None:
        super().__init__(*args, **kwargs)
        self.forward_layer.zero_output_for_mask = self.backward_layer.zero_output_for_mask = True


def _given_state(layer: layers.RNN, inputs: Tensors, initial_state: Tensors | None) -> tf.Tensor | None:
    """The first of the states that a call was given."""
    if isinstance(inputs, list) and len(inputs) > 1 + layer.get_config().get("num_constants", 0):
        return inputs[1]
    return tf.nest.flatten(initial_state)[0]


def _first_state(layer: layers.RNN, inputs: Tensors, initial_state: Tensors | None) -> tf.Tensor | None:
    """The first of the states that a call starts from, or None where that is zeros."""
    given = _given_state(layer, inputs, initial_state)
    return tf.identity(tf.nest.flatten(layer.states)[0]) if given is None and layer.stateful else given


def _restarting(cls: type[layers.RNN]) -> type:
    """`cls`, which starts from a given state even if it has kept one. tf_keras does once the kept one is zeros."""

    def call(
        self: layers.RNN,
        inputs: Tensors,
        mask: Tensors | None = None,
        training: Phase = None,
        initial_state: Tensors | None = None,
        **constants: Tensors,
    ) -> Tensors:
        restarts = self.stateful and _given_state(self, inputs, initial_state) is not None
        kept = tf.nest.flatten(self.states) if restarts else []
        with tf.control_dependencies([state.assign(tf.zeros_like(state)) for state in kept]):
            return cls.call(self, inputs, mask, training, initial_state, **constants)

    return type(cls.__name__, (cls,), {"call": call, "__module__": __name__})


def _loop_giving_state(*args: object, **kwargs: object) -> tuple[tf.Tensor, tf.Tensor, Tensors]:
    """Takes the arguments that tf_keras's RNN gives `K.rnn`, of which these releases lacked some."""
    later = ("time_major", "zero_output_for_mask", "return_all_outputs")
    loop: Callable[..., tuple[tf.Tensor, tf.Tensor, Tensors]] = old_functions.rnn_giving_state
    return loop(*args, **{key: value for key, value in kwargs.items() if key not in later})


def _giving_state(cls: type[layers.RNN]) -> type:
    """`cls`, with its first state in place of zeros until a step is not masked. From then on, that is its output."""

    def call(
        self: layers.RNN,
        inputs: Tensors,
        mask: Tensors | None = None,
        training: Phase = None,
        initial_state: Tensors | None = None,
        **constants: Tensors,
    ) -> Tensors:
        steps = tf.nest.flatten(mask)[0]
        if steps is not None and not is_from_a_library(type(self.cell)):  # Its output need not be its state.
            with tf_private.looping_with(_loop_giving_state):
                return cls.call(self, inputs, mask, training, initial_state, **constants)
        state = None if steps is None or self.unroll else _first_state(self, inputs, initial_state)
        if state is None:
            return cls.call(self, inputs, mask, training, initial_state, **constants)
        with tf.control_dependencies([state]):  # A stateful layer overwrites it.
            results = cls.call(self, inputs, mask, training, initial_state, **constants)
        outputs, *states = tf.nest.flatten(results)
        counts = tf.cast(steps[:, ::-1] if self.go_backwards else steps, tf.int32)
        has_started = tf.cumsum(counts, 1)[..., tf.newaxis] > 0
        if self.return_sequences:
            outputs = tf.where(has_started, outputs, state[:, tf.newaxis])
        else:
            outputs = tf.where(has_started[:, -1], outputs, state)
        return [outputs, *states] if states else outputs

    return type(cls.__name__, (cls,), {"call": call, "__module__": __name__})


@functools.cache
def rnns_for(origin: Origin) -> list[type]:
    if origin.has(changes.KEPT_STATE_OVERRIDES_GIVEN):
        return []
    classes = [_restarting(cls) for cls in (layers.RNN, layers.SimpleRNN, layers.GRU, layers.LSTM)]
    return classes if origin.has(changes.MASKED_STEPS_REPEAT_OUTPUT) else [_giving_state(cls) for cls in classes]
