"""The sizes of axes. They stay out of tensors where they can, as JAX takes no shape from a traced one."""

import functools
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from keras import ops

ON_JAX = keras.backend.backend() == "jax"

if ON_JAX:
    from jax.export import is_symbolic_dim


class Sizes(list[Any]):
    """What `tf.shape` returns. Unlike on a list, arithmetic on it goes item by item."""


def is_symbol(size: Any) -> bool:
    """Whether `size` is JAX's stand-in for an unknown axis, while a model is built."""
    return ON_JAX and bool(is_symbolic_dim(size))


def is_static(size: Any) -> bool:
    return all(map(is_static, size)) if isinstance(size, Sizes) else isinstance(size, int) or is_symbol(size)


def item_by_item(operation: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """Extends `operation` to `Sizes`, against a scalar or a sequence."""

    @functools.wraps(operation)
    def apply(x: Any, y: Any) -> Any:
        if not any(isinstance(side, Sizes) for side in (x, y)) or any(map(_is_array, (x, y))):
            return operation(x, y)
        sides = [list(side) if isinstance(side, list | tuple | np.ndarray) else [side] for side in (x, y)]
        count = max(map(len, sides))
        left, right = (side * count if len(side) == 1 else side for side in sides)
        return Sizes(operation(a, b) for a, b in zip(left, right, strict=True))

    return apply


def _is_array(value: Any) -> bool:
    return bool(ops.is_tensor(value) and len(value.shape))
