"""From an old metric to the Keras 3 one that computes the same, under the same name."""

from legacy_opt.files import changes
from legacy_opt.files.config import catalog
from legacy_opt.files.origin import Origin
from legacy_opt.files.supplied import Supplied
from legacy_opt.files.training.objectives import Objective
from migration.rules.recipe import HOSTED, ByWidth, Function, Recipe

_CLASSES = {
    **{name: cls for name, cls in catalog.LOSS_FUNCTIONS.items() if cls in catalog.METRICS},
    "log_cosh": "LogCoshError",
    **{name: catalog.class_spelling(name) for name in (
        "binary_accuracy categorical_accuracy sparse_categorical_accuracy top_k_categorical_accuracy "
        "sparse_top_k_categorical_accuracy").split()},
}  # fmt: skip


def _by_loss(measure: str, loss: Objective, label: str) -> ByWidth:
    """Keras 2 chose the kind of accuracy or cross-entropy by the loss and the output's shape."""
    loss_name = loss.name.replace("_", "").lower()
    if loss_name in ("binarycrossentropy", "bce"):
        kind = "Binary"
    else:
        kind = "SparseCategorical" if loss_name.startswith("sparse") else "Categorical"
    return ByWidth(*(Recipe("keras.metrics", name + measure, {"name": label}) for name in ("Binary", kind)))


def rewrite_metric(
    metric: Objective, loss: Objective, origin: Origin, supplied: Supplied, prefix: str = ""
) -> Recipe | ByWidth:
    """`prefix` is the output's name, which Keras 2 put into saved names and Keras 3 adds itself."""
    label = str(metric.settings.get("name") or metric.name).removeprefix(prefix)
    if supplied.has(metric.name):
        return Recipe(HOSTED, "OldMetric", {"saved": metric.to_config(), "name": label})
    name = catalog.LOSS_ALIASES.get(metric.name, metric.name)
    if metric.arguments is not None and name[0].isupper():
        return Recipe("keras.metrics", name, metric.settings | {"name": label})
    if name in ("acc", "accuracy"):
        return _by_loss("Accuracy", loss, "acc" if label == "accuracy" and origin.has(changes.LOGS_SAY_ACC) else label)
    if name in ("ce", "crossentropy"):
        return _by_loss("Crossentropy", loss, label)
    if name in _CLASSES and not name.startswith("cosine"):
        return Recipe("keras.metrics", _CLASSES[name], {"name": label})
    if name in catalog.LOSS_FUNCTIONS:
        function = Function("keras.losses", name.replace("proximity", "similarity"))
        return Recipe("keras.metrics", "MeanMetricWrapper", {"fn": function, "name": label})
    return Recipe("keras.metrics", name, {"name": label})
