"""Merge layers with Keras 2's masks, and its early Dot.

There, a step is masked if any input masks it, and masks never change the values.
Keras 3 keeps a step that any input has, and leaves masked values out of the result.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import keras
from keras import ops

from modern_opt.compat.operations.keras_backend import batch_matmul, l2_normalize
from modern_opt.compat.registry import register
from modern_opt.core.types import Tensor

_MERGES: dict[str, Callable[..., Tensor]] = {
    "add": ops.add,
    "average": ops.add,
    "subtract": ops.subtract,
    "multiply": ops.multiply,
    "maximum": ops.maximum,
    "minimum": ops.minimum,
}


@register
class MaskedMerge(keras.layers.Layer):
    """Merges its inputs by `mode`: add, average, subtract, multiply, maximum or minimum."""

    def __init__(self, mode: str, **kwargs: Any) -> None:
        if mode not in _MERGES:
            raise ValueError(f"`mode` must be one of {sorted(_MERGES)}. Received: mode={mode!r}")
        super().__init__(**kwargs)
        self.mode = mode

    def call(self, inputs: Sequence[Tensor]) -> Tensor:
        rank = max(len(x.shape) for x in inputs)
        aligned = [x[(slice(None), *[None] * (rank - len(x.shape)))] for x in inputs]
        merged = functools.reduce(_MERGES[self.mode], aligned)
        return merged / len(inputs) if self.mode == "average" else merged

    def compute_mask(self, inputs: Sequence[Tensor], previous_mask: Any) -> Tensor | None:
        masks = [mask for mask in previous_mask or () if mask is not None]
        return functools.reduce(ops.logical_and, masks) if masks else None

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "mode": self.mode}


@register
class MaskedConcatenate(keras.layers.Concatenate):
    """`Concatenate` whose mask keeps a step only if all its features are unmasked."""

    def compute_mask(self, inputs: Sequence[Tensor], mask: Any = None) -> Tensor | None:
        if mask is None or all(part is None for part in mask):
            return None
        everywhere = [ops.ones_like(x, dtype="bool") for x in inputs]
        full = [
            ones
            if part is None
            else ops.logical_and(ones, part if len(part.shape) == len(ones.shape) else ops.expand_dims(part, -1))
            for ones, part in zip(everywhere, mask, strict=True)
        ]
        return ops.all(ops.concatenate(full, self.axis), -1)


@register
class MatmulDot(keras.layers.Layer):
    """`Dot` as before Keras 2.2.5: above three axes, all leading ones are the batch."""

    def __init__(self, axes: int | Sequence[int], normalize: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.axes = axes
        self.normalize = normalize

    def call(self, inputs: Sequence[Tensor]) -> Tensor:
        x, y = inputs
        x_axis, y_axis = (self.axes, self.axes) if isinstance(self.axes, int) else self.axes
        if self.normalize:
            x, y = l2_normalize(x, x_axis), l2_normalize(y, y_axis)
        return batch_matmul(x, y, (x_axis % len(x.shape), y_axis % len(y.shape)))

    def compute_mask(self, inputs: Sequence[Tensor], previous_mask: object) -> None:
        return None

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "axes": self.axes, "normalize": self.normalize}
