"""Metrics whose mathematics Keras 3 changed."""

import math
from collections.abc import Callable
from contextlib import nullcontext
from typing import Self

import keras
from keras import ops

from modern_opt.compat.registry import register
from modern_opt.compat.weighting import product, share_of_nonzero, with_rank
from modern_opt.core.keras_private import direction_of, hiding_mask, logits_of, mask_of, set_direction
from modern_opt.core.types import Tensor

_BATCH_DIVISORS = (None, "nonzero_weights", "weights")


@register
def rounded_accuracy(y_true: Tensor, y_pred: Tensor) -> Tensor:
    """Standalone Keras's binary accuracy. It rounds, so an output of 1.7 matches a target of 2 and not of 1."""
    y_true = with_rank(ops.cast(y_true, y_pred.dtype), len(y_pred.shape))
    return ops.mean(ops.cast(ops.equal(y_true, ops.round(y_pred)), "float32"), -1)


@register
def categorical_accuracy_of_logits(y_true: Tensor, y_pred: Tensor) -> Tensor:
    """The accuracy after a sigmoid as on Theano, which told apart outputs that round to 1."""
    return keras.metrics.categorical_accuracy(y_true, _logits_if_kept(y_pred))


@register
def sparse_categorical_accuracy_of_logits(y_true: Tensor, y_pred: Tensor) -> Tensor:
    """`categorical_accuracy_of_logits`, for the numbers of classes as targets."""
    return keras.metrics.sparse_categorical_accuracy(y_true, _logits_if_kept(y_pred))


def _logits_if_kept(outputs: Tensor) -> Tensor:
    logits = logits_of(outputs)
    return outputs if logits is None else logits


def _floats(tensor: Tensor | None, dtype: str) -> Tensor | None:
    return None if tensor is None else ops.cast(tensor, dtype)


@register
class FormulaMean(keras.metrics.Mean):
    """The mean of `fn` over the unmasked steps.

    Args:
        fn: A function of the targets and the outputs, or a loss, whose unreduced values count.
        batch_divisor: None for one weighted mean over all batches. Otherwise each batch has a mean of its own, and
            those are averaged by the batches' sizes, as before Keras 2.3. That mean is divided by the number of
            `"nonzero_weights"`, or by the sum of the `"weights"`.
    """

    def __init__(
        self,
        fn: Callable[[Tensor, Tensor], Tensor],
        batch_divisor: str | None = None,
        name: str = "mean",
        dtype: str | None = None,
    ) -> None:
        if batch_divisor not in _BATCH_DIVISORS:
            raise ValueError(f"`batch_divisor` must be one of {_BATCH_DIVISORS}. Received: {batch_divisor!r}")
        super().__init__(name=name, dtype=dtype)
        self.fn = fn
        self.batch_divisor = batch_divisor
        set_direction(self, "up" if "acc" in name else "down")  # The rule of the old callbacks' `mode="auto"`.

    def update_state(self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor | None = None) -> None:
        mask, weights = _floats(mask_of(y_pred), self.dtype), _floats(sample_weight, self.dtype)
        y_pred = ops.convert_to_tensor(y_pred)
        formula = self.fn.call if isinstance(self.fn, keras.losses.Loss) else self.fn
        values = formula(ops.cast(y_true, y_pred.dtype), y_pred)
        mask = product(mask, _floats(mask_of(values), self.dtype))  # That of `ignore_class`.
        values = ops.cast(values, self.dtype)
        total = ops.mean(product(values, mask, weights))
        share = ops.mean(product(ops.ones((), self.dtype), mask, weights))
        if self.batch_divisor == "nonzero_weights":
            share = (1.0 if mask is None else ops.mean(mask)) * (1.0 if weights is None else share_of_nonzero(weights))
        if self.batch_divisor:
            count = ops.cast(ops.shape(y_pred)[0], self.dtype)
        else:
            count = ops.sum(product(ops.ones_like(values), mask, weights))
        super().update_state(ops.reshape(ops.divide_no_nan(total, share), (1,)), ops.reshape(count, (1,)))

    def get_config(self) -> dict[str, object]:
        fn = keras.saving.serialize_keras_object(self.fn)
        return {**super().get_config(), "fn": fn, "batch_divisor": self.batch_divisor}

    @classmethod
    def from_config(cls, config: dict[str, object]) -> Self:
        return cls(**config | {"fn": keras.saving.deserialize_keras_object(config["fn"])})  # type: ignore[arg-type]


@register
class MaskedMetric(keras.metrics.Metric):
    """Leaves masked steps out of `metric`. In Keras 3, those such as Precision and AUC count them."""

    def __init__(self, metric: keras.metrics.Metric, name: str | None = None, dtype: str | None = None) -> None:
        super().__init__(name=name or metric.name, dtype=dtype)
        self.metric = metric
        if direction := direction_of(metric):
            set_direction(self, direction)

    def update_state(self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor | None = None) -> None:
        weights = product(_floats(mask_of(y_pred), self.dtype), _floats(sample_weight, self.dtype))
        if weights is not None and getattr(self.metric, "class_id", None) is not None:
            weights = with_rank(weights, len(y_pred.shape))
        elif weights is not None and getattr(self.metric, "sparse_y_true", True):  # A one-hot IoU counts steps.
            weights = product(ops.ones_like(y_true, self.dtype), weights)
        self.metric.update_state(y_true, y_pred, weights)

    def result(self) -> Tensor:
        return self.metric.result()

    def reset_state(self) -> None:
        self.metric.reset_state()

    def get_config(self) -> dict[str, object]:
        return {**super().get_config(), "metric": keras.saving.serialize_keras_object(self.metric)}

    @classmethod
    def from_config(cls, config: dict[str, object]) -> Self:
        return cls(**config | {"metric": keras.saving.deserialize_keras_object(config["metric"])})  # type: ignore[arg-type]


@register
class MeanBatchLoss(keras.metrics.Mean):
    """The mean of what `loss` makes of each batch, as when a loss object was among the metrics.

    Sample weights do not enter a batch's loss. With the mask, they say how much each batch counts.

    Args:
        loss: One that reduces a batch to a number.
        hides_mask: Whether the loss takes in the masked steps too, as to TensorFlow 2.10.
    """

    def __init__(
        self, loss: keras.losses.Loss, hides_mask: bool = False, name: str = "mean_batch_loss", dtype: str | None = None
    ) -> None:
        super().__init__(name=name, dtype=dtype)
        self.loss = loss
        self.hides_mask = hides_mask
        set_direction(self, "down")

    def update_state(self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor | None = None) -> None:
        mask, weights = _floats(mask_of(y_pred), self.dtype), _floats(sample_weight, self.dtype)
        count = ops.sum(product(ops.ones((), self.dtype), mask, weights))
        with hiding_mask(y_pred) if self.hides_mask else nullcontext():
            value = self.loss(y_true, y_pred)
        super().update_state(ops.reshape(value, (1,)), ops.reshape(count, (1,)))

    def get_config(self) -> dict[str, object]:
        loss = keras.saving.serialize_keras_object(self.loss)
        return {**super().get_config(), "loss": loss, "hides_mask": self.hides_mask}

    @classmethod
    def from_config(cls, config: dict[str, object]) -> Self:
        return cls(**config | {"loss": keras.saving.deserialize_keras_object(config["loss"])})  # type: ignore[arg-type]


@register
class UnmaskedMetric(MaskedMetric):
    """Counts masked steps in `metric`, as the plain metrics of TensorFlow 2.2 did."""

    def update_state(self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor | None = None) -> None:
        with hiding_mask(y_pred):
            self.metric.update_state(y_true, y_pred, sample_weight)


@register
class SumOverSteps(MaskedMetric):
    """Sums `metric` over the steps or pixels of an unmasked output, as Keras 2.3 did with a weighted metric.

    Args:
        metric: A mean, or RootMeanSquaredError.
        by_step: Whether the weights were for each step. Only the axes after that are summed.
        averages_one_axis: Whether a single such axis is still averaged, as it was if its size was fixed.
    """

    def __init__(
        self,
        metric: keras.metrics.Metric,
        by_step: bool = False,
        averages_one_axis: bool = False,
        name: str | None = None,
        dtype: str | None = None,
    ) -> None:
        super().__init__(metric, name, dtype)
        self.by_step, self.averages_one_axis = by_step, averages_one_axis

    def update_state(self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor | None = None) -> None:
        metric, shape = self.metric, ops.shape(y_pred)
        keeps_last_axis = isinstance(metric, keras.metrics.RootMeanSquaredError | keras.metrics.Accuracy)
        weighted, summed = shape[: 1 + self.by_step], shape[1 + self.by_step : None if keeps_last_axis else -1]
        if not summed or (len(summed) == 1 and self.averages_one_axis) or mask_of(y_pred) is not None:
            metric.update_state(y_true, y_pred, sample_weight)
            return
        # The metrics count in different units, so only the mean of this batch is taken from `metric`.
        total, count = ops.copy(metric.total), ops.copy(metric.count)
        metric.reset_state()
        metric.update_state(y_true, y_pred, sample_weight)
        sum_of_each = ops.divide_no_nan(metric.total, metric.count) * ops.cast(math.prod(summed), self.dtype)
        weight = ops.cast(math.prod(weighted), self.dtype)
        if sample_weight is not None:
            weight = weight * ops.mean(ops.cast(sample_weight, self.dtype))
        metric.total.assign(total + sum_of_each * weight)
        metric.count.assign(count + weight)

    def get_config(self) -> dict[str, object]:
        return super().get_config() | {"by_step": self.by_step, "averages_one_axis": self.averages_one_axis}


@register
class AtNearestThreshold(MaskedMetric):
    """SensitivityAtSpecificity, SpecificityAtSensitivity or PrecisionAtRecall, as they were up to TensorFlow 2.2.

    It takes the threshold that comes nearest to the target of `metric`, and not the best one that reaches it.
    """

    def result(self) -> Tensor:
        counts = self.metric
        sensitivity = ops.divide_no_nan(counts.true_positives, counts.true_positives + counts.false_negatives)
        specificity = ops.divide_no_nan(counts.true_negatives, counts.true_negatives + counts.false_positives)
        if isinstance(counts, keras.metrics.SensitivityAtSpecificity):
            targeted, wanted = specificity, sensitivity
        elif isinstance(counts, keras.metrics.SpecificityAtSensitivity):
            targeted, wanted = sensitivity, specificity
        else:
            targeted = sensitivity
            wanted = ops.divide_no_nan(counts.true_positives, counts.true_positives + counts.false_positives)
        return ops.take(wanted, ops.argmin(ops.abs(targeted - counts.value)))


@register
class LabelWeightedAUC(keras.metrics.AUC):
    """`AUC` with `label_weights`, which the stock class saves in a form that it cannot load."""

    def get_config(self) -> dict[str, object]:
        return super().get_config() | {"label_weights": ops.convert_to_numpy(self.label_weights).tolist()}


@register
class AdjustedR2Score(keras.metrics.R2Score):
    """`R2Score` with `num_regressors`. It counts each value as a sample, even one of weight 0, as Keras 2 did."""

    def __init__(
        self,
        class_aggregation: str | None = "uniform_average",
        num_regressors: int = 0,
        name: str = "r2_score",
        dtype: str | None = None,
    ) -> None:
        # The stock adjustment branches in Python, which no compiled step can.
        super().__init__(class_aggregation, 0, name, dtype)
        self.regressors = num_regressors
        self.values = self.add_variable(shape=(), initializer="zeros", name="values")

    def update_state(self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor | None = None) -> None:
        super().update_state(y_true, y_pred, sample_weight)
        self.values.assign_add(ops.cast(ops.size(y_true), self.dtype))

    def result(self) -> Tensor:
        plain, freedom = super().result(), self.values - self.regressors - 1
        return ops.where(freedom > 0, 1 - ops.divide_no_nan((1 - plain) * (self.values - 1), freedom), plain)

    def get_config(self) -> dict[str, object]:
        return super().get_config() | {"num_regressors": self.regressors}
