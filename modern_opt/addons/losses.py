"""Losses for imbalanced classes, metric learning, boxes and quantiles."""

from typing import ClassVar

import keras
from keras import ops

from modern_opt.addons.registry import register
from modern_opt.core.types import Tensor

_EPSILON = 1e-7


class _Loss(keras.losses.Loss):
    """With `reduction="none"`, it trains as Keras 2 did then: it logs the mean, and follows the gradient of the sum."""

    defaults: ClassVar[dict[str, object]] = {}

    def __init__(self, **kwargs: object) -> None:
        for key, default in self.defaults.items():
            setattr(self, key, kwargs.pop(key, default))
        super().__init__(**kwargs)

    def __call__(self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor | None = None) -> Tensor:
        values = super().__call__(y_true, y_pred, sample_weight)
        if self.reduction not in (None, "none"):
            return values
        total = ops.sum(values)
        return ops.stop_gradient(ops.mean(values)) + (total - ops.stop_gradient(total))

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        is_column = len(y_true.shape) == 1 and tuple(y_pred.shape[1:]) == (1,)
        return self.formula(y_true[:, None] if is_column else y_true, y_pred)

    def formula(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        raise NotImplementedError

    def get_config(self) -> dict[str, object]:
        return {**super().get_config(), **{key: getattr(self, key) for key in self.defaults}}


@register
class SigmoidFocalCrossEntropy(_Loss):
    """The focal loss, summed over the last axis. Takes `alpha`, `gamma` and `from_logits` (arXiv:1708.02002)."""

    defaults: ClassVar[dict[str, object]] = {"from_logits": False, "alpha": 0.25, "gamma": 2.0}

    def formula(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        if self.from_logits:
            p, values = ops.sigmoid(y_pred), ops.softplus(y_pred) - y_true * y_pred
        else:
            p, clipped = y_pred, ops.clip(y_pred, _EPSILON, 1 - _EPSILON)
            values = -y_true * ops.log(clipped + _EPSILON) - (1 - y_true) * ops.log(1 - clipped + _EPSILON)
        if self.alpha:
            values = values * (y_true * self.alpha + (1 - y_true) * (1 - self.alpha))
        if self.gamma:
            values = values * ops.power(1 - (y_true * p + (1 - y_true) * (1 - p)), self.gamma)
        return ops.sum(values, -1)


@register
class ContrastiveLoss(_Loss):
    """Draws the distances of pairs with label 1 to zero, and pushes the others to `margin` (Hadsell et al. 2006)."""

    defaults: ClassVar[dict[str, object]] = {"margin": 1.0}

    def formula(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        return y_true * ops.square(y_pred) + (1 - y_true) * ops.square(ops.relu(self.margin - y_pred))


@register
class PinballLoss(_Loss):
    """The loss whose minimum is the quantile `tau`."""

    defaults: ClassVar[dict[str, object]] = {"tau": 0.5}

    def formula(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        tau, error = ops.convert_to_tensor(self.tau, self.dtype), y_true - y_pred
        return ops.mean(ops.maximum(tau * error, (tau - 1) * error), -1)


def _area(low: Tensor, high: Tensor) -> Tensor:
    sides = ops.relu(high - low)
    return sides[..., 0] * sides[..., 1]


def _ratio(part: Tensor, whole: Tensor) -> Tensor:
    """Zero for an empty whole, also in its gradient."""
    return ops.where(whole > 0, part / ops.where(whole > 0, whole, 1.0), 0.0)


@register
class GIoULoss(_Loss):
    """One minus the generalized overlap of boxes, or with `mode="iou"` the plain one (arXiv:1902.09630)."""

    defaults: ClassVar[dict[str, object]] = {"mode": "giou"}

    def formula(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        (low, high), (true_low, true_high) = (ops.split(boxes, 2, -1) for boxes in (y_pred, y_true))
        common = _area(ops.maximum(low, true_low), ops.minimum(high, true_high))
        union = _area(low, high) + _area(true_low, true_high) - common
        if self.mode == "iou":
            return 1 - _ratio(common, union)
        hull = _area(ops.minimum(low, true_low), ops.maximum(high, true_high))
        return 1 - _ratio(common, union) + _ratio(hull - union, hull)


def _largest(values: Tensor, among: Tensor) -> Tensor:
    """Along the last axis. Where `among` has none, it is the smallest of all."""
    return ops.max(ops.where(among, values, ops.min(values, -1, keepdims=True)), -1)


class _Triplets(_Loss):
    """The targets are labels, and the outputs embeddings. `distance_metric` is `L2`, `squared-L2` or `angular`."""

    def pairs(self, labels: Tensor, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The distances, and which pairs are positive and which negative."""
        labels = ops.reshape(labels, (-1,))
        places = ops.arange(ops.shape(labels)[0])
        is_same, is_other = ops.equal(labels[:, None], labels), ops.not_equal(places[:, None], places)
        if self.distance_metric == "angular":
            x = x * ops.rsqrt(ops.maximum(ops.sum(x * x, 1, keepdims=True), 1e-12))
            distances = ops.relu(1 - ops.matmul(x, ops.transpose(x)))
        else:
            squares = ops.sum(x * x, 1)
            found = squares[:, None] + squares - 2 * ops.matmul(x, ops.transpose(x))
            is_apart = ops.logical_and(found > 0, is_other)
            root = ops.sqrt(ops.where(is_apart, found, 1.0))
            distances = ops.where(is_apart, found if self.distance_metric == "squared-L2" else root, 0.0)
        return distances, ops.logical_and(is_same, is_other), ops.logical_not(is_same)


@register
class TripletHardLoss(_Triplets):
    """Each sample's furthest positive against its nearest negative. Takes `margin` and `soft` (arXiv:1703.07737)."""

    defaults: ClassVar[dict[str, object]] = {"margin": 1.0, "soft": False, "distance_metric": "L2"}

    def formula(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        distances, positive, negative = self.pairs(y_true, y_pred)
        excess = _largest(distances, positive) + _largest(-distances, negative)
        return ops.mean(ops.softplus(excess) if self.soft else ops.relu(excess + self.margin))


@register
class TripletSemiHardLoss(_Triplets):
    """Each positive pair against the nearest negative beyond it, or else the furthest (arXiv:1503.03832)."""

    defaults: ClassVar[dict[str, object]] = {"margin": 1.0, "distance_metric": "L2"}

    def formula(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        distances, positive, negative = self.pairs(y_true, y_pred)
        is_further = ops.logical_and(negative[:, None], distances[:, None] > distances[..., None])
        nearest, furthest = -_largest(-distances[:, None], is_further), _largest(distances, negative)[:, None]
        excess = self.margin + distances - ops.where(ops.any(is_further, -1), nearest, furthest)
        counted = ops.cast(positive, excess.dtype)
        return ops.sum(ops.relu(excess) * counted) / ops.sum(counted)
