"""Losses whose mathematics Keras 3 changed."""

from collections.abc import Callable
from typing import Any, Self

import keras
from keras import ops

from modern_opt.compat.registry import register
from modern_opt.compat.weighting import LossOfOldValues, product, share_of_nonzero, with_rank
from modern_opt.core.keras_private import logits_of, mask_of, with_mask
from modern_opt.core.types import Tensor

_EPSILON = 1e-7


def _clipped(probabilities: Tensor) -> Tensor:
    return ops.clip(probabilities, _EPSILON, 1.0 - _EPSILON)


def _same_rank(y_true: Tensor, y_pred: Tensor) -> Tensor:
    return ops.expand_dims(y_true, -1) if len(y_true.shape) == len(y_pred.shape) - 1 else y_true


def _labels(y_true: Tensor, y_pred: Tensor) -> Tensor:
    """Sparse targets, without a last axis of size 1."""
    labels = ops.convert_to_tensor(y_true, y_pred.dtype)
    return ops.squeeze(labels, -1) if len(labels.shape) == len(y_pred.shape) else labels


def _categorical(y_true: Tensor, y_pred: Tensor) -> Tensor:
    return -ops.sum(y_true * ops.log(_clipped(y_pred / ops.sum(y_pred, -1, keepdims=True))), -1)


def _sparse(y_true: Tensor, y_pred: Tensor) -> Tensor:
    return keras.losses.sparse_categorical_crossentropy(y_true, ops.log(_clipped(y_pred)), from_logits=True)


def _sparse_scaled_first(y_true: Tensor, y_pred: Tensor) -> Tensor:
    labels = ops.cast(_labels(y_true, y_pred), "int32")
    return _categorical(ops.one_hot(labels, y_pred.shape[-1], dtype=y_pred.dtype), y_pred)


def _binary(y_true: Tensor, y_pred: Tensor) -> Tensor:
    p = _clipped(y_pred)
    return keras.losses.binary_crossentropy(y_true, ops.log(p / (1 - p)), from_logits=True)


def _binary_with_epsilon(y_true: Tensor, y_pred: Tensor) -> Tensor:
    p = _clipped(y_pred)
    return -ops.mean(y_true * ops.log(p + _EPSILON) + (1 - y_true) * ops.log(1 - p + _EPSILON), -1)


def _is_from_a_sigmoid(y_pred: Tensor) -> bool:
    """Only a tensor in a TensorFlow graph has an operation."""
    return logits_of(y_pred) is not None or getattr(getattr(y_pred, "op", None), "type", None) == "Sigmoid"


_FORMULAS = {
    "categorical": _categorical,
    "sparse": _sparse,
    "sparse_scaled_first": _sparse_scaled_first,
    "binary": _binary,
    "binary_with_epsilon": _binary_with_epsilon,
}
_STOCK = {"categorical": keras.losses.categorical_crossentropy, "sparse": keras.losses.sparse_categorical_crossentropy}


@register
class ClippedCrossentropy(keras.losses.Loss):
    """Cross-entropy on probabilities clipped at 1e-7.

    Keras 3 goes back to the logits where it can. Here a confidently wrong sample
    costs at most 16.1, and has no gradient.

    Args:
        kind: `"categorical"`, `"sparse"`, `"binary"`; `"binary_with_epsilon"`,
            which adds 1e-7 inside both logarithms, as tf.keras did; or
            `"sparse_scaled_first"`, which clips as `"categorical"` does, as on Theano.
        label_smoothing: As in the stock losses.
        stock_on_matrices: Be the stock loss where the output has two axes. TensorFlow
            2.0 to 2.3 found the logits of a softmax only there.
        stock_after_sigmoid: Be the stock binary loss where a sigmoid made the output.
    """

    def __init__(
        self,
        kind: str,
        label_smoothing: float = 0.0,
        stock_on_matrices: bool = False,
        stock_after_sigmoid: bool = False,
        **kwargs: Any,
    ) -> None:
        if kind not in _FORMULAS:
            raise ValueError(f"`kind` must be one of {sorted(_FORMULAS)}. Received: kind={kind!r}")
        super().__init__(**kwargs)
        self.kind = kind
        self.label_smoothing = label_smoothing
        self.stock_on_matrices = stock_on_matrices
        self.stock_after_sigmoid = stock_after_sigmoid

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        if not self.kind.startswith("sparse"):
            y_true = _same_rank(y_true, y_pred)
        if self.label_smoothing:
            classes = y_pred.shape[-1] if self.kind == "categorical" else 2
            y_true = y_true * (1 - self.label_smoothing) + self.label_smoothing / classes
        if self.stock_on_matrices and len(y_pred.shape) == 2:
            return _STOCK[self.kind](y_true, y_pred)
        if self.stock_after_sigmoid and _is_from_a_sigmoid(y_pred):
            return keras.losses.binary_crossentropy(y_true, y_pred)
        return _FORMULAS[self.kind](y_true, y_pred)

    def get_config(self) -> dict[str, Any]:
        config = {**super().get_config(), "kind": self.kind, "label_smoothing": self.label_smoothing}
        return config | {key: True for key in ("stock_on_matrices", "stock_after_sigmoid") if getattr(self, key)}


class _Formula(keras.losses.Loss):
    """Masks and reduces the values of `formula` as the loss `like` does its own."""

    def __init__(self, formula: Callable[[Tensor, Tensor], Tensor], like: keras.losses.Loss) -> None:
        super().__init__(like.name, like.reduction, like.dtype)
        self.call = formula


class _Wrapper(LossOfOldValues):
    def __init__(self, loss: keras.losses.Loss, **kwargs: Any) -> None:
        super().__init__(**{"name": loss.name, "reduction": loss.reduction, "dtype": loss.dtype, **kwargs})
        self.loss = loss

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        return self.loss.call(y_true, y_pred)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "loss": keras.saving.serialize_keras_object(self.loss)}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**{**config, "loss": keras.saving.deserialize_keras_object(config["loss"])})


@register
class MeanOverAllSteps(_Wrapper):
    """Divides a masked `loss` by all steps, as Keras 2.3 to 2.10 did, and not by the unmasked ones.

    Steps whose label is the loss's `ignore_class` never count.
    """

    def __call__(self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor | None = None) -> Tensor:
        mask = mask_of(y_pred)
        if sample_weight is not None:
            sample_weight = with_rank(ops.convert_to_tensor(sample_weight), len(y_pred.shape) - 1)
        mean = self.loss(y_true, y_pred, sample_weight)
        if mask is None:
            return mean
        unmasked, ignored = ops.cast(mask, mean.dtype), self.loss.get_config().get("ignore_class")
        if ignored is None:
            return mean * ops.mean(unmasked)
        counted = ops.cast(_labels(y_true, y_pred) != ignored, mean.dtype)
        return mean * ops.divide_no_nan(ops.sum(unmasked * counted), ops.sum(counted))


@register
class MeanOverNonzeroWeights(_Wrapper):
    """Leaves samples whose weight is zero out of the mean of `loss`, as Keras did before 2.3.

    A weight for each sample applies to all its steps or pixels.
    """

    def __call__(self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor | None = None) -> Tensor:
        if sample_weight is None:
            return super().__call__(y_true, y_pred)
        weights = ops.convert_to_tensor(sample_weight, self.dtype)
        weights = ops.divide_no_nan(weights, share_of_nonzero(weights))
        if (mask := mask_of(y_pred)) is not None:
            weights = with_rank(weights, len(mask.shape))

        def weighted(y_true: Tensor, y_pred: Tensor) -> Tensor:  # Only the values tell which rank the weights need.
            return product(ops.cast(self.call(y_true, y_pred), self.dtype), weights)

        return _Formula(weighted, self)(y_true, y_pred)


@register
class SumOverSamples(_Wrapper):
    """Without sample weights, sums `loss` over a batch of images or volumes, as TensorFlow 1.11 to 1.13 did."""

    def __call__(self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor | None = None) -> Tensor:
        if sample_weight is not None:
            return super().__call__(y_true, y_pred, sample_weight)

        def summed(y_true: Tensor, y_pred: Tensor) -> Tensor:
            values = self.call(y_true, y_pred)
            return values * ops.cast(ops.shape(values)[0], values.dtype) if len(values.shape) > 2 else values

        return _Formula(summed, self)(y_true, y_pred)


@register
class WithoutLogits(_Wrapper):
    """Gives `loss` the output itself. A Keras 3 cross-entropy would go back to the logits of a softmax or sigmoid.

    Before TensorFlow 2.4, `from_logits=True` after such an activation therefore applied it twice.
    With `unless_kept`, an activation of Keras still shows its logits, as it did up to 2.9.
    """

    def __init__(self, loss: keras.losses.Loss, unless_kept: bool = False, **kwargs: object) -> None:
        super().__init__(loss, **kwargs)
        self.unless_kept = unless_kept

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        is_kept = self.unless_kept and logits_of(y_pred) is not None
        return self.loss.call(y_true, y_pred if is_kept else y_pred + 0.0)

    def get_config(self) -> dict[str, object]:
        return super().get_config() | ({"unless_kept": True} if self.unless_kept else {})


@register
class IgnoringClass(_Wrapper):
    """Leaves the labels `ignore_class` out of a sparse `loss`.

    With its own `ignore_class`, the stock loss no longer finds the logits of a softmax, and clips at 1e-7.
    """

    def __init__(self, loss: keras.losses.Loss, ignore_class: int, **kwargs: object) -> None:
        super().__init__(loss, **kwargs)
        self.ignore_class = ignore_class

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        labels = _labels(y_true, y_pred)
        counts = ops.not_equal(labels, self.ignore_class)
        values = self.loss.call(ops.where(counts, labels, 0), y_pred)
        return with_mask(ops.where(counts, values, 0), counts)

    def get_config(self) -> dict[str, object]:
        return {**super().get_config(), "ignore_class": self.ignore_class}


@register
class SmoothedLabels(_Wrapper):
    """Gives `loss` smoothed labels, and takes the size of `axis` for the number of classes.

    To TensorFlow 2.2 that was the second axis, and to 2.13 the last, wherever the classes lay.
    """

    def __init__(self, loss: keras.losses.Loss, label_smoothing: float, axis: int, **kwargs: object) -> None:
        super().__init__(loss, **kwargs)
        self.label_smoothing = label_smoothing
        self.axis = axis

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        spread = self.label_smoothing / ops.cast(ops.shape(y_true)[self.axis], y_true.dtype)
        return self.loss.call(y_true * (1 - self.label_smoothing) + spread, y_pred)

    def get_config(self) -> dict[str, object]:
        return {**super().get_config(), "label_smoothing": self.label_smoothing, "axis": self.axis}


@register
class SumOverLastAxis(_Wrapper):
    """Undoes the mean of `loss` over the last axis, which the Huber loss lacked before TensorFlow 2.2."""

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        return self.loss.call(y_true, y_pred) * ops.cast(ops.shape(y_pred)[-1], y_pred.dtype)


@register
class PlainHinge(keras.losses.Loss):
    """The hinge loss on labels as they are. Since Keras 2.3, labels of 0 count as -1."""

    def __init__(self, squared: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.squared = squared

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        margins = ops.maximum(1.0 - _same_rank(y_true, y_pred) * y_pred, 0.0)
        return ops.mean(ops.square(margins) if self.squared else margins, -1)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "squared": self.squared}


@register
class CosineProximity(keras.losses.Loss):
    """The cosine loss of two stretches of releases.

    Args:
        averaged: Up to Keras 2.0.8, it was a mean over the last axis, not a sum.
        positive: In tf.keras 1.14 and 1.15, it lacked its minus sign.
        axis: As in the stock loss.
    """

    def __init__(self, averaged: bool = False, positive: bool = False, axis: int = -1, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.averaged = averaged
        self.positive = positive
        self.axis = axis

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        factor = (-1 if self.positive else 1) / (y_pred.shape[-1] if self.averaged else 1)
        return factor * keras.losses.cosine_similarity(y_true, y_pred, self.axis)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "averaged": self.averaged, "positive": self.positive, "axis": self.axis}
