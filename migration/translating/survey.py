"""Runs the old model once on symbolic inputs, to learn how it calls each of the user's objects."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass, field
from unittest import mock

import tensorflow as tf
import tf_keras

from legacy_opt import tf_private
from legacy_opt.files.expressions.nodes import UntranslatableError
from legacy_opt.files.graphs.signatures import LayerCall, Spec
from migration.translating.tracing import running_users_code, spec_of


@dataclass
class Output:
    """Attributes:
    last_activation: The softmax or sigmoid whose logits a cross-entropy would find.
    has_logits: Whether one of Keras's activations left them on it.
    shows_targets: Whether a loss saw the sizes and the type of its targets. In graph mode, it got a placeholder.
    """

    spec: Spec
    last_activation: str | None
    has_logits: bool = False
    has_mask: bool = False
    shows_targets: bool = False


@dataclass
class Survey:
    """Attributes:
    calls: By the `id` of a layer.
    arguments: Those of a function that a layer keeps, by the `id` of the layer and the attribute.
    obstacles: Why the calls of a layer cannot be described, by its `id`.
    """

    calls: dict[int, dict[str, LayerCall]] = field(default_factory=lambda: defaultdict(dict))
    arguments: dict[tuple[int, str], list[Spec]] = field(default_factory=lambda: defaultdict(list))
    obstacles: dict[int, UntranslatableError] = field(default_factory=dict)
    outputs: list[Output | None] = field(default_factory=list)

    def note_call(self, layer: tf_keras.layers.Layer, inputs: object, kwargs: dict[str, object]) -> None:
        given = {key: value for key, value in kwargs.items() if key != "training"}
        try:
            call = LayerCall(*tf.nest.map_structure(lambda x: spec_of(x) if tf.is_tensor(x) else x, (inputs, given)))
            self.calls[id(layer)].setdefault(json.dumps(call.arguments()), call)
        except UntranslatableError as error:
            self.obstacles[id(layer)] = error
        except TypeError:
            self.obstacles[id(layer)] = UntranslatableError("is called with an argument that no config can hold")


def survey(
    model: tf_keras.Model, layers: Iterable[tf_keras.layers.Layer], parts: Iterable[tuple[tf_keras.layers.Layer, str]]
) -> Survey:
    """`parts` are attributes of layers that hold a function of one tensor."""
    found, watched, inside = Survey(), {id(layer): layer for layer in layers}, set()

    def watching_calls(original: Callable[..., object]) -> Callable[..., object]:
        @tf_private.without_autograph
        def call(layer: tf_keras.layers.Layer, inputs: object = None, *args: object, **kwargs: object) -> object:
            if id(layer) not in watched or id(layer) in inside:
                return original(layer, inputs, *args, **kwargs)
            found.note_call(layer, inputs, kwargs)
            inside.add(id(layer))
            try:
                return original(layer, inputs, *args, **kwargs)
            finally:
                inside.remove(id(layer))

        return call

    def watching_part(key: tuple[int, str], original: Callable[[tf.Tensor], tf.Tensor]) -> Callable[..., tf.Tensor]:
        @tf_private.without_autograph
        def call(x: tf.Tensor) -> tf.Tensor:
            found.arguments[key].append(Spec(tuple(x.shape), x.dtype.name))
            return original(x)

        return call

    @tf_private.without_autograph
    def run(inputs: object) -> None:
        found.outputs = list(map(_output, tf.nest.flatten(model(inputs, training=False))))

    with ExitStack() as stack, running_users_code():
        for cls in {type(layer) for layer in watched.values()}:
            stack.enter_context(mock.patch.object(cls, "__call__", watching_calls(cls.__call__)))
        for layer, name in parts:
            original = getattr(layer, name)
            setattr(layer, name, watching_part((id(layer), name), original))
            stack.callback(setattr, layer, name, original)
        tf.function(run).get_concrete_function(tf.nest.map_structure(lambda x: x.type_spec, model.input))
    return found


def _output(y: object) -> Output | None:
    if not isinstance(y, tf.Tensor) or y.shape.rank is None:
        return None
    is_shown = y.op.type in ("Softmax", "Sigmoid") or tf_private.has_logits(y)
    last = "sigmoid" if y.op.type == "Sigmoid" else "softmax"
    return Output(
        Spec(tuple(y.shape), y.dtype.name), last if is_shown else None, tf_private.has_logits(y), tf_private.has_mask(y)
    )
