"""The random functions that old code gets. For a check, they can be made to draw the same on both sides."""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import tensorflow as tf

from legacy_opt import tf_private

Draw = Callable[..., tf.Tensor]
_is_fixed: ContextVar[bool] = ContextVar("is_fixed", default=False)
_SEED = (1, 2)


@contextmanager
def fixed() -> Iterator[None]:
    """What is run or traced inside draws the same numbers every time."""
    token = _is_fixed.set(True)
    try:
        yield
    finally:
        _is_fixed.reset(token)


def _normal(
    shape: object, mean: float = 0.0, stddev: float = 1.0, dtype: object = None, *_: object, **__: object
) -> tf.Tensor:
    return tf.random.stateless_normal(shape, _SEED, mean, stddev, dtype or "float32")


def _uniform(
    shape: object, minval: float = 0, maxval: float | None = None, dtype: object = None, *_: object, **__: object
) -> tf.Tensor:
    return tf.random.stateless_uniform(shape, _SEED, minval, maxval, dtype or "float32")


def _fixable(stateless: Draw, draw: Draw) -> Draw:
    @tf_private.without_autograph
    @functools.wraps(draw)
    def call(*args: object, **kwargs: object) -> tf.Tensor:
        return (stateless if _is_fixed.get() else draw)(*args, **kwargs)

    return call


normal, uniform = functools.partial(_fixable, _normal), functools.partial(_fixable, _uniform)
"""Each takes the function of `K` or of `tf` that it is to stand for."""
