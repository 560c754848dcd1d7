"""The sizes of a gradient that `NormalizedOptimizer` and `ClippedOptimizer` offer.

Each adds `K.epsilon()`, so that it is safe to divide by.
"""

from collections.abc import Callable

import tensorflow as tf

from legacy_opt.backend import K


def max_norm(grad: tf.Tensor) -> tf.Tensor:
    """The largest magnitude."""
    return tf.reduce_max(tf.abs(grad)) + K.epsilon()


def min_max_norm(grad: tf.Tensor) -> tf.Tensor:
    """The mean of the largest and the smallest magnitude."""
    return (tf.reduce_max(tf.abs(grad)) + tf.reduce_min(tf.abs(grad))) / 2 + K.epsilon()


def std_norm(grad: tf.Tensor) -> tf.Tensor:
    """The population standard deviation."""
    return tf.math.reduce_std(grad) + K.epsilon()


def l1_norm(grad: tf.Tensor) -> tf.Tensor:
    """The sum of magnitudes."""
    return tf.reduce_sum(tf.abs(grad)) + K.epsilon()


def l2_norm(grad: tf.Tensor) -> tf.Tensor:
    """The Euclidean length."""
    return tf.sqrt(tf.reduce_sum(tf.square(grad))) + K.epsilon()


def l1_l2_norm(grad: tf.Tensor) -> tf.Tensor:
    """The mean of `l1_norm` and `l2_norm`."""
    return (l1_norm(grad) + l2_norm(grad)) / 2 + K.epsilon()


def average_l1_norm(grad: tf.Tensor) -> tf.Tensor:
    """The mean magnitude."""
    return tf.reduce_mean(tf.abs(grad)) + K.epsilon()


def average_l2_norm(grad: tf.Tensor) -> tf.Tensor:
    """The root mean square."""
    return tf.sqrt(tf.reduce_mean(tf.square(grad))) + K.epsilon()


def average_l1_l2_norm(grad: tf.Tensor) -> tf.Tensor:
    """The mean of the mean magnitude and the root mean square."""
    return (tf.reduce_mean(tf.abs(grad)) + tf.sqrt(tf.reduce_mean(tf.square(grad)))) / 2 + K.epsilon()


NORMS: dict[str, Callable[[tf.Tensor], tf.Tensor]] = {
    "avg_l1": average_l1_norm,
    "avg_l1_l2": average_l1_l2_norm,
    "avg_l2": average_l2_norm,
    "l1": l1_norm,
    "l1_l2": l1_l2_norm,
    "l2": l2_norm,
    "linf": max_norm,
    "max": max_norm,
    "min_max": min_max_norm,
    "std": std_norm,
}
