"""Losses and metrics."""

from typing import Any, NamedTuple

from legacy_opt.files import changes
from legacy_opt.files.config import catalog, graph, outputs
from legacy_opt.files.config.blockers import Supplied
from legacy_opt.files.config.tree import Config, is_model
from legacy_opt.files.origin import Origin
from migration.rules.recipe import COMPAT, HOSTED, Findings, Recipe

_CROSSENTROPIES = {
    "CategoricalCrossentropy": "categorical",
    "SparseCategoricalCrossentropy": "sparse",
    "BinaryCrossentropy": "binary",
}

_METRIC_CLASSES = {
    **{name: cls for name, cls in catalog.LOSS_FUNCTIONS.items() if cls in catalog.METRICS},
    "log_cosh": "LogCoshError",
    **{name: catalog.class_spelling(name) for name in (
        "binary_accuracy categorical_accuracy sparse_categorical_accuracy top_k_categorical_accuracy "
        "sparse_top_k_categorical_accuracy").split()},
}  # fmt: skip


class Ending(NamedTuple):
    """What a loss needs to know about its output. `activation` is the one that made it, with nothing after."""

    activation: str | None
    masked: bool
    shape: tuple[int | None, ...] | None = None


def final_activation(model: Config, ref: graph.Ref) -> str | None:
    network = graph.graph_of(model)
    layer = network.layers.get(ref.layer)
    if layer is None:
        return None
    if is_model(layer):
        return final_activation(layer, list(graph.refs_in(graph.graph_of(layer).outputs))[ref.index])
    if layer["class_name"] == "Softmax":
        return "softmax"
    activation = layer["config"].get("activation")
    has_last_word = layer["class_name"] in catalog.LAYERS - catalog.RECURRENT - {"Highway"}
    return activation if has_last_word and isinstance(activation, str) else None


def _stock_loss(saved: Any) -> Recipe:
    function = outputs.wrapped_function(saved)
    name = catalog.LOSS_ALIASES.get(catalog.object_name(function), catalog.object_name(function))
    config = (
        {key: value for key, value in saved["config"].items() if key != "fn" and value is not None}
        if isinstance(saved, dict)
        else {}
    )
    if config.get("reduction") == "auto":
        del config["reduction"]
    return Recipe("keras.losses", catalog.LOSS_FUNCTIONS.get(name, name), config)


def _clipped_kind(kind: str, origin: Origin, ending: Ending) -> str | None:
    """The old formula, where Keras 3 would use another. It takes the logits of a final softmax or sigmoid."""
    if not origin.has(changes.CROSSENTROPY_LOOKS_FOR_LOGITS):
        return kind
    if not origin.has(changes.ACTIVATIONS_KEEP_LOGITS):
        is_direct = ending.activation == "softmax" and len(ending.shape or (1, 2)) == 2
        used_logits = ending.activation == "sigmoid" if kind == "binary" else is_direct
    else:
        used_logits = ending.activation in ("softmax", "sigmoid")
    if kind == "binary":
        return None if used_logits else "binary_with_epsilon"
    return kind if not used_logits and ending.activation in ("softmax", "sigmoid") else None


def _old_formula(stock: Recipe, origin: Origin, ending: Ending) -> tuple[str, str, Recipe] | None:
    config = stock.config or {}
    shared = {key: config[key] for key in ("name", "reduction") if key in config}
    is_plain = not config.get("from_logits") and config.get("axis", -1) == -1 and "ignore_class" not in config
    if (
        stock.name in _CROSSENTROPIES
        and is_plain
        and (kind := _clipped_kind(_CROSSENTROPIES[stock.name], origin, ending))
    ):
        settings = shared | {"kind": kind, "label_smoothing": config.get("label_smoothing", 0.0)}
        return (
            "clipped-crossentropy",
            "probabilities are clipped at 1e-7, as they were",
            Recipe(COMPAT, "ClippedCrossentropy", settings),
        )
    if stock.name in ("Hinge", "SquaredHinge") and not origin.has(changes.HINGE_CONVERTS_LABELS):
        return (
            "plain-hinge",
            "labels of 0 are not read as -1",
            Recipe(COMPAT, "PlainHinge", {"squared": stock.name != "Hinge"}),
        )
    if stock.name == "CosineSimilarity" and origin.has(changes.COSINE_IS_AVERAGED):
        return (
            "averaged-cosine",
            "cosine_proximity averaged over the last axis",
            Recipe(COMPAT, "CosineProximity", {"averaged": True}),
        )
    if stock.name == "CosineSimilarity" and origin.has(changes.COSINE_IS_POSITIVE):
        return (
            "positive-cosine",
            "this release's cosine loss lacked its minus sign",
            Recipe(COMPAT, "CosineProximity", {"positive": True}),
        )
    return None


def rewrite_loss(
    saved: Any, ending: Ending, origin: Origin, supplied: Supplied, findings: Findings, *, stock: bool
) -> Recipe | None:
    if saved is None:
        return None
    function = outputs.wrapped_function(saved)
    is_users = supplied.has(catalog.object_name(function))
    recipe = Recipe(HOSTED, "OldLoss", {"saved": function}) if is_users else _stock_loss(saved)
    corrections = [] if is_users else list(filter(None, [_old_formula(recipe, origin, ending)]))
    by_all_steps = origin.has(changes.MASKED_LOSS_COUNTS_ALL_STEPS)
    if ending.masked and by_all_steps and (recipe.config or {}).get("reduction") != "sum":
        wrapper = Recipe(COMPAT, "MeanOverAllSteps", {"loss": corrections[-1][2] if corrections else recipe})
        corrections.append(
            ("mean-over-all-steps", "a masked loss is divided by all steps, not by the unmasked ones", wrapper)
        )
    for name, reason, _ in corrections:
        if stock:
            findings.drift(f"With the stock loss, training differs in some cases. Before, {reason}.")
        else:
            findings.applied(name, reason)
    return corrections[-1][2] if corrections and not stock else recipe


def _accuracy_or_crossentropy(name: str, loss: Any, ending: Ending) -> str:
    """Keras 2 chose the kind by the loss and the output's shape."""
    loss_name = catalog.object_name(outputs.wrapped_function(loss)).replace("_", "").lower()
    is_binary = loss_name in ("binarycrossentropy", "bce") or (ending.shape or (None,))[-1] == 1
    kind = "Binary" if is_binary else "SparseCategorical" if loss_name.startswith("sparse") else "Categorical"
    return kind + ("Accuracy" if name.startswith("acc") else "Crossentropy")


def rewrite_metric(saved: Any, loss: Any, ending: Ending, origin: Origin, supplied: Supplied, prefix: str) -> Recipe:
    """`prefix` is the output's name, which Keras 2 put into saved names and Keras 3 adds itself."""
    function = outputs.wrapped_function(saved)
    given = catalog.object_name(function)
    config = {key: value for key, value in saved["config"].items() if key != "fn"} if isinstance(saved, dict) else {}
    label = str(config.get("name") or given).removeprefix(prefix)
    if supplied.has(given):
        return Recipe(HOSTED, "OldMetric", {"saved": function, "name": label})
    if isinstance(function, dict):
        return Recipe("keras.metrics", given, config | {"name": label})
    name = catalog.LOSS_ALIASES.get(given, given)
    if name in ("acc", "accuracy", "ce", "crossentropy"):
        label = label[:3] if name == "accuracy" and origin.has(changes.LOGS_SAY_ACC) else label
        return Recipe("keras.metrics", _accuracy_or_crossentropy(name, loss, ending), {"name": label})
    if name in _METRIC_CLASSES and not name.startswith("cosine"):
        return Recipe("keras.metrics", _METRIC_CLASSES[name], {"name": label})
    if name in catalog.LOSS_FUNCTIONS:
        function_recipe = Recipe("keras.losses", name.replace("proximity", "similarity"), None)
        return Recipe("keras.metrics", "MeanMetricWrapper", {"fn": function_recipe, "name": label})
    return Recipe("keras.metrics", name, {"name": label})
