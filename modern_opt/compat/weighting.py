"""Sample weights, as Keras read them before 2.3."""

import keras
from keras import ops

from modern_opt.core.types import Tensor


def with_rank(tensor: Tensor, rank: int) -> Tensor:
    """`tensor`, with axes of size 1 after its own. So a sample's weight applies to all its steps."""
    for _ in range(len(tensor.shape), rank):
        tensor = ops.expand_dims(tensor, -1)
    return tensor


def product(*factors: Tensor | None) -> Tensor | None:
    """The product of values, weights and masks, whose first axes correspond. None if all are absent."""
    present = [factor for factor in factors if factor is not None]
    if not present:
        return None
    rank = max(len(factor.shape) for factor in present)
    result = with_rank(present[0], rank)
    for factor in present[1:]:
        result = result * with_rank(factor, rank)
    return result


def share_of_nonzero(weights: Tensor) -> Tensor:
    return ops.mean(ops.cast(ops.not_equal(weights, 0), weights.dtype))


def as_column(values: Tensor, y_pred: Tensor) -> Tensor:
    return values[:, None] if len(values.shape) == 1 and len(y_pred.shape) > 1 else values


class LossOfOldValues(keras.losses.Loss):
    """An old loss may leave the last axis unreduced. Keras 3 would then spread a vector of weights along that axis."""

    def __call__(self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor | None = None) -> Tensor:
        if sample_weight is not None and len(y_pred.shape) == 2 and self.reduction != "mean_with_sample_weight":
            sample_weight = as_column(ops.convert_to_tensor(sample_weight), y_pred)
        return super().__call__(y_true, y_pred, sample_weight)
