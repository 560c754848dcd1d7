"""Shapes and axes, as TensorFlow took them."""

import math
from typing import Any

import numpy as np
from keras import ops

from modern_opt.compat.operations.python import MAX_VALUES
from modern_opt.compat.operations.sizes import is_symbol


def as_shape(shape: Any) -> tuple[Any, ...]:
    """A tuple of sizes, from a number, a list or a tensor."""
    if ops.is_tensor(shape):
        return tuple(ops.unstack(shape)) if len(shape.shape) else (shape,)
    sizes = tuple(shape) if isinstance(shape, list | tuple | np.ndarray) else (shape,)
    sizes = tuple(size if ops.is_tensor(size) or is_symbol(size) else int(size) for size in sizes)
    if abs(math.prod(size for size in sizes if isinstance(size, int))) > MAX_VALUES:
        raise ValueError(f"An expression asks for an array of shape {sizes}, which is too large.")
    return sizes


def as_axes(axis: Any) -> Any:
    return tuple(axis) if isinstance(axis, list | tuple) else axis
