"""The losses and metrics of a compiled model, for each of its outputs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from legacy_opt.errors import MigrationError
from legacy_opt.files import changes
from legacy_opt.files.config import catalog
from legacy_opt.files.config.layer_shapes import Settings
from legacy_opt.files.config.outputs import logged_output_names, output_names, output_refs
from legacy_opt.files.config.tree import Model, arguments_of
from legacy_opt.files.findings import Option, Problem
from legacy_opt.files.supplied import Supplied

LossArgument = str | Mapping[str, object] | Sequence[object]
"""A name or a config, or a list or a dictionary of those. It may come as JSON."""
_AT_THRESHOLDS = ("Precision", "Recall", "TruePositives", "TrueNegatives", "FalsePositives", "FalseNegatives")
_FUNCTION_WRAPPERS = ("MeanMetricWrapper", "LossFunctionWrapper", "SumOverBatchSizeMetricWrapper")


@dataclass(frozen=True, eq=False)
class Objective:
    """One loss or metric.

    Attributes:
        name: That of the function or the class.
        arguments: The config of a class. None for a function.
        wrapper: The config of the class that Keras wrapped it in, if it did.
    """

    name: str
    arguments: Settings | None = None
    wrapper: Settings | None = None

    @classmethod
    def parse(cls, stored: object) -> "Objective":
        if not isinstance(stored, dict):
            return cls(str(stored))
        name, arguments = catalog.object_name(stored), dict(arguments_of(stored))
        if name in catalog.METRICS:
            arguments.pop("trainable", None)  # TensorFlow 1.13 saved that of the layer that a metric is.
        if name not in _FUNCTION_WRAPPERS:
            return cls(name, arguments)
        inner = cls.parse(arguments.pop("fn", "<unnamed>"))
        return cls(inner.name, inner.arguments, arguments)

    @property
    def settings(self) -> Settings:
        """What a built-in class for it takes."""
        settings = (self.arguments or {}) | (self.wrapper or {})
        return {key: value for key, value in settings.items() if key != "fn"}

    @property
    def is_a_loss_object(self) -> bool:
        """Many a loss has a metric of the same name, but only the loss has a `reduction`."""
        return self.name in catalog.LOSSES | catalog.ADDONS_LOSSES and "reduction" in (self.arguments or {})

    @property
    def triplet_distance(self) -> object:
        """Its `distance_metric`, if it is a triplet loss of Addons. Else None."""
        is_triplet = catalog.ADDONS_LOSS_FUNCTIONS.get(self.name, self.name) in changes.TRIPLET_LOSSES
        return self.settings.get("distance_metric", "L2") if is_triplet else None

    def without_prefix(self, prefix: str) -> "Objective":
        """Training put the output's name before that of a metric object, which was then saved so."""

        def renamed(config: Settings | None) -> Settings | None:
            name = config.get("name") if config else None
            return config | {"name": name.removeprefix(prefix)} if config and isinstance(name, str) else config

        return replace(self, arguments=renamed(self.arguments), wrapper=renamed(self.wrapper))

    def to_config(self) -> str | Settings:
        """Its stored form, without the wrapper."""
        return self.name if self.arguments is None else {"class_name": self.name, "config": self.arguments}


@dataclass
class Objectives:
    """What `compile` got, besides the optimizer. Each list follows the flattened outputs.

    Attributes:
        losses_by_name: Whether the losses were a dictionary, as the targets then are.
        temporal: Whether an output takes a sample weight for each step. Releases from 2.2 on needed no telling.
        misfit: Why the lists are empty, if the losses do not fit the outputs.
        unknown_names: Those in a dictionary of losses that no output has.
    """

    losses: list[Objective | None]
    loss_weights: list[float] | None = None
    metrics: list[list[Objective]] = field(default_factory=list)
    weighted_metrics: list[list[Objective]] = field(default_factory=list)
    losses_by_name: bool = False
    temporal: list[bool] = field(default_factory=list)
    misfit: Problem | None = None
    unknown_names: list[str] = field(default_factory=list)

    @classmethod
    def parse(cls, compiled: Settings, model: Model) -> "Objectives":
        loss, weights = compiled.get("loss"), compiled.get("loss_weights")
        count = len(output_refs(model))
        for value in (loss, weights):
            if isinstance(value, list) and len(value) != count:
                cause = f"The model has {count} outputs, but {len(value)} losses or loss weights."
                return cls([], misfit=Problem(cause, "Give one for each with --loss.", (Option.LOSS,)))
        return cls(
            [None if stored is None else Objective.parse(stored) for stored in per_output(loss, model)],
            None if weights is None else [_factor(weight) for weight in per_output(weights, model)],
            _metrics_per_output(compiled.get("metrics"), model),
            _metrics_per_output(compiled.get("weighted_metrics"), model),
            is_by_name(loss),
            _temporal(compiled.get("sample_weight_mode"), model),
            unknown_names=_unknown_names(loss, model),
        )

    @property
    def all_metrics(self) -> list[Objective]:
        return [metric for found in (*self.metrics, *self.weighted_metrics) for metric in found]

    def loss_gap(self, model: Model, supplied: Supplied) -> Problem | None:
        """Why the model cannot be compiled with its losses, if it cannot."""
        for loss in filter(None, self.losses):
            if loss.name in supplied.reading_tensors and not supplied.has(loss.name):
                return Problem(
                    f"The loss {loss.name!r} reads a tensor from inside the model, which only graph mode allowed.",
                    "In your code, move that term to `model.add_loss(K.mean(term))`, and leave the rest in the loss.",
                )
            if loss.name not in catalog.LOSSES | catalog.ADDONS_LOSSES and not supplied.has(loss.name):
                remedy = "Pass its source with --code, or name another with --loss."
                return Problem(f"The loss {loss.name!r} is not one of Keras's own.", remedy, (Option.CODE,))
        if self.unknown_names and None in self.losses:
            cause = (
                f"The model has a loss for {self.unknown_names[0]!r}, but its outputs are "
                f"{', '.join(output_names(model))}. Keras saved that if they were renamed in the finished model."
            )
            return Problem(cause, "Give one for each with --loss.", (Option.LOSS,))
        adds_losses = any(layer.kind == "AddLoss" for layer in model.layers)
        if any(self.losses) or adds_losses or any(layer.needs_code for layer in model.walk()):
            return None
        return Problem("The file holds no loss: it was added in code (`add_loss`), which this Keras did not save.")

    def metric_gaps(self, supplied: Supplied) -> list[Problem]:
        found = [_metric_gap(metric, supplied) for metric in self.all_metrics]
        found += [_rounding_gap(metric) for metrics in self.weighted_metrics for metric in metrics]
        return list(dict.fromkeys(filter(None, found)))


NO_OPTIMIZER = Problem(
    "The file names no optimizer, and Keras keeps no loss without one.", "Add --optimizer.", (Option.OPTIMIZER,)
)


def _lost_its_arguments(metric: Objective, supplied: Supplied) -> bool:
    """The metrics that count at thresholds saved only their name and their dtype in TensorFlow 1.13."""
    is_bare = metric.arguments is not None and metric.arguments.keys() == {"name", "dtype"}
    return is_bare and metric.name in (*_AT_THRESHOLDS, *changes.AT_A_TARGET) and not supplied.has(metric.name)


def is_available(metric: Objective, supplied: Supplied) -> bool:
    if metric.name in changes.AT_A_TARGET and _lost_its_arguments(metric, supplied):
        return False
    if metric.name in ("F1Score", "FBetaScore") and "num_classes" in metric.settings:  # No class of Keras took that.
        return supplied.has(metric.name)
    is_built_in = metric.name in catalog.METRICS | catalog.ADDONS_METRICS or metric.is_a_loss_object
    return is_built_in or supplied.has(metric.name)


def _metric_gap(metric: Objective, supplied: Supplied) -> Problem | None:
    if _lost_its_arguments(metric, supplied):
        outcome = "counts at 0.5, the default" if is_available(metric, supplied) else "is left out"
        return Problem(
            f"This TensorFlow did not save the arguments of the metric {metric.name}, so it {outcome}.",
            "If your code had others, compile again with `model.optimizer`, `model.loss` and that metric.",
        )
    if is_available(metric, supplied):
        return None
    cause = f"The metric {metric.name!r} is left out: Keras 3 has none by that name."
    return Problem(cause, "Pass its source with --code.", (Option.CODE,))


def _factor(weight: object) -> float:
    if weight is None:
        return 1.0
    if not isinstance(weight, int | float):
        raise MigrationError(f"The loss weight {weight!r} is not a number.", "Leave the loss out with --no-optimizer.")
    return float(weight)


def is_by_name(value: object) -> bool:
    return isinstance(value, dict) and "class_name" not in value


def flattened(value: object) -> list[object]:
    """The losses or weights in a structure, in the order of `tf.nest.flatten`."""
    if isinstance(value, dict) and is_by_name(value):
        value = [value[key] for key in sorted(value)]
    return [leaf for item in value for leaf in flattened(item)] if isinstance(value, list) else [value]


def _unknown_names(value: object, model: Model) -> list[str]:
    known = {*output_names(model), *(ref.layer for ref in output_refs(model))}
    return [name for name in value if name not in known] if isinstance(value, dict) and is_by_name(value) else []


def per_output(value: object, model: Model) -> list[object]:
    """A value for each output, from one for all, a list or a dictionary."""
    if isinstance(value, dict) and is_by_name(value):
        pairs = zip(output_names(model), output_refs(model), strict=True)
        return [value.get(name, value.get(ref.layer)) for name, ref in pairs]
    return value if isinstance(value, list) else [value] * len(output_refs(model))


def _temporal(modes: object, model: Model) -> list[bool]:
    found = per_output(modes, model)
    return [found[index : index + 1] == ["temporal"] for index in range(len(output_refs(model)))]


def _metrics_per_output(value: object, model: Model) -> list[list[Objective]]:
    count = len(output_refs(model))
    is_nested = isinstance(value, list) and len(value) == count and any(isinstance(item, list) for item in value)
    found = per_output(value, model) if is_nested or is_by_name(value) else [value] * count
    lists = [items if isinstance(items, list) else [items] for items in found]
    parsed = [[Objective.parse(item) for item in items if item is not None] for items in lists]
    if count == 1:
        return parsed
    return [
        [metric.without_prefix(f"{name}_") for metric in metrics]
        for metrics, name in zip(parsed, logged_output_names(model), strict=False)
    ]


def _rounding_gap(metric: Objective) -> Problem | None:
    """Counts are now differences of sums, so with sample weights a count that was 0 can be a rounding above it."""
    targets = [(metric.arguments or {}).get(key) for key in ("recall", "precision", "sensitivity", "specificity")]
    if metric.name not in (*changes.AT_A_TARGET, "RecallAtPrecision") or 1 not in targets:
        return None
    return Problem(
        f"With sample weights, rounding decides whether {metric.name} meets its target of 1, so it may log 0.",
        "Compile again with a target of 0.9999.",
        training_only=True,
    )


def is_adjusted_r2(metric: Objective) -> bool:
    return metric.name == "R2Score" and bool(metric.settings.get("num_regressors"))
