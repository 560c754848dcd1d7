"""Maxima with Theano's gradient, which goes whole to each of the values that tie."""

import itertools
from collections.abc import Sequence

import keras
from keras import ops

from modern_opt.compat.registry import register
from modern_opt.core.types import Tensor


def _zeros_with_gradient(x: Tensor, peak: Tensor) -> Tensor:
    """All zeros. Added to `peak`, they pass its gradient on to the places where `x` equals it."""
    held = ops.where(ops.equal(x, peak), x, ops.zeros_like(x))
    return held - ops.stop_gradient(held)


def tied_max(x: Tensor, axis: int | Sequence[int] | None = None, keepdims: bool = False) -> Tensor:
    peak = ops.stop_gradient(ops.max(x, axis, keepdims=True))
    return ops.sum(peak, axis, keepdims) + ops.sum(_zeros_with_gradient(x, peak), axis, keepdims)


@register
class TiedMaxPooling(keras.layers.Layer):
    """Max pooling in which each of the values that tie for a window's maximum gets the whole gradient.

    Args:
        pool_size: The size of a window along each axis.
        strides: Likewise, the step from one window to the next.
        padding_before: For `same` padding, how far the first window reaches over the edge of each axis.
        data_format: `"channels_last"` or `"channels_first"`.
    """

    def __init__(
        self,
        pool_size: Sequence[int],
        strides: Sequence[int],
        padding_before: Sequence[int] | None = None,
        data_format: str = "channels_last",
        **kwargs: object,
    ) -> None:
        super().__init__(**kwargs)
        self.pool_size, self.strides, self.data_format = tuple(pool_size), tuple(strides), data_format
        self.padding_before = None if padding_before is None else tuple(padding_before)

    def call(self, inputs: Tensor) -> Tensor:
        is_first = self.data_format == "channels_first"
        x = ops.moveaxis(inputs, 1, -1) if is_first else inputs
        if self.padding_before is not None:
            sides = [(first, size - 1 - first) for first, size in zip(self.padding_before, self.pool_size, strict=True)]
            x = ops.pad(x, [(0, 0), *sides, (0, 0)], constant_values=-float("inf"))
        y = peak = ops.stop_gradient(ops.max_pool(x, self.pool_size, self.strides, "valid", "channels_last"))
        # A slice for each place in a window takes that place from all windows.
        places = [
            [slice(start, start + 1 - size or None, stride) for start in range(size)]
            for size, stride in zip(self.pool_size, self.strides, strict=True)
        ]
        for place in itertools.product(*places):
            y = y + _zeros_with_gradient(x[(slice(None), *place)], peak)
        return ops.moveaxis(y, -1, 1) if is_first else y

    def compute_output_shape(self, input_shape: Sequence[int | None]) -> tuple[int | None, ...]:
        shape, first = list(input_shape), 2 if self.data_format == "channels_first" else 1
        for axis, (window, stride) in enumerate(zip(self.pool_size, self.strides, strict=True), first):
            if (size := shape[axis]) is not None:
                shape[axis] = (size - (window if self.padding_before is None else 1)) // stride + 1
        return tuple(shape)

    def get_config(self) -> dict[str, object]:
        keys = ("pool_size", "strides", "padding_before", "data_format")
        return super().get_config() | {key: getattr(self, key) for key in keys}


@register
class TiedGlobalMaxPooling(keras.layers.Layer):
    """Global max pooling in which each of the values that tie for a channel's maximum gets the whole gradient.

    Args:
        data_format: `"channels_last"` or `"channels_first"`.
    """

    def __init__(self, data_format: str = "channels_last", **kwargs: object) -> None:
        super().__init__(**kwargs)
        self.data_format = data_format

    def call(self, inputs: Tensor) -> Tensor:
        rank = len(inputs.shape)
        return tied_max(inputs, tuple(range(2, rank) if self.data_format == "channels_first" else range(1, rank - 1)))

    def compute_output_shape(self, input_shape: Sequence[int | None]) -> tuple[int | None, ...]:
        return input_shape[0], input_shape[1 if self.data_format == "channels_first" else -1]

    def get_config(self) -> dict[str, object]:
        return super().get_config() | {"data_format": self.data_format}
