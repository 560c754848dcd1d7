"""BatchNormalization as the releases before Keras 2.12 trained it. None of them looked at masks."""

import functools
from collections.abc import Callable
from typing import TypeAlias

import tensorflow as tf
import tf_keras

from legacy_opt import tf_private
from legacy_opt.files import changes
from legacy_opt.files.config import epsilons
from legacy_opt.files.origin import Origin

Phase: TypeAlias = bool | tf.Tensor | None
_backend = tf_private.backend


class _Counter:
    """Counts updates. No file holds it, so it stays out of the layer's weights."""

    def __init__(self) -> None:
        with tf.init_scope():
            self.variable = _backend.variable(0, "int64", "updates")


class _OldBatchNormalization(tf_keras.layers.BatchNormalization):
    origin: Origin

    def build(self, input_shape: tf.TensorShape) -> None:
        if len(input_shape) == epsilons.VOLUMES and not self.origin.has(changes.VOLUMES_ARE_FUSED):
            self.fused = False  # The fused kernel would divide the moving variance by n - 1.
        super().build(input_shape)
        # The reader does this for the layers of a config. One inside a custom layer is in none.
        if self._is_fused(len(input_shape)) and self.origin.has(changes.FUSED_KERNEL_RAISES_EPSILON):
            self.epsilon: float = max(self.epsilon, epsilons.FLOOR)
        self.counter = _Counter() if self.origin.has(changes.STATISTICS_ARE_DEBIASED) else None

    def call(self, inputs: tf.Tensor, training: Phase = None) -> tf.Tensor:
        is_usual = not self.origin.standalone if self.trainable else self.origin.has(changes.FROZEN_BATCHNORM_INFERS)
        if is_usual:
            return super().call(inputs, training)
        others = [axis for axis in range(inputs.shape.rank) if axis not in self.axis]
        mean, variance = tf.nn.moments(inputs, others, keepdims=True)
        beta, gamma = (w if w is None else tf.reshape(w, mean.shape) for w in (self.beta, self.gamma))
        by_batch = tf.nn.batch_normalization(inputs, mean, variance, beta, gamma, self.epsilon)
        count = tf.cast(tf.size(inputs) // tf.size(mean), variance.dtype)
        update = functools.partial(self._update, mean, self._as_stored(variance, count, inputs.shape.rank))
        if self.trainable:
            self.add_update(lambda: _in_training(update, training))
        elif self.origin.has(changes.FROZEN_BATCHNORM_UPDATES):  # tf_keras runs no update of a frozen layer.
            with tf.control_dependencies([_in_training(update, training)]):
                by_batch = tf.identity(by_batch)
        # Only when it is chosen: statistics that are NaN would spoil the gradient even unused.
        by_statistics = functools.partial(super().call, inputs, False)
        return _backend.in_train_phase(by_batch, by_statistics, training)

    def _is_fused(self, rank: int) -> bool:
        return rank in epsilons.fused_ranks(self.origin) and self.axis in ([1], [rank - 1]) and not self.renorm

    def _as_stored(self, variance: tf.Tensor, count: tf.Tensor, rank: int) -> tf.Tensor:
        if self.origin.has(changes.VARIANCE_KEEPS_EPSILON):
            variance += self.epsilon
        if self._is_fused(rank) and self.origin.has(changes.FUSED_VARIANCE_IS_STORED):
            variance *= count / tf.maximum(count - 1, 1)
        if self.origin.has(changes.VARIANCE_IS_CORRECTED):
            variance *= count / (count - (1 + self.epsilon))
        return variance

    def _update(self, mean: tf.Tensor, variance: tf.Tensor) -> tf.Tensor:
        share = 1 - tf.constant(self.momentum, mean.dtype)
        if self.counter and self.momentum < 1:
            share /= 1 - self.momentum ** tf.cast(self.counter.variable.assign_add(1), mean.dtype)
        updates = [
            moving.assign_add(tf.cast(share * (tf.reshape(value, moving.shape) - moving), moving.dtype))
            for moving, value in ((self.moving_mean, mean), (self.moving_variance, variance))
        ]
        with tf.control_dependencies(updates):
            return tf.constant(True)


def _in_training(update: Callable[[], tf.Tensor], training: Phase) -> tf.Tensor:
    return _backend.in_train_phase(update, lambda: tf.constant(False), training)


@functools.cache
def class_for(origin: Origin) -> type:
    return type("BatchNormalization", (_OldBatchNormalization,), {"origin": origin, "__module__": __name__})


def count_from(model: tf_keras.Model, iterations: int) -> None:
    """Let debiased statistics go on as in an unbroken run, in which each step had updated them."""
    counters = [getattr(layer, "counter", None) for layer in tf_private.all_layers(model)]
    _backend.batch_set_value([(found.variable, iterations) for found in counters if isinstance(found, _Counter)])
