"""Which models the changes to losses and metrics touch."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence

from legacy_opt.files import changes
from legacy_opt.files.concerns.traits import Conditions, Traits, loss_class
from legacy_opt.files.config.handing_on import Trail, Way, follow
from legacy_opt.files.config.outputs import final_activation, last_operation, output_refs
from legacy_opt.files.config.shapes import trace_shapes
from legacy_opt.files.training import summed_metrics
from legacy_opt.files.training.logs import names_a_class
from legacy_opt.files.training.objectives import Objective


def _trails(traits: Traits) -> list[Trail]:
    return [follow(traits.source.model, ref, traits.supplied) for ref in output_refs(traits.source.model)]


def has_indirect_logits(traits: Traits, inside: Callable[[Objective], Iterable[str]] = lambda _: ()) -> bool:
    """Whether a cross-entropy follows anything but a plain layer, or its own activation as one operation.

    It may be a loss or a metric. `inside` gives the names of those that one of the user's calls.
    """
    model, compiled = traits.source.model, traits.source.objectives
    if compiled is None:
        return False
    endings = zip(_trails(traits), trace_shapes(model).outputs, strict=False)
    by_output = itertools.zip_longest(compiled.losses, compiled.metrics, compiled.weighted_metrics)
    for (loss, metrics, weighted), (trail, shape) in zip(by_output, endings, strict=False):
        if trail.activation not in ("softmax", "sigmoid"):
            continue
        for objective in filter(None, (loss, *(metrics or ()), *(weighted or ()))):
            for name in _crossentropies(objective, shape) or inside(objective):
                if "binary" in name.lower():
                    is_direct = trail.activation == "sigmoid"
                else:
                    is_direct = trail.activation == "softmax" and shape is not None and len(shape) == 2
                if objective.settings.get("from_logits") or not is_direct:
                    return True
    return False


def _crossentropies(objective: Objective, shape: Sequence[int | None] | None) -> list[str]:
    """Those of Keras that it may be. The width of the output decided what the short names meant."""
    if objective.name in ("crossentropy", "ce"):
        return ["binary"] if shape is not None and shape[-1] == 1 else ["binary", "categorical"]
    return [loss_class(objective)] if loss_class(objective) in changes.CROSSENTROPIES else []


def _ends_in_bare_operation(traits: Traits) -> bool:
    has_crossentropy = bool(traits.objectives & set(changes.CROSSENTROPIES))
    return has_crossentropy and any(last_operation(*trail.place, traits.supplied) for trail in _trails(traits))


def _smooths_labels(traits: Traits) -> bool:
    return any(loss.settings.get("label_smoothing") for loss in traits.losses_named("CategoricalCrossentropy"))


def _ends_in_a_copy(traits: Traits) -> bool:
    has_crossentropy = bool(traits.objectives & set(changes.CROSSENTROPIES))
    return has_crossentropy and any(
        Way.COPY in trail.ways and trail.activation in ("softmax", "sigmoid") for trail in _trails(traits)
    )


def _measures_after_loss_class(traits: Traits) -> bool:
    named = traits.objectives & {"accuracy", "acc", "crossentropy", "ce"}
    return bool(named) and any(loss.arguments is not None for loss in traits.losses_named("BinaryCrossentropy"))


def _picks_among_sigmoids(traits: Traits) -> bool:
    model = traits.source.model
    has_accuracy = any("acc" in name.lower() for name in traits.objectives)
    return has_accuracy and any(final_activation(model, ref) == "sigmoid" for ref in output_refs(model))


def _has_auc_of_signed_values(traits: Traits) -> bool:
    model, compiled = traits.source.model, traits.compiled
    return any(
        final_activation(model, ref) in ("linear", "tanh")
        and any(metric.name == "AUC" for metric in (*plain, *weighted))
        for ref, plain, weighted in zip(output_refs(model), compiled.metrics, compiled.weighted_metrics, strict=False)
    )


def _weighted_metrics(traits: Traits) -> Iterator[tuple[Objective, Sequence[int | None] | None]]:
    """Each with the axes of its values that its weights lack, if the shape of its output is known."""
    compiled, shapes = traits.compiled, trace_shapes(traits.source.model).outputs
    for metrics, by_step, shape in zip(compiled.weighted_metrics, compiled.temporal, shapes, strict=False):
        for metric in (metric for metric in metrics if not metric.is_a_loss_object):
            yield metric, shape and summed_metrics.unweighted_axes(metric.name, shape, by_step=by_step)


def _may_have_summed_a_metric(traits: Traits) -> bool:
    """Whether we cannot tell the axes of a metric's values, or whether the backend knew the size of the only one."""
    model = traits.source.model
    may_hide_sizes = traits.source.origin.backend != "tensorflow" or any(
        layer.needs_code or layer.kind == "Lambda" or -1 in layer.settings.get("target_shape", ())
        for layer in model.walk()
    )
    return any(
        axes is None or (len(axes) == 1 and may_hide_sizes) or (axes and traits.supplied.has(metric.name))
        for metric, axes in _weighted_metrics(traits)
    )


def _weighted_metrics_of_pixels(traits: Traits) -> list[Objective]:
    pairs = zip(traits.compiled.weighted_metrics, trace_shapes(traits.source.model).outputs, strict=False)
    return [metric for metrics, shape in pairs if shape is None or len(shape) > 3 for metric in metrics]


def _sums_over_pixels(traits: Traits) -> bool:
    return any(
        loss and loss.settings.get("reduction") == "sum" and (shape is None or len(shape) > 3)
        for loss, shape in zip(traits.compiled.losses, trace_shapes(traits.source.model).outputs, strict=False)
    )


def _could_use_logits(traits: Traits) -> bool:
    """A softmax was one operation, and so showed its logits, only on two axes."""
    endings = zip(_trails(traits), trace_shapes(traits.source.model).outputs, strict=False)
    shows_logits = any(
        trail.activation == "sigmoid" or (trail.activation == "softmax" and (shape is None or len(shape) == 2))
        for trail, shape in endings
    )
    has_crossentropy = any("crossentropy" in name.lower() for name in traits.objectives)
    return has_crossentropy and (shows_logits or _ends_in_bare_operation(traits))


CONDITIONS: Conditions = {
    changes.ACTIVATIONS_KEEP_LOGITS: has_indirect_logits,
    changes.MASKED_LOSS_COUNTS_ALL_STEPS: lambda traits: (
        bool(traits.objectives or traits.source.model.own_steps) and any(traits.masks.outputs)
    ),
    changes.ZERO_WEIGHTS_DO_NOT_COUNT: lambda traits: any(traits.compiled.temporal),
    changes.LOSS_IS_DIVIDED_BY_WEIGHTS: lambda traits: any(traits.compiled.temporal),
    changes.FIRST_LOSS_CLASSES: lambda traits: bool(traits.objectives) and any(traits.masks.outputs),
    changes.METRICS_ARE_BATCH_AVERAGES: lambda traits: traits.has_metrics,
    changes.BINARY_ACCURACY_ROUNDS: lambda traits: traits.has_metrics,
    changes.LOGS_NAME_FUNCTIONS: lambda traits: traits.has_metrics,
    changes.LOGS_KEEP_CLASS_NAMES: lambda traits: any(
        metric.arguments is None and names_a_class(metric.name) for metric in traits.compiled.all_metrics
    ),
    changes.LOGS_MARK_WEIGHTED_REPEATS: lambda traits: any(traits.compiled.weighted_metrics),
    changes.OUTPUT_LOSSES_IGNORE_BATCH_SIZES: lambda traits: len(traits.compiled.losses) > 1,
    changes.SOFTMAX_LAYER_KEEPS_LOGITS: _ends_in_bare_operation,
    changes.SOFTMAX_LAYER_IS_ONE_OPERATION: _ends_in_bare_operation,
    changes.LAST_OPERATION_OVERRIDES_FROM_LOGITS: _ends_in_bare_operation,
    changes.SMOOTHS_OVER_SECOND_AXIS: _smooths_labels,
    changes.SMOOTHS_ALONG_GIVEN_AXIS: _smooths_labels,
    changes.HUBER_IS_AVERAGED: lambda traits: any(
        loss.settings.get("reduction") == "sum" for loss in traits.losses_named("Huber")
    ),
    changes.WEIGHTS_HIDE_LOGITS: lambda traits: traits.is_compiled_for_weights and _could_use_logits(traits),
    changes.IMAGE_LOSSES_SUM_OVER_SAMPLES: lambda traits: (
        bool(traits.objectives)
        and any(shape is None or len(shape) > 3 for shape in trace_shapes(traits.source.model).outputs)
    ),
    changes.CROSSENTROPY_LOOKS_THROUGH_COPIES: _ends_in_a_copy,
    changes.ACCURACY_LOOKS_BEHIND_SIGMOID: _picks_among_sigmoids,
    changes.ACCURACY_IGNORES_LOSS_CLASSES: _measures_after_loss_class,
    changes.PLAIN_METRICS_IGNORE_MASKS: lambda traits: any(
        masked and metrics for masked, metrics in zip(traits.masks.outputs, traits.compiled.metrics, strict=False)
    ),
    changes.LOSSES_SHIFT_TO_EARLIER_OUTPUTS: lambda traits: any(
        loss is None and following for loss, following in itertools.pairwise(traits.compiled.losses)
    ),
    changes.AUC_LEAVES_OUT_NEGATIVE_VALUES: _has_auc_of_signed_values,
    changes.IGNORED_CLASS_COUNTS: lambda traits: any(
        loss.settings.get("ignore_class") is not None for loss in traits.losses_named("SparseCategoricalCrossentropy")
    ),
    changes.WEIGHTED_MEANS_SUM_OVER_STEPS: lambda traits: any(
        axes is None or summed_metrics.are_summed(axes) for _, axes in _weighted_metrics(traits)
    ),
    changes.WEIGHTED_MEANS_HANG_ON_KNOWN_SIZES: _may_have_summed_a_metric,
    changes.WEIGHTED_SUMS_AVERAGE_PIXELS: _sums_over_pixels,
    changes.WEIGHTED_MEANS_SUM_OVER_SAMPLES: lambda traits: any(
        metric.arguments is None for metric in _weighted_metrics_of_pixels(traits)
    ),
    changes.WEIGHTED_MEANS_SUM_OVER_ROWS: lambda traits: any(
        summed_metrics.keeps_last_axis(metric.name) for metric in _weighted_metrics_of_pixels(traits)
    ),
}
