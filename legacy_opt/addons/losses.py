"""Losses for imbalanced classes, metric learning, boxes and quantiles."""

import tensorflow as tf
import tf_keras

from legacy_opt.addons.common import register


class _Loss(tf_keras.losses.Loss):
    def __init__(self, settings: dict[str, object], reduction: str, name: str | None) -> None:
        super().__init__(reduction, name)
        for key, value in settings.items():
            setattr(self, key, value)
        self._keys = tuple(settings)

    def call(self, y_true: tf.Tensor, y_pred: tf.Tensor) -> tf.Tensor:
        is_column = y_true.shape.rank == 1 and y_pred.shape.rank == 2 and y_pred.shape[-1] == 1
        return self.formula(tf.cast(y_true[:, None] if is_column else y_true, y_pred.dtype), y_pred)

    def formula(self, y_true: tf.Tensor, y_pred: tf.Tensor) -> tf.Tensor:
        raise NotImplementedError

    def get_config(self) -> dict[str, object]:
        return {**super().get_config(), **{key: getattr(self, key) for key in self._keys}}


@register
class SigmoidFocalCrossEntropy(_Loss):
    def __init__(
        self,
        from_logits: bool = False,
        alpha: float | None = 0.25,
        gamma: float | None = 2.0,
        reduction: str = "none",
        name: str = "sigmoid_focal_crossentropy",
    ) -> None:
        super().__init__({"from_logits": from_logits, "alpha": alpha, "gamma": gamma}, reduction, name)

    def formula(self, y_true: tf.Tensor, y_pred: tf.Tensor) -> tf.Tensor:
        # In the `tf.function` of Addons, the cross-entropy could not see the logits behind an output.
        values = tf_keras.backend.binary_crossentropy(y_true, y_pred + 0.0, self.from_logits)
        p = tf.sigmoid(y_pred) if self.from_logits else y_pred
        if self.alpha:
            values *= y_true * self.alpha + (1 - y_true) * (1 - self.alpha)
        if self.gamma:
            values *= (1 - (y_true * p + (1 - y_true) * (1 - p))) ** self.gamma
        return tf.reduce_sum(values, -1)


@register
class ContrastiveLoss(_Loss):
    def __init__(self, margin: float = 1.0, reduction: str = "auto", name: str = "contrastive_loss") -> None:
        super().__init__({"margin": margin}, reduction, name)

    def formula(self, y_true: tf.Tensor, y_pred: tf.Tensor) -> tf.Tensor:
        return y_true * tf.square(y_pred) + (1 - y_true) * tf.square(tf.nn.relu(self.margin - y_pred))


@register
class PinballLoss(_Loss):
    def __init__(self, tau: float | list[float] = 0.5, reduction: str = "auto", name: str = "pinball_loss") -> None:
        super().__init__({"tau": tau}, reduction, name)

    def formula(self, y_true: tf.Tensor, y_pred: tf.Tensor) -> tf.Tensor:
        tau, error = tf.constant(self.tau, y_pred.dtype), y_true - y_pred
        return tf.reduce_mean(tf.maximum(tau * error, (tau - 1) * error), -1)


def _area(low: tf.Tensor, high: tf.Tensor) -> tf.Tensor:
    sides = tf.nn.relu(high - low)
    return sides[..., 0] * sides[..., 1]


@register
class GIoULoss(_Loss):
    def __init__(self, mode: str = "giou", reduction: str = "auto", name: str = "giou_loss") -> None:
        super().__init__({"mode": mode}, reduction, name)

    def formula(self, y_true: tf.Tensor, y_pred: tf.Tensor) -> tf.Tensor:
        (low, high), (true_low, true_high) = (tf.split(boxes, 2, -1) for boxes in (y_pred, y_true))
        common = _area(tf.maximum(low, true_low), tf.minimum(high, true_high))
        union = _area(low, high) + _area(true_low, true_high) - common
        hull = _area(tf.minimum(low, true_low), tf.maximum(high, true_high))
        gap = 0.0 if self.mode == "iou" else tf.math.divide_no_nan(hull - union, hull)
        return 1 - tf.math.divide_no_nan(common, union) + gap


def _distances(x: tf.Tensor, metric: str) -> tf.Tensor:
    if metric == "angular":
        x = tf.math.l2_normalize(x, 1)
        return tf.nn.relu(1 - tf.matmul(x, x, transpose_b=True))
    squares = tf.reduce_sum(tf.square(x), 1)
    found = (squares[:, None] + squares - 2 * tf.matmul(x, x, transpose_b=True)) * (1 - tf.eye(tf.shape(x)[0]))
    is_apart = found > 0
    return tf.where(is_apart, found if metric == "squared-L2" else tf.sqrt(tf.where(is_apart, found, 1.0)), 0.0)


def _largest(values: tf.Tensor, among: tf.Tensor) -> tf.Tensor:
    """Along the last axis. Where `among` has none, it is the smallest of all."""
    floor = tf.reduce_min(values, -1, keepdims=True)
    return tf.reduce_max((values - floor) * tf.cast(among, values.dtype), -1) + floor[..., 0]


class _Triplets(_Loss):
    def pairs(self, labels: tf.Tensor, embeddings: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """The distances, and which pairs are positive and which negative."""
        labels = tf.reshape(labels, [-1])
        is_same, is_self = tf.equal(labels[:, None], labels), tf.eye(tf.size(labels), dtype=tf.bool)
        return _distances(embeddings, self.distance_metric), is_same & ~is_self, ~is_same


@register
class TripletHardLoss(_Triplets):
    def __init__(
        self,
        margin: float = 1.0,
        soft: bool = False,
        distance_metric: str = "L2",
        name: str | None = None,
        reduction: str = "none",
    ) -> None:
        super().__init__({"margin": margin, "soft": soft, "distance_metric": distance_metric}, reduction, name)

    def formula(self, y_true: tf.Tensor, y_pred: tf.Tensor) -> tf.Tensor:
        distances, positive, negative = self.pairs(y_true, y_pred)
        excess = _largest(distances, positive) + _largest(-distances, negative)
        return tf.reduce_mean(tf.math.softplus(excess) if self.soft else tf.nn.relu(excess + self.margin))


@register
class TripletSemiHardLoss(_Triplets):
    def __init__(
        self, margin: float = 1.0, distance_metric: str = "L2", name: str | None = None, reduction: str = "none"
    ) -> None:
        super().__init__({"margin": margin, "distance_metric": distance_metric}, reduction, name)

    def formula(self, y_true: tf.Tensor, y_pred: tf.Tensor) -> tf.Tensor:
        distances, positive, negative = self.pairs(y_true, y_pred)
        is_further = negative[:, None] & (
            distances[:, None] > distances[..., None]
        )  # By anchor, positive and negative.
        nearest, furthest = -_largest(-distances[:, None], is_further), _largest(distances, negative)[:, None]
        excess = self.margin + distances - tf.where(tf.reduce_any(is_further, -1), nearest, furthest)
        counted = tf.cast(positive, excess.dtype)
        return tf.reduce_sum(tf.nn.relu(excess) * counted) / tf.reduce_sum(counted)
