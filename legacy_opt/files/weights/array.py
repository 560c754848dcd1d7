"""Arrays that stay in their file until they are needed."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import numpy.typing as npt


@dataclass(frozen=True, eq=False)
class Array:
    """A stored array. Nothing is read until `read` is called."""

    name: str
    shape: tuple[int, ...]
    dtype: np.dtype[np.generic]
    read: Callable[[], np.ndarray]

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @classmethod
    def holding(cls, name: str, value: npt.ArrayLike) -> "Array":
        array = np.asarray(value)
        return cls(name, array.shape, array.dtype, lambda: array)
