"""Metrics, as the stack that wrote a file computed and named them."""

from collections.abc import Mapping, Sequence

import tensorflow as tf
import tf_keras

from legacy_opt import tf_private
from legacy_opt.files import changes
from legacy_opt.files.config import catalog
from legacy_opt.files.origin import Origin
from legacy_opt.files.training import summed_metrics
from legacy_opt.files.training.logs import LogNames, name_of_object, names_a_class
from legacy_opt.files.training.objectives import Objective
from legacy_opt.loading import losses
from legacy_opt.loading.losses import Formula

_MEASURES = {"acc": "accuracy", "accuracy": "accuracy", "ce": "crossentropy", "crossentropy": "crossentropy"}
_LOSS_CLASSES = ("Hinge", "SquaredHinge", *changes.CROSSENTROPIES)


class Corrected(tf_keras.metrics.Mean):
    """The mean of `formula`, saved as the `original` that it stands for.

    Args:
        by_batch: Take each batch's own mean over its unmasked steps, and average those by the batches' sizes.
    """

    def __init__(self, original: object, formula: Formula, name: str, by_batch: bool) -> None:
        super().__init__(name)
        self.original, self.formula, self.by_batch = original, formula, by_batch
        if not tf.compat.v1.executing_eagerly_outside_functions():
            del self.__dict__["update_state"]  # tf_keras put it in a `tf.function`, which no mask or logits enter.

    def update_state(
        self, y_true: tf.Tensor, y_pred: tf.Tensor, sample_weight: tf.Tensor | None = None
    ) -> tf.Operation | None:
        mask = tf_private.mask_of(y_pred)
        values = tf.cast(self.formula(tf.cast(y_true, y_pred.dtype), y_pred), self.dtype)
        if not self.by_batch:
            return super().update_state(values, sample_weight)
        if sample_weight is not None:  # It holds the mask too.
            rank = max(values.shape.rank, sample_weight.shape.rank)
            values = losses.with_rank(values, rank) * losses.with_rank(tf.cast(sample_weight, self.dtype), rank)
        unmasked = 1.0 if mask is None else tf.reduce_mean(tf.cast(mask, self.dtype))
        return super().update_state(tf.reduce_mean(values) / unmasked, tf.shape(y_pred)[0])

    def get_config(self) -> dict[str, object]:
        if callable(self.original):
            return {"original": tf_keras.metrics.serialize(self.original, use_legacy_format=True)}
        return {"original": self.original}


Corrected.__name__ = losses.Corrected.__name__


def _rounded_accuracy(y_true: tf.Tensor, y_pred: tf.Tensor) -> tf.Tensor:
    return tf.reduce_mean(tf.cast(tf.equal(y_true, tf.round(y_pred)), y_pred.dtype), -1)


def _breaking_ties(accuracy: Formula) -> Formula:
    def formula(y_true: tf.Tensor, y_pred: tf.Tensor) -> tf.Tensor:
        if (logits := tf_private.logits_of(y_pred)) is None:
            return accuracy(y_true, y_pred)
        is_largest = tf.equal(y_pred, tf.reduce_max(y_pred, -1, keepdims=True))
        return accuracy(y_true, tf.where(is_largest, logits, logits.dtype.min))

    return formula


def function_of(name: str, origin: Origin) -> Formula:
    """The built-in metric function `name`, as `origin` computed it."""
    name = catalog.LOSS_ALIASES.get(name, name)
    if name == "binary_accuracy" and origin.has(changes.BINARY_ACCURACY_ROUNDS):
        return _rounded_accuracy
    if name in changes.BY_ARGMAX and origin.has(changes.ACCURACY_LOOKS_BEHIND_SIGMOID):
        return _breaking_ties(tf_keras.metrics.get(name))
    if name.startswith("cosine") and origin.has(changes.COSINE_METRIC_IS_POSITIVE):
        return tf_keras.metrics.get("cosine_similarity")
    if name not in catalog.LOSS_FUNCTIONS:
        return tf_keras.metrics.get(name)
    loss = losses.as_object(name)
    return losses.old_formula(loss, origin) or loss.call


def _chosen(measure: str, loss: object, origin: Origin) -> Formula:
    """`accuracy` or `crossentropy`, of the kind that fits the output."""
    name = losses.builtin_name(losses.as_given(loss)) or ""
    name = catalog.LOSS_ALIASES.get(name, name)
    is_ignored = name not in catalog.LOSS_FUNCTIONS and origin.has(changes.ACCURACY_IGNORES_LOSS_CLASSES)
    loss_class = None if is_ignored else catalog.LOSS_FUNCTIONS.get(name, name)

    def formula(y_true: tf.Tensor, y_pred: tf.Tensor) -> tf.Tensor:
        is_binary, is_sparse = y_pred.shape[-1] == 1, loss_class == "SparseCategoricalCrossentropy"
        if origin.has(changes.ACCURACY_FOLLOWS_TARGETS):  # A graph's placeholder for them has no sizes.
            is_sparse |= y_true.shape.rank < y_pred.shape.rank or y_true.shape[-1] == 1
        else:
            is_binary |= loss_class == "BinaryCrossentropy"
        kind = "binary" if is_binary else "sparse_categorical" if is_sparse else "categorical"
        return function_of(f"{kind}_{measure}", origin)(y_true, y_pred)

    return formula


def _of_object(metric: tf_keras.metrics.Metric, origin: Origin) -> Formula | None:
    kind, config = losses.builtin_name(metric), metric.get_config()
    if kind == "BinaryAccuracy" and config["threshold"] == 0.5 and origin.has(changes.BINARY_ACCURACY_ROUNDS):
        return _rounded_accuracy
    if kind not in _LOSS_CLASSES:
        return None
    settings = {key: value for key, value in config.items() if key not in ("name", "dtype")}
    if settings.get("axis") == -1:  # The sparse loss has no such argument.
        del settings["axis"]
    elif "axis" in settings and kind == "SparseCategoricalCrossentropy":
        return None
    return losses.old_formula(getattr(tf_keras.losses, str(kind))(**settings), origin)


def computed_otherwise(cls: type[tf_keras.metrics.Metric], origin: Origin) -> bool:
    """Whether `origin` had another formula for this built-in class, at its defaults."""
    if cls.__name__ in changes.AT_A_TARGET:
        return origin.has(changes.METRICS_TAKE_NEAREST_THRESHOLD)
    return cls.__name__ in ("BinaryAccuracy", *_LOSS_CLASSES) and _of_object(cls(), origin) is not None


def _one(metric: object, loss: object, names: LogNames, weighted: bool, origin: Origin) -> tf_keras.metrics.Metric:
    if isinstance(metric, Corrected):  # From an earlier `compile`.
        metric = metric.original
    builtin = losses.builtin_name(metric)
    if isinstance(metric, dict) or (isinstance(metric, str) and metric not in catalog.METRICS):
        metric = tf_keras.metrics.get(metric)
        builtin = losses.builtin_name(metric)
    elif isinstance(metric, str) and names_a_class(metric):
        metric = tf_keras.metrics.get({"class_name": metric, "config": {"name": name_of_object(metric, origin)}})
    if isinstance(metric, tf_keras.metrics.Metric):
        label = names.add(metric.name, is_alias=False, weighted=weighted)
        if builtin and (formula := _of_object(metric, origin)):
            return Corrected(metric, formula, label, by_batch=False)
        tf_private.rename_layer(metric, label)
        if builtin in changes.AT_A_TARGET and origin.has(changes.METRICS_TAKE_NEAREST_THRESHOLD):
            return _at_nearest_threshold(metric, builtin)
        return _with_a_weight_for_each_value(metric) if builtin == "MeanIoU" else metric
    given = getattr(metric, "name", None) or getattr(metric, "__name__", None) or builtin or type(metric).__name__
    if callable(metric) and builtin not in {*catalog.LOSS_FUNCTIONS, "binary_accuracy", *changes.BY_ARGMAX}:
        formula = metric if origin.has(changes.EAGER_EXECUTION) else losses.own_formula(metric, origin)
    elif builtin in _MEASURES:
        formula = _chosen(_MEASURES[str(builtin)], loss, origin)
    elif callable(metric) and builtin == "cosine_similarity":  # The loss and the metric share this name.
        formula = metric
    else:
        formula = function_of(str(builtin), origin)
    label = names.add(given, is_alias=builtin is not None, weighted=weighted)
    return Corrected(metric, formula, label, origin.has(changes.METRICS_ARE_BATCH_AVERAGES))


def of_a_loss(stored: Objective, origin: Origin) -> tf_keras.metrics.Metric:
    """Most losses give one number for a batch, and in a graph tf_keras then takes only one weight."""
    loss = losses.as_metric(stored.to_config(), origin)
    metric = tf_keras.metrics.MeanMetricWrapper(loss, stored.settings.get("name"))
    update = metric.update_state

    def update_state(y_true: tf.Tensor, y_pred: tf.Tensor, sample_weight: tf.Tensor | None = None) -> object:
        return update(y_true, y_pred, None if sample_weight is None else tf.reduce_sum(sample_weight))

    if loss.reduction != tf_keras.losses.Reduction.NONE and not tf.executing_eagerly():
        vars(metric)["update_state"] = update_state
    return metric


def _with_a_weight_for_each_value(metric: tf_keras.metrics.Metric) -> tf_keras.metrics.Metric:
    """MeanIoU takes no other, and gets a mask as its weights, or in a graph one for each sample."""
    update = metric.update_state

    def update_state(y_true: tf.Tensor, y_pred: tf.Tensor, sample_weight: tf.Tensor | None = None) -> object:
        if sample_weight is not None:
            sample_weight = tf.broadcast_to(losses.with_rank(sample_weight, y_pred.shape.rank), tf.shape(y_pred))
        return update(y_true, y_pred, sample_weight)

    vars(metric)["update_state"] = update_state
    return metric


def _at_nearest_threshold(original: tf_keras.metrics.Metric, kind: str) -> tf_keras.metrics.Metric:
    def share(part: tf.Variable, rest: tf.Variable) -> tf.Tensor:
        return tf.math.divide_no_nan(part, part + rest)

    def result(metric: tf_keras.metrics.Metric) -> tf.Tensor:
        recall = share(metric.true_positives, metric.false_negatives)
        specificity = share(metric.true_negatives, metric.false_positives)
        given, wanted = {
            "SensitivityAtSpecificity": (specificity, recall),
            "SpecificityAtSensitivity": (recall, specificity),
            "PrecisionAtRecall": (recall, share(metric.true_positives, metric.false_positives)),
        }[kind]
        return tf.gather(wanted, tf.argmin(tf.abs(given - metric.value)))

    # tf_keras puts the `update_state` of a class from any other module in a `tf.function`, which fails in a graph.
    cls = type(kind, (type(original),), {"result": result, "__module__": original.__module__})
    return cls(**original.get_config())


def blind_to_logits(metric: tf_keras.metrics.Metric) -> None:
    if isinstance(metric, Corrected):
        metric.formula = losses.without_logits(metric.formula)


def _blind_to_masks(metric: tf_keras.metrics.Metric) -> tf_keras.metrics.Metric:
    """tf_keras gives a plain metric the mask as its weights, and on the output too."""
    update = metric.update_state

    def update_state(y_true: tf.Tensor, y_pred: tf.Tensor, sample_weight: tf.Tensor | None = None) -> object:
        with tf_private.hiding_mask(y_pred):
            return update(y_true, y_pred)

    vars(metric)["update_state"] = update_state
    return metric


def _summing(metric: tf_keras.metrics.Mean, weighted_axes: int) -> None:
    """Makes `metric` count only the first axes of its weights, unless a mask brings the others."""
    update = metric.update_state

    def update_state(y_true: tf.Tensor, y_pred: tf.Tensor, sample_weight: tf.Tensor | None = None) -> object:
        if tf_private.mask_of(y_pred) is not None:
            return update(y_true, y_pred, sample_weight)
        mean_weight = 1.0 if sample_weight is None else tf.reduce_mean(tf.cast(sample_weight, metric.dtype))
        count = metric.count + mean_weight * tf.cast(tf.reduce_prod(tf.shape(y_pred)[:weighted_axes]), metric.dtype)
        with tf.control_dependencies([count]):
            updated = update(y_true, y_pred, sample_weight)
        with tf.control_dependencies([] if updated is None else [updated]):
            return metric.count.assign(count)

    vars(metric)["update_state"] = update_state


def _sum_where_it_was(metric: tf_keras.metrics.Metric, given: object, output: tf.Tensor, mode: object) -> None:
    name, by_step = losses.builtin_name(given.original if isinstance(given, Corrected) else given), mode == "temporal"
    axes = summed_metrics.unweighted_axes(name, output.shape.as_list(), by_step=by_step)
    if summed_metrics.is_a_mean(name) and summed_metrics.are_summed(axes):
        _summing(metric, 1 + by_step)


def _per_output(value: object, names: Sequence[str]) -> list[object]:
    if isinstance(value, dict) and "class_name" not in value:
        return [value.get(name) for name in names]
    return list(value) if isinstance(value, list | tuple) else [value] * len(names)


def _metrics_per_output(metrics: object, names: Sequence[str]) -> list[list[object]]:
    def listed(value: object) -> list[object]:
        return [item for item in (value if isinstance(value, list | tuple) else [value]) if item is not None]

    if isinstance(metrics, dict) or any(isinstance(item, list | tuple) for item in listed(metrics)):
        return [listed(found) for found in _per_output(metrics, names)]
    if len(names) == 1:
        return [listed(metrics)]
    return [[_copy(metric) for metric in listed(metrics)] for _ in names]


def _copy(metric: object) -> object:
    has_state = isinstance(metric, tf_keras.metrics.Metric) and not isinstance(metric, Corrected)
    return type(metric).from_config(metric.get_config()) if has_state else metric  # type: ignore[attr-defined]


def function_named(name: str) -> Formula:
    """tf_keras knows some, such as `kl_divergence`, only as losses. As a metric, it gives the name back."""
    function = tf_keras.metrics.get(name)
    found: Formula = tf_keras.losses.get(name) if isinstance(function, str) else function
    return found


def _findable(metrics: object) -> object:
    if isinstance(metrics, list):
        return list(map(_findable, metrics))
    if isinstance(metrics, dict) and "class_name" not in metrics:
        return {key: _findable(found) for key, found in metrics.items()}
    if isinstance(metrics, str) and catalog.LOSS_ALIASES.get(metrics, metrics) == "kl_divergence":
        return tf_keras.metrics.MeanMetricWrapper(function_named("kl_divergence"), metrics)
    return metrics


def corrected(
    arguments: Mapping[str, object], outputs: object, names: Sequence[str], origin: Origin
) -> tuple[object, object]:
    """The `metrics` and `weighted_metrics` for `compile` with these `arguments`.

    `outputs` and `names` are those of the model.
    """
    metrics, weighted_metrics, loss = map(arguments.get, ("metrics", "weighted_metrics", "loss"))
    is_as_today = (
        origin.has(changes.ACTIVATIONS_KEEP_LOGITS) and origin.has(changes.EAGER_EXECUTION) and tf.executing_eagerly()
    )
    keys = sorted(outputs) if isinstance(outputs, dict) and tf.executing_eagerly() else names
    if is_as_today:
        return _findable(metrics), _findable(weighted_metrics)
    if not (metrics or weighted_metrics) or not keys:
        return metrics, weighted_metrics
    given = [_metrics_per_output(value, keys) for value in (metrics, weighted_metrics)]
    by_output = _per_output(loss, keys)
    has_stray_keys = any(isinstance(value, dict) and value.keys() - set(keys) for value in (metrics, weighted_metrics))
    if has_stray_keys or {*map(len, given), len(by_output)} != {len(names)}:
        return metrics, weighted_metrics  # tf_keras says what is wrong with them.
    plain, weighted = [], []
    for own_plain, own_weighted, own_loss in zip(*given, by_output, strict=True):
        logged = LogNames(origin)
        plain.append([_one(metric, own_loss, logged, False, origin) for metric in own_plain])
        if origin.has(changes.PLAIN_METRICS_IGNORE_MASKS):
            plain[-1] = [_blind_to_masks(metric) for metric in plain[-1]]
        weighted.append([_one(metric, own_loss, logged, True, origin) for metric in own_weighted])
    if origin.has(changes.WEIGHTED_MEANS_SUM_OVER_STEPS) and outputs is not None:
        modes = _per_output(arguments.get("sample_weight_mode"), keys)
        for made, own_weighted, output, mode in zip(weighted, given[1], tf.nest.flatten(outputs), modes, strict=False):
            for metric, original in zip(made, own_weighted, strict=True):
                _sum_where_it_was(metric, original, output, mode)

    def packed(lists: list[list[tf_keras.metrics.Metric]]) -> object:
        if not any(lists):
            return None
        if keys is not names:
            return dict(zip(keys, lists, strict=True))
        return lists[0] if len(lists) == 1 else lists

    return packed(plain), packed(weighted)
