"""Layers, models and optimizers that the user's script made, and that its losses or layers use from outside.

The model is made anew from its file, so none of them is a part of it, and no file gives them their values.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from unittest import mock

import numpy as np
import tensorflow as tf
import tf_keras
from tf_keras.layers import Layer

from legacy_opt import tf_private
from legacy_opt.files.findings import Problem
from legacy_opt.files.source import Source
from legacy_opt.loading.outside_variables import Named
from legacy_opt.loading.user_code import is_a_layer, is_an_optimizer

_FIRST_VALUES = "legacy_opt_first_values"
AS_A_PENALTY = "make that term a regularizer, or let a layer give it to `add_loss` in its `call`."
_AS_A_PART = f"a layer may use it under --build FILE.py:NAME. A loss or metric may not: {AS_A_PENALTY}"


@contextmanager
def noting_random_starts() -> Iterator[None]:
    """A weight that is drawn inside keeps a sample of its start, which tells whether it was ever loaded."""
    original = Layer.add_weight

    def add_weight(layer: Layer, *args: object, **kwargs: object) -> tf.Variable:
        weight = original(layer, *args, **kwargs)
        initializer = kwargs.get("initializer")
        is_random = isinstance(initializer, str | None) or hasattr(initializer, "seed")
        if is_random and tf.executing_eagerly() and len(np.unique(sample := _sample(weight))) > 1:
            setattr(weight, _FIRST_VALUES, sample)
        return weight

    with mock.patch.object(Layer, "add_weight", add_weight):
        yield


def _sample(weight: tf.Variable) -> np.ndarray:
    return np.array(tf.reshape(weight, [-1])[:16])


def gaps(source: Source, reached: Iterable[Named]) -> Iterator[Problem]:
    stored = {(weight.layer, weight.array.shape) for weight in source.weights}
    for name, value in reached:
        if is_an_optimizer(value) and not isinstance(value, type):
            yield Problem(
                f"Your code reads the optimizer `{name}`. The model gets its own from the file, so that one stays at "
                "its first step.",
                "Take that use of it out of your code. A callback can read `self.model.optimizer`.",
                training_only=True,
            )
        if _is_at_random(value):
            yield Problem(
                f"Your code uses `{name}`, whose weights are still random: the file's weights do not reach it.",
                "If it has weights of its own, load them when your code is imported, and pass that with --code. "
                f"If it is a part of this model, {_AS_A_PART}",
            )
        elif any((part.name, tuple(w.shape)) in stored for part in _built(value) for w in part.trainable_weights):
            yield Problem(
                f"Your code uses `{name}`, which seems to be a copy of layers of the model. It does not follow their "
                "training.",
                f"If it was never trained with this model, set its `trainable` to False. Otherwise {_AS_A_PART}",
            )


def _layers(value: object) -> list[Layer]:
    is_one = is_a_layer(type(value)) and not isinstance(value, tf_keras.metrics.Metric)
    return list(tf_private.all_layers(value)) if is_one else []


def _built(value: object) -> list[Layer]:
    return [layer for layer in _layers(value) if layer.built]


def weights_of(value: object) -> list[tf.Variable]:
    if isinstance(value, tf.Variable):
        return [value]
    return [weight for layer in _layers(value) for weight in tf_private.own_weights(layer)]


def _is_at_random(value: object) -> bool:
    unbuilt = (layer for layer in _layers(value) if not layer.built)
    will_draw = any(
        hasattr(layer, key) for layer in unbuilt for key in ("kernel_initializer", "embeddings_initializer")
    )
    return will_draw or any(map(is_still_random, weights_of(value)))


def is_still_random(weight: tf.Variable) -> bool:
    with tf_private.outside_graph_mode():
        return hasattr(weight, _FIRST_VALUES) and np.array_equal(_sample(weight), getattr(weight, _FIRST_VALUES))
