from collections.abc import Sequence

import keras
from keras import ops

from modern_opt.compat.registry import register
from modern_opt.core.types import Tensor

_POOLS = {"max": ops.max_pool, "average": ops.average_pool}


@register
class ShiftedPooling(keras.layers.Layer):
    """Pooling with `same` padding, whose windows lie where Theano put them.

    Args:
        mode: `"max"` or `"average"`.
        pool_size: The size of a window along each axis.
        strides: Likewise, the step from one window to the next.
        padding_before: Likewise, how far the first window reaches over the edge.
        counts_padding: Whether what lies over the edge counts in an average, as zeros.
        data_format: `"channels_last"` or `"channels_first"`.
    """

    def __init__(
        self,
        mode: str,
        pool_size: Sequence[int],
        strides: Sequence[int],
        padding_before: Sequence[int],
        counts_padding: bool = False,
        data_format: str = "channels_last",
        **kwargs: object,
    ) -> None:
        if mode not in _POOLS:
            raise ValueError(f"`mode` must be one of {sorted(_POOLS)}. Received: mode={mode!r}")
        super().__init__(**kwargs)
        self.mode, self.counts_padding, self.data_format = mode, counts_padding, data_format
        self.pool_size, self.strides, self.padding_before = tuple(pool_size), tuple(strides), tuple(padding_before)

    def _pooled(self, x: Tensor, outside: float) -> Tensor:
        sides = [(before, size - 1 - before) for before, size in zip(self.padding_before, self.pool_size, strict=True)]
        padded = ops.pad(x, [(0, 0), *sides, (0, 0)], constant_values=outside)
        return _POOLS[self.mode](padded, self.pool_size, self.strides, "valid", "channels_last")

    def call(self, inputs: Tensor) -> Tensor:
        is_first = self.data_format == "channels_first"
        x = ops.moveaxis(inputs, 1, -1) if is_first else inputs
        y = self._pooled(x, -float("inf") if self.mode == "max" else 0.0)
        if self.mode == "average" and not self.counts_padding:
            y = y / self._pooled(ops.ones_like(x[:1, ..., :1]), 0.0)
        return ops.moveaxis(y, -1, 1) if is_first else y

    def compute_output_shape(self, input_shape: Sequence[int | None]) -> tuple[int | None, ...]:
        steps = (1, 1, *self.strides) if self.data_format == "channels_first" else (1, *self.strides, 1)
        return tuple(size and -(-size // step) for size, step in zip(input_shape, steps, strict=True))

    def get_config(self) -> dict[str, object]:
        keys = ("mode", "pool_size", "strides", "padding_before", "counts_padding", "data_format")
        return super().get_config() | {key: getattr(self, key) for key in keys}
