"""Names for values whose class depends on the Keras backend."""

from typing import Any, TypeAlias

Tensor: TypeAlias = Any
Variable: TypeAlias = Any
Rate: TypeAlias = Any
"""A float, a `LearningRateSchedule`, or a function without arguments."""
Kernel: TypeAlias = tuple[str, dict[str, Tensor]]
"""The name of a backend's kernel for a whole update, and its arguments."""
