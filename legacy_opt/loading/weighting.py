"""What sample weights meant to the stack that wrote a file, in graph mode and in eager mode.

tf_keras multiplies each loss by its weight, and divides the sum by the number of unmasked steps. Each older
formula is that one with other weights, so they are rescaled before tf_keras gets them.
"""

import tensorflow as tf
import tf_keras

from legacy_opt import tf_private
from legacy_opt.files import changes
from legacy_opt.files.origin import Origin
from legacy_opt.loading.losses import is_early_class, with_rank


def _aligned(weights: tf.Tensor, output: tf.Tensor, origin: Origin) -> tf.Tensor:
    """A sample's weight applied to all its steps and pixels."""
    if origin.has(changes.SAMPLE_WEIGHTS_GET_AN_AXIS) and weights.shape.rank == 1 and output.shape.rank > 2:
        return weights[:, None]
    if origin.has(changes.EAGER_EXECUTION) or not output.dtype.is_floating:
        return weights
    return with_rank(tf.cast(weights, output.dtype), output.shape.rank - 1)


def _rescaled(weights: tf.Tensor, output: tf.Tensor, origin: Origin) -> tf.Tensor:
    if origin.has(changes.ZERO_WEIGHTS_DO_NOT_COUNT):
        return weights / tf.reduce_mean(tf.cast(tf.not_equal(weights, 0), weights.dtype))
    if not origin.has(changes.LOSS_IS_DIVIDED_BY_WEIGHTS):
        return weights
    mask = tf_private.mask_of(output)
    if mask is None:
        return tf.math.divide_no_nan(weights, tf.reduce_mean(weights))
    mask = with_rank(tf.cast(mask, weights.dtype), weights.shape.rank)
    return tf.math.divide_no_nan(weights * tf.reduce_mean(mask), tf.reduce_mean(weights * mask))


class _EachBatchAlike(tf_keras.metrics.Mean):
    def update_state(self, values: tf.Tensor, sample_weight: tf.Tensor | None = None) -> tf.Operation | None:
        return super().update_state(values)


class _ByBatchSize(tf_keras.metrics.Mean):
    def __init__(self, name: str, output: tf.Tensor) -> None:
        super().__init__(name)
        self._size = tf.shape(output)[0]

    def update_state(self, values: tf.Tensor, sample_weight: tf.Tensor | None = None) -> tf.Operation | None:
        return super().update_state(values, self._size)


class OldWeighting(tf_private.GraphModeWeights):
    """Mixed into a model that has an `origin`."""

    origin: Origin

    @property
    def _reweighs(self) -> bool:
        return not self.origin.has(changes.EAGER_EXECUTION) or self.origin.has(changes.SAMPLE_WEIGHTS_GET_AN_AXIS)

    def weights_for_loss(self, weights: tf.Tensor, output: tf.Tensor, loss: object) -> tf.Tensor:
        weights = _aligned(weights, output, self.origin)
        if is_early_class(loss, self.origin):
            return weights
        rescaled = _rescaled(weights, output, self.origin)
        if self.origin.has(changes.IMAGE_LOSSES_SUM_OVER_SAMPLES) and output.shape.rank > 3:
            # The loss is summed already. In place of weights that were not given, a graph has a single 1.
            return rescaled / tf.cast(tf.shape(weights)[0], weights.dtype)
        return rescaled

    def weights_for_metrics(self, weights: tf.Tensor, output: tf.Tensor) -> tf.Tensor:
        weights = _aligned(weights, output, self.origin)
        as_for_a_loss = self.origin.has(changes.METRICS_ARE_BATCH_AVERAGES)
        return _rescaled(weights, output, self.origin) if as_for_a_loss else weights

    def output_loss_log(self, name: str, output: tf.Tensor) -> tf_keras.metrics.Metric:
        if self.origin.has(changes.OUTPUT_LOSSES_IGNORE_BATCH_SIZES):
            return _EachBatchAlike(name)
        return _ByBatchSize(name, output)

    def compute_loss(
        self, x: object = None, y: object = None, y_pred: object = None, sample_weight: object = None
    ) -> tf.Tensor:
        losses = tf_private.built_losses(self, y_pred)
        if self.origin.has(changes.OUTPUT_LOSSES_IGNORE_BATCH_SIZES):
            tf_private.replace_output_loss_logs(self, _EachBatchAlike)
        if sample_weight is not None and self._reweighs:
            given = zip(
                tf_private.per_output(self, y_pred, sample_weight), tf.nest.flatten(y_pred), losses, strict=False
            )
            sample_weight = [None if w is None else self.weights_for_loss(w, out, loss) for w, out, loss in given]
        return super().compute_loss(x, y, y_pred, sample_weight)  # type: ignore[misc]

    def compute_metrics(self, x: object, y: object, y_pred: object, sample_weight: object) -> dict[str, tf.Tensor]:
        if sample_weight is not None and self._reweighs:
            given = zip(tf_private.per_output(self, y_pred, sample_weight), tf.nest.flatten(y_pred), strict=False)
            sample_weight = [None if w is None else self.weights_for_metrics(w, out) for w, out in given]
        return super().compute_metrics(x, y, y_pred, sample_weight)  # type: ignore[misc]
