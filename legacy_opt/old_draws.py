"""For a check, the random numbers of old code can be made the same on both sides."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

import tensorflow as tf

from legacy_opt import tf_private

_is_fixed: ContextVar[bool] = ContextVar("is_fixed", default=False)
_SEED = (1, 2)
_STATELESS = {
    "RandomStandardNormal": tf.random.stateless_normal,
    "RandomUniform": tf.random.stateless_uniform,
    "TruncatedNormal": tf.random.stateless_truncated_normal,
}


def fixed_draw(op: str, shape: tf.Tensor | Sequence[int], dtype: tf.DType | str) -> tf.Tensor:
    """What the random operation `op` of a graph yields inside `fixed`."""
    return _STATELESS[op](shape, _SEED, dtype=dtype)


@contextmanager
def fixed() -> Iterator[None]:
    """What this thread runs or traces inside draws the same numbers every time, and has no dropout."""
    token = _is_fixed.set(True)
    try:
        with tf_private.replacing_noise(_is_fixed.get, fixed_draw):
            yield
    finally:
        _is_fixed.reset(token)
