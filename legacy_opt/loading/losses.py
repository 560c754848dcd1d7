"""Losses, as the stack that wrote a file computed them."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf
import tf_keras

from legacy_opt import addons, tf_private
from legacy_opt.files import changes
from legacy_opt.files.config import catalog
from legacy_opt.files.origin import Origin
from legacy_opt.files.supplied import short_name
from legacy_opt.loading.own_objectives import weighs_itself
from legacy_opt.loading.user_code import has_own_dunder_call

Formula = Callable[[tf.Tensor, tf.Tensor], tf.Tensor]
_EPSILON = 1e-7
_ACTIVATION = "legacy_opt_activation"
_Reduction = tf_keras.losses.Reduction
_LAST_OP = {
    "CategoricalCrossentropy": "Softmax",
    "SparseCategoricalCrossentropy": "Softmax",
    "BinaryCrossentropy": "Sigmoid",
}


class Corrected(tf_keras.losses.Loss):
    """`formula`, saved as the `original` that it stands for."""

    def __init__(self, original: Any, formula: Formula, reduction: str, name: str | None) -> None:
        super().__init__(reduction, name)
        self.original, self.formula = original, formula

    def call(self, y_true: tf.Tensor, y_pred: tf.Tensor) -> tf.Tensor:
        return self.formula(y_true, y_pred)

    def get_config(self) -> dict[str, Any]:
        return {
            "original": tf_keras.losses.serialize(self.original, use_legacy_format=True)
            if callable(self.original)
            else self.original
        }


Corrected.__name__ = "legacy_opt>Corrected"  # What an H5 file calls it.


class _BlindToMasks(Corrected):
    def __call__(self, y_true: tf.Tensor, y_pred: tf.Tensor, sample_weight: tf.Tensor | None = None) -> tf.Tensor:
        with tf_private.hiding_mask(y_pred):
            return super().__call__(y_true, y_pred, sample_weight)


_BlindToMasks.__name__ = Corrected.__name__


def as_metric(stored: object, origin: Origin) -> tf_keras.losses.Loss:
    """A loss object among the metrics. The releases that counted masked steps gave a loss no mask, but weights."""
    loss = as_object(stored)
    cls = _BlindToMasks if origin.has(changes.MASKED_LOSS_COUNTS_ALL_STEPS) else Corrected
    return cls(loss, old_formula(loss, origin) or loss.call, loss.reduction, loss.name)


def without_logits(formula: Formula) -> Formula:
    return lambda y_true, y_pred: formula(y_true, y_pred + 0.0)


def clipped_logits(probabilities: tf.Tensor) -> tf.Tensor:
    p = tf.clip_by_value(probabilities, _EPSILON, 1 - _EPSILON)
    return tf.math.log(p / (1 - p))


def _binary_through_clipped_logits(loss: Any) -> Formula:
    from_logits = type(loss).from_config({**loss.get_config(), "from_logits": True})

    def formula(y_true: tf.Tensor, y_pred: tf.Tensor) -> tf.Tensor:
        return from_logits.call(y_true, clipped_logits(y_pred))

    return formula


def _through_one_hot(y_true: tf.Tensor, y_pred: tf.Tensor) -> tf.Tensor:
    labels = tf.reshape(tf.cast(y_true, tf.int32), tf.shape(y_pred)[:-1])
    targets = tf.one_hot(labels, tf.shape(y_pred)[-1], dtype=y_pred.dtype)
    return tf_keras.losses.categorical_crossentropy(tf.ensure_shape(targets, y_pred.shape), y_pred + 0.0)


def showing_logits_if_last(kind: str, y_pred: tf.Tensor, origin: Origin) -> tf.Tensor:
    """`y_pred`, whose logits tf_keras finds only if its last operation is of this `kind`, `Softmax` or `Sigmoid`."""
    if not tf.is_symbolic_tensor(y_pred):
        return y_pred + 0.0
    made = y_pred
    while made.op.type == "Identity" and origin.has(changes.CROSSENTROPY_LOOKS_THROUGH_COPIES):
        made = made.op.inputs[0]
    # As an activation, the softmax was one operation only on two axes.
    was_one_op = kind == "Sigmoid" or made.shape.rank == 2 or not tf_private.has_logits(made)
    return made if made.op.type == kind and was_one_op else y_pred + 0.0


def note_activation(y_pred: tf.Tensor, activation: str) -> None:
    """For a placeholder that stands for the output of a softmax or a sigmoid."""
    setattr(y_pred, _ACTIVATION, activation)


def is_from_a_sigmoid(y_pred: tf.Tensor) -> bool:
    if hasattr(y_pred, _ACTIVATION):
        return bool(getattr(y_pred, _ACTIVATION) == "sigmoid")
    if tf.is_symbolic_tensor(y_pred):
        return bool(y_pred.op.type == "Sigmoid")
    logits = tf_private.logits_of(y_pred)
    return logits is not None and bool(tf.reduce_all(tf.sigmoid(logits) == y_pred))


def _logits_if_last_op(loss: Any, origin: Origin) -> Formula:
    kind = _LAST_OP[type(loss).__name__]
    return lambda y_true, y_pred: loss.call(y_true, showing_logits_if_last(kind, y_pred, origin))


def _logits_only_if_kept(loss: tf_keras.losses.Loss) -> Formula:
    return lambda y_true, y_pred: loss.call(y_true, y_pred if tf_private.has_logits(y_pred) else y_pred + 0.0)


def _smoothing_over(axis: int, loss: tf_keras.losses.Loss, origin: Origin, may_end_in_operation: bool) -> Formula:
    share = loss.get_config()["label_smoothing"]
    unsmoothed = type(loss).from_config({**loss.get_config(), "label_smoothing": 0.0})
    rest = old_formula(unsmoothed, origin, may_end_in_operation=may_end_in_operation) or unsmoothed.call

    def formula(y_true: tf.Tensor, y_pred: tf.Tensor) -> tf.Tensor:
        classes = tf.cast(tf.shape(y_true)[axis], y_pred.dtype)
        return rest(tf.cast(y_true, y_pred.dtype) * (1 - share) + share / classes, y_pred)

    return formula


def old_formula(loss: Any, origin: Origin, *, may_end_in_operation: bool = False) -> Formula | None:
    """What `origin` computed for a built-in loss object, where tf_keras computes something else."""
    kind = type(loss).__name__
    if kind == "CategoricalCrossentropy" and loss.get_config()["label_smoothing"]:
        if origin.has(changes.SMOOTHS_OVER_SECOND_AXIS):
            return _smoothing_over(1, loss, origin, may_end_in_operation)
        if loss.get_config()["axis"] != -1 and not origin.has(changes.SMOOTHS_ALONG_GIVEN_AXIS):
            return _smoothing_over(-1, loss, origin, may_end_in_operation)
    if kind == "SparseCategoricalCrossentropy" and origin.has(changes.SPARSE_CROSSENTROPY_SCALES_FIRST):
        return _through_one_hot
    if kind == "Huber" and loss.reduction == _Reduction.SUM and not origin.has(changes.HUBER_IS_AVERAGED):
        return lambda y_true, y_pred: loss.call(y_true, y_pred) * tf.cast(tf.shape(y_pred)[-1], y_pred.dtype)
    if kind in _LAST_OP and not origin.has(changes.ACTIVATIONS_KEEP_LOGITS):
        if loss.get_config().get("from_logits"):  # Even the output of a softmax was then taken for logits.
            return without_logits(loss.call)
        if not origin.has(changes.CROSSENTROPY_LOOKS_FOR_LOGITS):
            return _binary_through_clipped_logits(loss) if kind == "BinaryCrossentropy" else without_logits(loss.call)
        return _logits_if_last_op(loss, origin)
    is_told_logits = kind in _LAST_OP and loss.get_config().get("from_logits")
    if is_told_logits and may_end_in_operation and not origin.has(changes.LAST_OPERATION_OVERRIDES_FROM_LOGITS):
        return _logits_only_if_kept(loss)
    if kind in ("Hinge", "SquaredHinge") and not origin.has(changes.HINGE_CONVERTS_LABELS):
        power = 1 if kind == "Hinge" else 2
        return lambda y_true, y_pred: tf.reduce_mean(tf.maximum(1.0 - y_true * y_pred, 0.0) ** power, -1)
    if kind == "CosineSimilarity" and origin.has(changes.COSINE_IS_AVERAGED):
        return lambda y_true, y_pred: loss.call(y_true, y_pred) / y_pred.shape[-1]
    if kind == "CosineSimilarity" and origin.has(changes.COSINE_IS_POSITIVE):
        return lambda y_true, y_pred: -loss.call(y_true, y_pred)
    return None


def own_formula(function: Formula, origin: Origin) -> Formula:
    """The user's loss or metric, with a result that sample weights of the shape (batch, 1, ...) fit."""

    def formula(y_true: tf.Tensor, y_pred: tf.Tensor) -> tf.Tensor:
        values = function(y_true, y_pred if origin.has(changes.CROSSENTROPY_LOOKS_FOR_LOGITS) else y_pred + 0.0)
        return with_rank(values, y_pred.shape.rank - 1) if tf.is_tensor(values) and values.shape.rank else values

    return formula


def with_rank(tensor: tf.Tensor, rank: int) -> tf.Tensor:
    """`tensor`, with axes of size 1 after its own."""
    for _ in range(tensor.shape.rank, rank):
        tensor = tf.expand_dims(tensor, -1)
    return tensor


def builtin_name(objective: object) -> str | None:
    """The name of a loss or a metric, in any form that `compile` takes, unless it is the user's own."""
    if not callable(objective):
        return catalog.object_name(objective)
    if not getattr(objective, "__module__", "").startswith("tf_keras"):
        return None
    return str(getattr(objective, "__name__", type(objective).__name__))


def as_object(loss: Any) -> Any:
    if isinstance(loss, tf_keras.losses.Loss):
        return loss
    name = builtin_name(loss) or ""
    name = catalog.LOSS_ALIASES.get(name, name)
    if name in catalog.ADDONS_LOSSES:
        cls = getattr(addons.losses, short_name(catalog.ADDONS_LOSS_FUNCTIONS.get(name, name)))
        return cls(**loss["config"]) if isinstance(loss, dict) else cls(reduction="auto")
    if name not in catalog.LOSSES:
        return tf_private.internal_module("losses").LossFunctionWrapper(loss, name=None)
    config = {key: value for key, value in loss["config"].items() if key != "fn"} if isinstance(loss, dict) else {}
    return getattr(tf_keras.losses, catalog.LOSS_FUNCTIONS.get(name, name))(**config)


def as_given(loss: object) -> object:
    return loss.original if isinstance(loss, Corrected) else loss


def is_early_class(loss: object, origin: Origin) -> bool:
    """Whether `loss` was averaged as in later releases already."""
    loss = as_given(loss)
    is_class = isinstance(loss, tf_keras.losses.Loss | dict) or loss in ("mse", "MSE", "mean_squared_error")
    return is_class and origin.has(changes.FIRST_LOSS_CLASSES)


def _times_the_batch(formula: Formula) -> Formula:
    """For images and volumes. `weighting` takes it back where there are sample weights."""

    def summed(y_true: tf.Tensor, y_pred: tf.Tensor) -> tf.Tensor:
        values = formula(y_true, y_pred)
        return values * tf.cast(tf.shape(values)[0], values.dtype) if values.shape.rank > 2 else values

    return summed


def _shares(formula: Formula, counts_masked: bool) -> Formula:
    """Each value of `formula`, divided by the number of steps that count."""

    def shares(y_true: tf.Tensor, y_pred: tf.Tensor) -> tf.Tensor:
        values = formula(y_true, y_pred)
        steps = tf_private.mask_of(y_pred)
        if values.shape.rank == 0:  # One value for the batch stands for each step, or each sample.
            values = tf.fill(tf.shape(y_pred)[:1] if steps is None else tf.shape(steps), values)
        if steps is not None and steps.shape.rank > values.shape.rank + 1:  # Keras averaged over their broadcast.
            values *= tf.ones_like(steps, values.dtype)
        counted = tf.ones_like(values)
        for mask in (tf_private.mask_of(values), None if counts_masked else tf_private.mask_of(y_pred)):
            counted *= 1 if mask is None else tf.cast(mask, values.dtype)
        # Keras takes a summed loss to be a replica's part of the whole batch.
        replicas = tf.distribute.get_strategy().num_replicas_in_sync
        return tf.math.divide_no_nan(values, tf.reduce_sum(counted) * replicas)

    return shares


def corrected(
    loss: Any, origin: Origin, *, masked: bool, may_end_in_operation: bool = False, hides_logits: bool = False
) -> Any:
    """`loss` (a name, a config of a built-in, a function or an object) as `origin` computed it."""
    if loss is None or isinstance(loss, Corrected):
        return loss
    if weighs_itself(loss, origin):  # In graph mode, tf_keras would use its `call`.
        return loss if tf.executing_eagerly() else Corrected(loss, loss, _Reduction.AUTO, loss.name)
    stock = as_object(loss)
    formula = old_formula(stock, origin, may_end_in_operation=may_end_in_operation)
    if has_own_dunder_call(type(loss)):  # Its release never got there.
        formula = stock.call
    if hides_logits:
        formula = without_logits(formula or stock.call)
    if origin.has(changes.IMAGE_LOSSES_SUM_OVER_SAMPLES) and not is_early_class(loss, origin):
        formula = _times_the_batch(formula or stock.call)
    if builtin_name(loss) is None and not origin.has(changes.EAGER_EXECUTION):
        formula = own_formula(formula or stock.call, origin)
    counts_all_steps = origin.has(changes.MASKED_LOSS_COUNTS_ALL_STEPS) or is_early_class(loss, origin)
    # Graph mode does not leave the steps of `ignore_class` out of its divisor.
    ignores_in_graph = (
        not tf.executing_eagerly() and builtin_name(loss) and stock.get_config().get("ignore_class") is not None
    )
    if ((masked and counts_all_steps) or ignores_in_graph) and stock.reduction != _Reduction.SUM:
        return Corrected(loss, _shares(formula or stock.call, counts_all_steps), _Reduction.SUM, stock.name)
    if formula or origin.has(changes.FIRST_LOSS_CLASSES):  # There, a name must not turn into its class.
        return Corrected(loss, formula or stock.call, stock.reduction, stock.name)
    return loss if callable(loss) else stock
