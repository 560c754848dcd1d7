"""Weights that the user's code reads from the run of `--build`. The model is made anew, so they keep their starts."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from unittest import mock

import tensorflow as tf
import tf_keras
from tf_keras.layers import Layer

from legacy_opt import tf_private
from legacy_opt.files.findings import Problem
from legacy_opt.loading import script_objects
from legacy_opt.loading.outside_variables import reached_from

_FROM_A_WEIGHT = "legacy_opt_from_a_weight"


@contextmanager
def noting() -> Iterator[None]:
    """Marks the weights that are drawn inside, and each tensor that is computed from a weight."""
    original = Layer.add_weight

    def add_weight(layer: Layer, *args: object, **kwargs: object) -> tf.Variable:
        weight = original(layer, *args, **kwargs)
        setattr(weight.handle, _FROM_A_WEIGHT, True)
        return weight

    def pass_on(op: str, inputs: Sequence[tf.Tensor], attributes: object, outputs: Sequence[tf.Tensor]) -> None:
        if any(hasattr(tensor, _FROM_A_WEIGHT) for tensor in inputs):
            for output in outputs:
                if output.dtype.is_floating:  # A weight's shape stays as it is.
                    setattr(output, _FROM_A_WEIGHT, True)

    with (
        mock.patch.object(Layer, "add_weight", add_weight),
        script_objects.noting_random_starts(),
        tf_private.watching_eager_operations(pass_on),
    ):
        yield


def gaps(model: tf_keras.Model, objectives: Iterable[object]) -> Iterator[Problem]:
    layers = list(tf_private.all_layers(model))
    held = {id(weight) for layer in layers for weight in script_objects.weights_of(layer)}
    for name, value in reached_from(objectives):
        is_computed = isinstance(value, tf.Tensor) and hasattr(value, _FROM_A_WEIGHT)
        if is_computed or held.intersection(map(id, script_objects.weights_of(value))):
            yield Problem(
                f"A loss or metric reads weights through `{name}`. It gets their first values, and not the file's.",
                f"To let it follow the model's weights, {script_objects.AS_A_PENALTY}",
            )
        elif any(map(script_objects.is_still_random, script_objects.weights_of(value))):
            yield _not_loaded("A loss or metric", name)
    for name, value in reached_from(root for layer in layers for root in _code_of(layer)):
        if any(script_objects.is_still_random(w) for w in script_objects.weights_of(value) if id(w) not in held):
            yield _not_loaded("A layer", name)


def _code_of(layer: Layer) -> list[object]:
    compiled = ("loss", "optimizer") if isinstance(layer, tf_keras.Model) else ()
    return [type(layer), *(value for key, value in vars(layer).items() if callable(value) and key not in compiled)]


def _not_loaded(user: str, name: str) -> Problem:
    return Problem(
        f"{user} uses `{name}`, whose weights are still random. They are not the model's, and --build keeps your "
        "code from loading any.",
        "Give it its weights with `set_weights`, or convert a whole model's file with --code instead.",
    )
