"""A value in a program is a tensor, or a NumPy array if it is known before any data is.

Shapes and axes are of the second kind, since JAX takes none from a traced tensor. Only TensorFlow, which traces
with unknown sizes, has tensors in their place.
"""

import contextlib
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np
from keras import ops

from modern_opt.compat.operations.shapes import as_shape
from modern_opt.compat.operations.sizes import ON_JAX
from modern_opt.core.keras_private import ON_TENSORFLOW
from modern_opt.core.types import Tensor

if ON_TENSORFLOW:
    import tensorflow as tf
elif ON_JAX:
    import jax

Value: TypeAlias = Tensor | np.ndarray
Size: TypeAlias = int | Tensor
Operation: TypeAlias = Callable[..., Value | Sequence[Value]]


def supported(dtype: str) -> str:
    """JAX has no numbers of 64 bits, unless it is told to."""
    return str(jax.dtypes.canonicalize_dtype(dtype)) if ON_JAX else dtype


def tensor(value: Value) -> Tensor:
    if not isinstance(value, np.ndarray):
        return value
    if value.size > 1 and not any(value.strides):
        return ops.full(as_shape(value.shape), value.flat[0].item(), supported(value.dtype.name))
    return ops.convert_to_tensor(value.copy(), supported(value.dtype.name))


def on_tensors(function: Callable[..., Tensor]) -> Operation:
    return lambda *values, **attributes: function(*map(tensor, values), **attributes)


def sizes(value: Value) -> list[Size]:
    """The items of `value`, row by row."""
    if isinstance(value, np.ndarray) or not ON_TENSORFLOW or not tf.is_symbolic_tensor(value):
        return list(ops.convert_to_numpy(value).ravel().tolist())
    return list(ops.unstack(ops.cast(ops.reshape(value, (-1,)), "int32")))


def size(value: Value) -> Size:
    (only,) = sizes(value)
    return only


def shape(value: Value) -> tuple[Size, ...]:
    """For an array that is to be made, which must not be too large."""
    return as_shape(sizes(value))


def pairs(value: Value) -> list[tuple[Size, Size]]:
    flat = sizes(value)
    return list(zip(flat[::2], flat[1::2], strict=True))


def at_once() -> contextlib.AbstractContextManager[object]:
    """Inside, operations on known values run even while a function is traced."""
    if ON_TENSORFLOW:
        return tf.init_scope()
    return jax.ensure_compile_time_eval() if ON_JAX else contextlib.nullcontext()


def with_shape(value: Tensor, known: Sequence[int | None] | None) -> Value:
    """Give TensorFlow back what it knew of a shape, and cannot work out from sizes that are tensors."""
    if ON_TENSORFLOW and tf.is_symbolic_tensor(value) and value.shape.is_compatible_with(known):
        value.set_shape(known)
    return value
