"""The sizes of a gradient that `NormalizedOptimizer` and `ClippedOptimizer` offer.

Each adds `keras.config.epsilon()`, so that it is safe to divide by.
"""

from collections.abc import Callable

from keras import config, ops

from modern_opt.core.gradients import euclidean_norm
from modern_opt.core.types import Tensor


def max_norm(grad: Tensor) -> Tensor:
    """The largest magnitude."""
    return ops.max(ops.abs(grad)) + config.epsilon()


def min_max_norm(grad: Tensor) -> Tensor:
    """The mean of the largest and the smallest magnitude."""
    return (ops.max(ops.abs(grad)) + ops.min(ops.abs(grad))) / 2 + config.epsilon()


def std_norm(grad: Tensor) -> Tensor:
    """The population standard deviation."""
    return ops.sqrt(ops.mean(ops.square(grad - ops.mean(grad)))) + config.epsilon()


def l1_norm(grad: Tensor) -> Tensor:
    """The sum of magnitudes."""
    return ops.sum(ops.abs(grad)) + config.epsilon()


def l2_norm(grad: Tensor) -> Tensor:
    """The Euclidean length."""
    return euclidean_norm(grad) + config.epsilon()


def l1_l2_norm(grad: Tensor) -> Tensor:
    """The mean of `l1_norm` and `l2_norm`."""
    return (l1_norm(grad) + l2_norm(grad)) / 2 + config.epsilon()


def average_l1_norm(grad: Tensor) -> Tensor:
    """The mean magnitude."""
    return ops.mean(ops.abs(grad)) + config.epsilon()


def average_l2_norm(grad: Tensor) -> Tensor:
    """The root mean square."""
    return ops.sqrt(ops.mean(ops.square(grad))) + config.epsilon()


def average_l1_l2_norm(grad: Tensor) -> Tensor:
    """The mean of the mean magnitude and the root mean square."""
    return (ops.mean(ops.abs(grad)) + ops.sqrt(ops.mean(ops.square(grad)))) / 2 + config.epsilon()


BUILT_IN: dict[str, Callable[[Tensor], Tensor]] = {
    "max": max_norm,
    "linf": max_norm,
    "min_max": min_max_norm,
    "std": std_norm,
    "l1": l1_norm,
    "l2": l2_norm,
    "l1_l2": l1_l2_norm,
    "avg_l1": average_l1_norm,
    "avg_l2": average_l2_norm,
    "avg_l1_l2": average_l1_l2_norm,
}
