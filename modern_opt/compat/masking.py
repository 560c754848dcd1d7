"""Layers that Keras 3 treats masks differently in."""

import functools
from typing import Any

import keras
from keras import ops

from modern_opt.compat.registry import register
from modern_opt.core.keras_private import mask_of, with_mask
from modern_opt.core.types import Tensor


@register
class MaskBlindSoftmax(keras.layers.Softmax):
    """`Softmax` that passes a mask on without applying it."""

    def call(self, inputs: Tensor) -> Tensor:
        return super().call(inputs)


@register
class MaskKeepingMultiHeadAttention(keras.layers.MultiHeadAttention):
    """The stock class removes the masks from its inputs, so other layers that read them get none."""

    @functools.wraps(keras.layers.MultiHeadAttention.call)
    def call(self, query: Tensor, value: Tensor, key: Tensor | None = None, *args: Any, **kwargs: Any) -> Any:
        query, value, key = (x if x is None else with_mask(ops.copy(x), mask_of(x)) for x in (query, value, key))
        return super().call(query, value, key, *args, **kwargs)


@register
class MaskBlindMultiHeadAttention(keras.layers.MultiHeadAttention):
    """`MultiHeadAttention` as before Keras 2.10: only `attention_mask` counts, and masks end here."""

    def call(
        self,
        query: Tensor,
        value: Tensor,
        key: Tensor | None = None,
        attention_mask: Tensor | None = None,
        return_attention_scores: bool = False,
        training: bool | None = None,
    ) -> Any:
        query, value, key = (x if x is None else ops.copy(x) for x in (query, value, key))
        return super().call(
            query,
            value,
            key,
            attention_mask=attention_mask,
            return_attention_scores=return_attention_scores,
            training=training,
        )

    def compute_mask(self, inputs: Any, previous_mask: Any) -> None:
        return None
