"""From an old metric to the Keras 3 one that computes the same, under the same name."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from legacy_opt.files import changes
from legacy_opt.files.config import catalog
from legacy_opt.files.findings import Findings
from legacy_opt.files.origin import Origin
from legacy_opt.files.supplied import Supplied
from legacy_opt.files.training.logs import LogNames
from legacy_opt.files.training.objectives import Objective, is_adjusted_r2
from legacy_opt.files.training.summed_metrics import are_summed, is_a_mean, unweighted_axes
from migration.rules import ecosystem, losses
from migration.rules.losses import Ending
from migration.rules.recipe import COMPAT, HOSTED, ByWidth, Function, Recipe

Metric = Recipe | ByWidth | str
"""A string is one that Keras 3 reads as the old release did."""

_CLASSES = {
    **{name: cls for name, cls in catalog.LOSS_FUNCTIONS.items() if cls in catalog.METRICS},
    "log_cosh": "LogCoshError",
    **{name: catalog.class_spelling(name) for name in (
        "binary_accuracy categorical_accuracy sparse_categorical_accuracy top_k_categorical_accuracy "
        "sparse_top_k_categorical_accuracy").split()},
}  # fmt: skip
"""Each function, and the class that takes its mean."""
_TAKE_MASKS = {*_CLASSES.values(), "Accuracy"}
_MEASURES = {"acc": "accuracy", "accuracy": "accuracy", "ce": "crossentropy", "crossentropy": "crossentropy"}


def _each(change: Callable[[Recipe], Recipe], metric: Metric) -> Metric:
    if isinstance(metric, ByWidth):
        return ByWidth(*map(change, metric))
    assert isinstance(metric, Recipe)
    return change(metric)


@dataclass
class MetricRewriter:
    """Rewrites the metrics of one output. Without `takes_names`, it leaves none for Keras 3 to look up."""

    loss: Objective
    ending: Ending
    origin: Origin
    supplied: Supplied
    findings: Findings
    stock: bool = False
    takes_names: bool = True

    def __post_init__(self) -> None:
        self._names = LogNames(self.origin)

    def rewrite(self, metric: Objective, *, weighted: bool = False) -> Metric:
        """The plain metrics must come first, as they did when the names were given out."""
        is_summed = weighted and self._was_summed(metric)
        if self.ending.masked or not is_summed:  # Under a mask, it was a mean after all.
            self._note_uneven_batches(metric)
        if is_summed:
            return _each(self._summed, self._rewrite(metric, weighted))
        if weighted or not (self.ending.masked and self.origin.has(changes.PLAIN_METRICS_IGNORE_MASKS)):
            return self._rewrite(metric, weighted)
        unmasked = replace(self, ending=self.ending._replace(masked=False), takes_names=False)
        return _each(self._unmasked, unmasked.sharing(self._names).rewrite(metric))

    def sharing(self, names: LogNames) -> "MetricRewriter":
        """This rewriter, which from now on gives out names from `names`."""
        self._names = names
        return self

    def _note_uneven_batches(self, metric: Objective) -> None:
        """Keras 3 takes the mean of each sample first. The check sees single batches, where that changes nothing."""
        has_open_sizes = any(axis > 0 for axis in self.ending.open_axes)
        if has_open_sizes and is_a_mean(metric.name) and not self._batch_divisor:
            self.findings.note(
                "If your batches differ in their number of steps or pixels, a logged metric can differ: Keras 3 counts "
                "each sample alike, and not each step or pixel. modern_opt.compat.FormulaMean(fn) counts as before."
            )

    def _was_summed(self, metric: Objective) -> bool:
        """If the rank of the output is hidden, our class goes by the one that it finds."""
        ending, is_other = self.ending, self.supplied.has(metric.name) or metric.is_a_loss_object
        if is_other or not (self.origin.has(changes.WEIGHTED_MEANS_SUM_OVER_STEPS) and is_a_mean(metric.name)):
            return False
        shape = [None if axis in ending.open_axes else 1 for axis in range(ending.rank or 0)]
        return not shape or are_summed(unweighted_axes(metric.name, shape, by_step=ending.temporal))

    def _summed(self, metric: Recipe) -> Recipe:
        by_step = self.ending.temporal
        settings = {"metric": metric, "by_step": by_step, "averages_one_axis": 1 + by_step not in self.ending.open_axes}
        reason = "without a mask, a weighted metric is summed over pixels, or over steps of unknown number"
        if self.stock and self.ending.masked:  # Only the check can tell whether the mask arrives.
            return self._may_drift(metric)
        if self.stock:
            self.findings.drift(f"With the stock class, {metric.config['name']!r} is a mean. Before, {reason}.")
            return metric
        self.findings.applied("summed-metric", reason)
        return Recipe(COMPAT, "SumOverSteps", settings)

    def _unmasked(self, metric: Recipe) -> Recipe:
        return self._unless_stock(Recipe(COMPAT, "UnmaskedMetric", {"metric": metric}), metric)

    def _rewrite(self, metric: Objective, weighted: bool) -> Metric:
        is_own, is_object = self.supplied.has(metric.name), metric.arguments is not None
        label = self._names.add(
            str(metric.settings.get("name") or metric.name),
            is_alias=not (is_own or metric.settings.get("name")),
            weighted=weighted,
        )
        name = catalog.LOSS_ALIASES.get(metric.name, metric.name)
        if is_own:
            return self._own(metric, label)
        if metric.is_a_loss_object:
            return self._loss_object(replace(metric, wrapper=None), label)
        if is_object or name[0].isupper():
            return self._object(metric, label, weighted)
        if name == "accuracy" and metric.wrapper:
            return Recipe("keras.metrics", "Accuracy", {"name": label})
        if name not in _MEASURES:
            return self._function(name, label, weighted)
        is_plain_accuracy = self.takes_names and label == name and _MEASURES[name] == "accuracy"
        if is_plain_accuracy and self.origin.has(changes.ACCURACY_FOLLOWS_TARGETS):
            return name
        kinds = ("binary", self._kind_by_loss())
        if self.ending.width is not None:
            return self._function(f"{kinds[self.ending.width != 1]}_{_MEASURES[name]}", label, weighted)
        return ByWidth(*(self._function(f"{kind}_{_MEASURES[name]}", label, weighted) for kind in kinds))

    def _kind_by_loss(self) -> str:
        is_ignored = self.loss.arguments is not None and self.origin.has(changes.ACCURACY_IGNORES_LOSS_CLASSES)
        loss = None if is_ignored or self.supplied.has(self.loss.name) else losses.stock_loss(self.loss).name
        if loss == "BinaryCrossentropy" and not self.origin.has(changes.ACCURACY_FOLLOWS_TARGETS):
            return "binary"
        return "sparse_categorical" if loss == "SparseCategoricalCrossentropy" else "categorical"

    @property
    def _batch_divisor(self) -> str | None:
        if not self.origin.has(changes.METRICS_ARE_BATCH_AVERAGES):
            return None
        return "nonzero_weights" if self.origin.has(changes.ZERO_WEIGHTS_DO_NOT_COUNT) else "weights"

    def _mean_of(self, formula: Recipe | Function, label: str) -> Recipe:
        return Recipe(COMPAT, "FormulaMean", {"fn": formula, "batch_divisor": self._batch_divisor, "name": label})

    def _own(self, metric: Objective, label: str) -> Recipe:
        if metric.arguments is None and (self._batch_divisor or self.ending.masked):
            return self._mean_of(losses.own_loss(metric, self.origin, self.ending), label)
        return Recipe(HOSTED, "OldMetric", {"saved": metric.to_config(), "origin": self.origin.stamp(), "name": label})

    def _loss_object(self, loss: Objective, label: str) -> Recipe:
        stock = losses.stock_loss(loss)
        old = losses.old_formula(stock, self.origin, self.ending)
        formula = old.recipe if old else stock
        if stock.config.get("reduction") == "none":
            exact = self._mean_of(formula, label)
        else:
            hides_mask = self.ending.masked and self.origin.has(changes.MASKED_LOSS_COUNTS_ALL_STEPS)
            exact = Recipe(COMPAT, "MeanBatchLoss", {"loss": formula, "hides_mask": hides_mask, "name": label})
        each = replace(stock, config=stock.config | {"reduction": "none"})  # The stock class cannot weigh one number.
        return self._unless_stock(exact, Recipe("keras.metrics", "MeanMetricWrapper", {"fn": each, "name": label}))

    def _object(self, metric: Objective, label: str, weighted: bool) -> Recipe:
        stock = Recipe("keras.metrics", metric.name, metric.settings | {"name": label})
        if metric.name in catalog.ADDONS_METRICS:
            stock = ecosystem.metric(metric.name, stock.config)
        if metric.name == "AUC" and metric.settings.get("label_weights") is not None:
            stock = Recipe(COMPAT, "LabelWeightedAUC", stock.config)
        if is_adjusted_r2(metric):
            plain = replace(stock, config=stock.config | {"num_regressors": 0})  # With any, it cannot be compiled.
            stock = self._unless_stock(Recipe(COMPAT, "AdjustedR2Score", stock.config), plain)
        rounds = metric.name == "BinaryAccuracy" and metric.settings.get("threshold", 0.5) == 0.5
        settings = {key: value for key, value in metric.settings.items() if key not in ("name", "dtype")}
        formula = self._old_formula("binary_accuracy") if rounds else None
        if metric.name in ("Hinge", "SquaredHinge", *changes.CROSSENTROPIES):
            formula = self._old_formula(metric.name, settings)
        if formula:
            return self._unless_stock(self._mean_of(formula, label), stock)
        if metric.name in changes.AT_A_TARGET and self.origin.has(changes.METRICS_TAKE_NEAREST_THRESHOLD):
            return self._unless_stock(Recipe(COMPAT, "AtNearestThreshold", {"metric": stock}), stock)
        needs_weights_spread = weighted and metric.name == "MeanIoU"
        if needs_weights_spread or (self.ending.masked and metric.name not in _TAKE_MASKS):
            return self._unless_stock(Recipe(COMPAT, "MaskedMetric", {"metric": stock}), stock)
        return stock

    def _old_formula(self, name: str, settings: dict[str, object] | None = None) -> Recipe | Function | None:
        if name == "binary_accuracy":  # Between 0 and 1, rounding is a threshold at 0.5.
            rounds = self.origin.has(changes.BINARY_ACCURACY_ROUNDS) and not self.ending.is_probability
            return Function(COMPAT, "rounded_accuracy") if rounds else None
        if name in changes.BY_ARGMAX and self.origin.has(changes.ACCURACY_LOOKS_BEHIND_SIGMOID):
            return Function(COMPAT, f"{name}_of_logits") if self.ending.activation == "sigmoid" else None
        if name not in catalog.LOSSES or self._is_similarity(name):
            return None
        found = losses.old_formula(losses.stock_loss(Objective(name, settings)), self.origin, self.ending)
        return found.recipe if found else None

    def _is_similarity(self, name: str) -> bool:
        return name.startswith("cosine") and self.origin.has(changes.COSINE_METRIC_IS_POSITIVE)

    def _function(self, name: str, label: str, weighted: bool) -> Recipe:
        module = "keras.losses" if name in catalog.LOSS_FUNCTIONS and name != "log_cosh" else "keras.metrics"
        function = Function(module, name.replace("proximity", "similarity"))
        if name in _CLASSES and (self._is_similarity(name) or not name.startswith("cosine")):
            stock = Recipe("keras.metrics", _CLASSES[name], {"name": label})
        else:
            stock = Recipe("keras.metrics", "MeanMetricWrapper", {"fn": function, "name": label})
        if formula := self._old_formula(name):
            return self._unless_stock(self._mean_of(formula, label), stock)
        if weighted and self._batch_divisor:
            as_loss = losses.stock_loss(Objective(name)) if name in catalog.LOSS_FUNCTIONS else function
            return self._unless_stock(self._mean_of(as_loss, label), stock)
        if self.ending.masked and self._batch_divisor:
            self.findings.note(
                "A metric of a masked output is now one mean over all unmasked steps. It used to be an average "
                "of the batches' means, so a log of several batches differs a little."
            )
        return stock

    def _unless_stock(self, exact: Recipe, stock: Recipe) -> Recipe:
        if not self.stock:
            self.findings.applied("old-metric", "a metric keeps its old formula, mask or way of averaging")
            return exact
        return self._may_drift(stock)

    def _may_drift(self, stock: Recipe) -> Recipe:
        self.findings.note(f"With the stock class, the metric {stock.config['name']!r} can differ from the old one.")
        self.findings.metrics_may_drift = True
        return stock
