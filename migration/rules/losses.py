"""From an old loss to the Keras 3 one that computes the same."""

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

from legacy_opt.files import changes
from legacy_opt.files.config import catalog
from legacy_opt.files.config.layer_shapes import Settings
from legacy_opt.files.config.outputs import LastOperation
from legacy_opt.files.config.tree import Layer
from legacy_opt.files.findings import Findings, Problem
from legacy_opt.files.origin import Origin
from legacy_opt.files.supplied import Supplied, short_name
from legacy_opt.files.training.objectives import Objective
from migration.rules import ecosystem
from migration.rules.recipe import COMPAT, HOSTED, Recipe

_CROSSENTROPIES = {
    "CategoricalCrossentropy": "categorical",
    "SparseCategoricalCrossentropy": "sparse",
    "BinaryCrossentropy": "binary",
}


class Ending(NamedTuple):
    """What a loss needs to know about its output.

    Attributes:
        activation: The one that made the output, with nothing after it.
        rank: The number of its axes, unless a Lambda or a custom layer hides that.
        hides_activation: Whether the last layer could hand on a softmax or sigmoid that `activation` does not show.
        is_probability: Whether its values lie between 0 and 1.
        temporal: Whether it was compiled for a sample weight at each step.
        dtype: That of the model, if it is not float32 and the loss must follow it.
        width: The size of its last axis, if that is known.
        open_axes: Those of no fixed size. If its shape is hidden, those of the model's inputs.
        operation: The softmax or sigmoid that made it, in a Softmax layer, a Lambda or an op layer.
        behind_copy: Whether a softmax or sigmoid made it, and the old loss saw only a copy. Keras 3 makes none.
        shows_logits_at_times: Whether only running tells if its logits show, as behind noise, which training adds.
        code: The last layer, if the user's code makes it. Only running that shows a softmax or a sigmoid.
    """

    activation: str | None
    masked: bool = False
    rank: int | None = None
    hides_activation: bool = False
    is_probability: bool = False
    temporal: bool = False
    dtype: str | None = None
    width: int | None = None
    operation: LastOperation | None = None
    behind_copy: bool = False
    code: Layer | None = None
    shows_logits_at_times: bool = False
    open_axes: Collection[int] = ()

    def is_operation_of(self, kind: str) -> bool:
        """Whether `operation` is the one whose logits this kind of cross-entropy looks for, at any rank."""
        if self.operation is None or (self.operation.activation == "sigmoid") != (kind == "binary"):
            return False
        return self.operation.axis in (-1, (self.rank or 0) - 1)

    @property
    def may_have_logits(self) -> bool:
        return self.hides_activation or bool(self.code) or self.activation in ("softmax", "sigmoid")


class _Correction(NamedTuple):
    rule: str
    reason: str
    recipe: Recipe


def stock_loss(loss: Objective) -> Recipe:
    """For a loss of Addons, that is ours."""
    if loss.name in catalog.ADDONS_LOSSES:
        return ecosystem.loss(loss)
    name = catalog.LOSS_ALIASES.get(loss.name, loss.name)
    config = {key: value for key, value in loss.settings.items() if value is not None}
    if config.get("reduction") == "auto":
        del config["reduction"]
    if isinstance(config.get("delta"), int):  # Keras 3's Huber takes only a float.
        config["delta"] = float(config["delta"])
    return Recipe("keras.losses", catalog.LOSS_FUNCTIONS.get(name, name), config)


def _only_operation_shows_logits(origin: Origin, ending: Ending) -> bool:
    operation = ending.operation
    return operation is not None and not (operation.by_backend and origin.has(changes.SOFTMAX_LAYER_KEEPS_LOGITS))


def _clipping(kind: str, origin: Origin, ending: Ending) -> Settings | None:
    """The old formula, where Keras 3 would use another. That takes the logits of any final softmax or sigmoid."""
    if kind == "sparse" and origin.has(changes.SPARSE_CROSSENTROPY_SCALES_FIRST):
        return {"kind": "sparse_scaled_first"}
    if not origin.has(changes.CROSSENTROPY_LOOKS_FOR_LOGITS):
        return {"kind": kind}
    if ending.behind_copy:
        return {"kind": "binary_with_epsilon" if kind == "binary" else kind}
    if _only_operation_shows_logits(origin, ending):
        is_spelled_out = ending.operation and ending.operation.is_layer and ending.rank != 2
        if is_spelled_out and not origin.has(changes.SOFTMAX_LAYER_IS_ONE_OPERATION) and kind != "binary":
            return {"kind": kind} | ({"stock_on_matrices": True} if ending.rank is None else {})
        return None if ending.is_operation_of(kind) else {"kind": "binary_with_epsilon" if kind == "binary" else kind}
    has_logits, keeps_logits = ending.activation in ("softmax", "sigmoid"), origin.has(changes.ACTIVATIONS_KEEP_LOGITS)
    if kind == "binary" and (ending.code or ending.shows_logits_at_times):
        return {"kind": "binary_with_epsilon", "stock_after_sigmoid": True}
    if kind == "binary":
        used_logits = has_logits if keeps_logits else ending.activation == "sigmoid"
        return None if used_logits else {"kind": "binary_with_epsilon"}
    if keeps_logits or not has_logits:
        return None
    # Only on two axes was the softmax one operation.
    if ending.activation == "softmax" and ending.rank is None:
        return {"kind": kind, "stock_on_matrices": True}
    return None if ending.activation == "softmax" and ending.rank == 2 else {"kind": kind}


def _after_activation(stock: Recipe, origin: Origin, ending: Ending) -> _Correction | None:
    """For `from_logits=True` on probabilities. Keras 3 then finds the logits on TensorFlow, and on no other backend."""
    finds_logits = origin.has(changes.ACTIVATIONS_KEEP_LOGITS) and not ending.behind_copy
    if _only_operation_shows_logits(origin, ending):
        is_own = ending.is_operation_of(_CROSSENTROPIES[stock.name])
        finds_logits = is_own and origin.has(changes.LAST_OPERATION_OVERRIDES_FROM_LOGITS)
    if not finds_logits:
        reason = "from_logits=True takes the output for logits, even after a softmax or sigmoid"
        return _Correction("output-as-logits", reason, Recipe(COMPAT, "WithoutLogits", {"loss": stock}))
    if ending.code and not (ending.code.translation or origin.has(changes.LAST_OPERATION_OVERRIDES_FROM_LOGITS)):
        reason = "from_logits=True takes the output for logits, unless one of Keras's activations made it"
        return _Correction(
            "output-as-logits", reason, Recipe(COMPAT, "WithoutLogits", {"loss": stock, "unless_kept": True})
        )
    if ending.activation == ("sigmoid" if stock.name == "BinaryCrossentropy" else "softmax"):
        reason = "from_logits=True was ignored after the loss's own activation, and is left out"
        return _Correction("ignored-from-logits", reason, replace(stock, config=stock.config | {"from_logits": False}))
    return None


def _hosted(loss: Objective, origin: Origin) -> Recipe:
    return Recipe(HOSTED, "OldLoss", {"saved": loss.to_config(), "origin": origin.stamp()})


def own_loss(loss: Objective, origin: Origin, ending: Ending) -> Recipe:
    """The user's loss, or their function for a metric. Any cross-entropy in it runs on tf_keras."""
    hosted = _hosted(loss, origin)
    if ending.behind_copy or (ending.may_have_logits and not origin.has(changes.CROSSENTROPY_LOOKS_FOR_LOGITS)):
        return Recipe(COMPAT, "WithoutLogits", {"loss": hosted})
    return hosted


def is_early_class(loss: Objective, origin: Origin) -> bool:
    """Whether `loss` was averaged as in later releases already."""
    is_class = loss.arguments is not None or loss.name in ("mse", "MSE", "mean_squared_error")
    return is_class and origin.has(changes.FIRST_LOSS_CLASSES)


def _in_precision(recipe: Recipe, dtype: str | None) -> Recipe:
    """A Keras 3 loss casts to float32 unless it is told otherwise. A wrapper follows what it wraps."""
    if dtype is None:
        return recipe
    inner = recipe.config.get("loss")
    return replace(
        recipe, config=recipe.config | ({"loss": _in_precision(inner, dtype)} if inner else {"dtype": dtype})
    )


def _miscounted_axis(stock: Recipe, origin: Origin, ending: Ending) -> int | None:
    """The axis whose size label smoothing took for the number of classes, if that was not the loss's own."""
    if stock.name != "CategoricalCrossentropy" or not stock.config.get("label_smoothing") or ending.rank == 2:
        return None
    if origin.has(changes.SMOOTHS_OVER_SECOND_AXIS):
        return 1
    return None if stock.config.get("axis", -1) == -1 or origin.has(changes.SMOOTHS_ALONG_GIVEN_AXIS) else -1


def _ignoring_class(stock: Recipe, origin: Origin, ending: Ending) -> _Correction:
    counting = replace(stock, config={key: value for key, value in stock.config.items() if key != "ignore_class"})
    rest = old_formula(counting, origin, ending)
    settings = {"loss": rest.recipe if rest else counting, "ignore_class": stock.config["ignore_class"]}
    reason = "`ignore_class` does not make the loss clip" + (f", and {rest.reason}" if rest else "")
    return _Correction("ignored-class", reason, Recipe(COMPAT, "IgnoringClass", settings))


def old_formula(stock: Recipe, origin: Origin, ending: Ending) -> _Correction | None:
    config = stock.config
    if "ignore_class" in config and config.get("axis", -1) == -1 and (ending.may_have_logits or ending.operation):
        return _ignoring_class(stock, origin, ending)
    if axis := _miscounted_axis(stock, origin, ending):
        unsmoothed = replace(stock, config=config | {"label_smoothing": 0.0})
        rest = old_formula(unsmoothed, origin, ending)
        smoothing = {"loss": rest.recipe if rest else unsmoothed, "label_smoothing": config["label_smoothing"]}
        reason = f"label smoothing takes the size of axis {axis} for the number of classes"
        reason += f", and {rest.reason}" if rest else ""
        return _Correction("smoothing-axis", reason, Recipe(COMPAT, "SmoothedLabels", smoothing | {"axis": axis}))
    if stock.name == "Huber" and config.get("reduction") == "sum" and not origin.has(changes.HUBER_IS_AVERAGED):
        huber = Recipe(COMPAT, "SumOverLastAxis", {"loss": stock})
        return _Correction("summed-huber", "the Huber loss sums over the last axis too", huber)
    if stock.name in _CROSSENTROPIES and config.get("from_logits") and ending.may_have_logits:
        return _after_activation(stock, origin, ending)
    is_plain = not config.get("from_logits") and config.get("axis", -1) == -1 and "ignore_class" not in config
    if (
        stock.name in _CROSSENTROPIES
        and is_plain
        and (clipping := _clipping(_CROSSENTROPIES[stock.name], origin, ending))
    ):
        shared = {key: config[key] for key in ("name", "reduction") if key in config}
        settings = shared | clipping | {"label_smoothing": config.get("label_smoothing", 0.0)}
        reason = "probabilities are clipped at 1e-7, as they were"
        return _Correction("clipped-crossentropy", reason, Recipe(COMPAT, "ClippedCrossentropy", settings))
    if stock.name in ("Hinge", "SquaredHinge") and not origin.has(changes.HINGE_CONVERTS_LABELS):
        hinge = Recipe(COMPAT, "PlainHinge", {"squared": stock.name == "SquaredHinge"})
        return _Correction("plain-hinge", "labels of 0 are not read as -1", hinge)
    if stock.name == "CosineSimilarity" and origin.has(changes.COSINE_IS_AVERAGED):
        cosine = Recipe(COMPAT, "CosineProximity", {"averaged": True})
        return _Correction("averaged-cosine", "cosine_proximity averaged over the last axis", cosine)
    if stock.name == "CosineSimilarity" and origin.has(changes.COSINE_IS_POSITIVE):
        cosine = Recipe(COMPAT, "CosineProximity", config | {"positive": True})
        return _Correction("positive-cosine", "this release's cosine loss lacked its minus sign", cosine)
    return None


def rewrite_loss(
    loss: Objective, ending: Ending, origin: Origin, supplied: Supplied, findings: Findings, *, stock: bool = False
) -> Recipe:
    corrections = []
    if short_name(loss.name) in supplied.weighing_losses and not origin.has(changes.LOSS_OBJECTS_ARE_NOT_CALLED):
        return _in_precision(_hosted(loss, origin), ending.dtype)  # No wrapper of ours may weigh or reduce for it.
    if supplied.has(loss.name):
        plain = exact = own_loss(loss, origin, ending)
        if ending.shows_logits_at_times and origin.has(changes.CROSSENTROPY_LOOKS_THROUGH_COPIES):
            cause = (
                f"If {loss.name} has a cross-entropy, that found the logits behind the model's last Dropout or "
                "identity. Now it may clip the probabilities, so that a confidently wrong sample costs less."
            )
            findings.gap(Problem(cause, "Remove that layer, if it has no other use.", training_only=True))
    else:
        plain = exact = stock_loss(loss)
        if formula := old_formula(plain, origin, ending):
            corrections.append(formula)
            exact = formula.recipe
    if "none" in (plain.config.get("reduction"), loss.settings.get("reduction")):
        findings.note("In an epoch's log, a short batch now counts by its size, and not by the square of that.")
    counts_all_steps = origin.has(changes.MASKED_LOSS_COUNTS_ALL_STEPS) or is_early_class(loss, origin)
    if ending.masked and counts_all_steps and plain.config.get("reduction") != "sum":
        exact = Recipe(COMPAT, "MeanOverAllSteps", {"loss": exact})
        reason = "a masked loss is divided by all steps, not by the unmasked ones"
        corrections.append(_Correction("mean-over-all-steps", reason, exact))
    for rule, reason, recipe in corrections:
        if recipe.is_stock:
            plain = recipe
        if stock and not recipe.is_stock:
            findings.drift(f"With the stock loss, training differs in some cases. Before, {reason}.")
        else:
            findings.applied(rule, reason)
    return _in_precision(plain if stock else exact, ending.dtype)
