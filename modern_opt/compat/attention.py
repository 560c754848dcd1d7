"""Softmax and attention with Keras 2's masks.

There, a masked score had a large number taken off, so a row that is masked everywhere got even weights.
Keras 3 gives it none, in some releases and on some code paths.
"""

import functools
from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from modern_opt.compat.registry import register
from modern_opt.core import keras_private
from modern_opt.core.keras_private import mask_of, with_mask
from modern_opt.core.types import Tensor

Attended = Tensor | tuple[Tensor, Tensor]


def _lowered(scores: Tensor, mask: Tensor) -> Tensor:
    large = 65504.0 if keras.backend.standardize_dtype(scores.dtype) == "float16" else 1e9
    return scores - (1 - ops.cast(mask, scores.dtype)) * large


@register
class MaskBlindSoftmax(keras.layers.Softmax):
    """`Softmax` that passes a mask on without applying it."""

    def call(self, inputs: Tensor) -> Tensor:
        return super().call(inputs)


@register
class MaskedSoftmax(keras.layers.Softmax):
    """`Softmax` whose outputs add up to 1 even where all are masked."""

    def call(self, inputs: Tensor, mask: Tensor | None = None) -> Tensor:
        return super().call(inputs if mask is None else _lowered(inputs, mask))


class _EvenMultiHeadAttention(keras.layers.MultiHeadAttention):
    def __init__(self, *args: object, activity_regularizer: object = None, **kwargs: object) -> None:
        """The penalty is on the output. The stock class would hand it to each of its products."""
        super().__init__(*args, **kwargs)
        self.activity_regularizer = keras.regularizers.get(activity_regularizer)

    def get_config(self) -> dict[str, object]:
        return super().get_config() | {"activity_regularizer": keras.regularizers.serialize(self.activity_regularizer)}

    def build(self, query_shape: Sequence[int], value_shape: Sequence[int], key_shape: Any = None) -> None:
        super().build(query_shape, value_shape, key_shape)
        keras_private.replace_softmax(self, MaskedSoftmax)

    def attend(self, query: Tensor, value: Tensor, key: Tensor | None, **options: object) -> Attended:
        """Asking for the scores keeps Keras from its fused kernels, which have a softmax of their own."""
        output, scores = super().call(query, value, key, **options | {"return_attention_scores": True})
        return (output, scores) if options.get("return_attention_scores") else output


@register
class MaskKeepingMultiHeadAttention(_EvenMultiHeadAttention):
    """The stock class removes the masks from its inputs, so other layers that read them get none."""

    @functools.wraps(keras.layers.MultiHeadAttention.call)
    def call(self, query: Tensor, value: Tensor, key: Tensor | None = None, **options: object) -> Attended:
        query, value, key = (x if x is None else with_mask(ops.copy(x), mask_of(x)) for x in (query, value, key))
        return self.attend(query, value, key, **options)


@register
class MaskBlindMultiHeadAttention(_EvenMultiHeadAttention):
    """`MultiHeadAttention` as before Keras 2.10: only `attention_mask` counts, and masks end here."""

    def call(
        self,
        query: Tensor,
        value: Tensor,
        key: Tensor | None = None,
        attention_mask: Tensor | None = None,
        return_attention_scores: bool = False,
        training: bool | None = None,
    ) -> Attended:
        query, value, key = (x if x is None else ops.copy(x) for x in (query, value, key))
        return self.attend(
            query,
            value,
            key,
            attention_mask=attention_mask,
            return_attention_scores=return_attention_scores,
            training=training,
        )

    def compute_mask(self, inputs: Tensor, previous_mask: object) -> None:
        return None


class _EvenAttention(keras.layers.Attention):
    def call(
        self,
        inputs: Sequence[Tensor],
        mask: Sequence[Tensor | None] | None = None,
        training: bool = False,
        return_attention_scores: bool = False,
        use_causal_mask: bool = False,
    ) -> Attended:
        query, value, key = inputs[0], inputs[1], inputs[-1]
        query_mask, value_mask = mask[:2] if mask else (None, None)
        scores = keras_private.attention_scores(self, query, key)
        allowed = ops.ones_like(scores, "bool")
        if value_mask is not None:
            allowed = ops.logical_and(allowed, ops.expand_dims(value_mask, -2))
        if use_causal_mask:
            rows, columns = (ops.arange(size) for size in ops.shape(scores)[-2:])
            allowed = ops.logical_and(allowed, rows[:, None] >= columns)
        weights = ops.softmax(_lowered(scores, allowed))
        if training and self.dropout:
            weights = keras.random.dropout(weights, self.dropout, seed=self.seed_generator)
        output = ops.matmul(weights, value)
        if query_mask is not None:
            output = output * ops.cast(ops.expand_dims(query_mask, -1), output.dtype)
        return (output, weights) if return_attention_scores else output


@register
class MaskedAttention(_EvenAttention):
    """`Attention` that averages the values where all of them are masked."""


@register
class MaskedAdditiveAttention(_EvenAttention, keras.layers.AdditiveAttention):
    """`AdditiveAttention` that averages the values where all of them are masked."""
