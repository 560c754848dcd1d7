"""The names under which a release logged metrics, and by which a callback's `monitor` finds them."""

import re

from legacy_opt.files import changes
from legacy_opt.files.config import catalog
from legacy_opt.files.origin import Origin

_FUNCTION_NAMES = {
    **{name: catalog.LOSS_ALIASES[name] for name in "mse MSE mae MAE mape MAPE msle MSLE cosine".split()},
    "kld": "kullback_leibler_divergence",
    "KLD": "kullback_leibler_divergence",
    "cosine_similarity": "cosine_proximity",
    "accuracy": "acc",
    "crossentropy": "ce",
}
_RENAMED = ("kullback_leibler_divergence", "logcosh")
_WEIGHTED = "weighted_"
_OBJECT_NAMES = {"AUC": "auc", "KLDivergence": "kullback_leibler_divergence", "LogCoshError": "logcosh"}


def names_a_class(metric: str) -> bool:
    return metric[:1].isupper() and metric in catalog.METRICS and metric not in catalog.LOSS_ALIASES


def name_of_object(class_name: str, origin: Origin) -> str:
    """Of a metric that `compile` got by the name of its class."""
    if origin.has(changes.LOGS_KEEP_CLASS_NAMES):
        return class_name
    return _OBJECT_NAMES.get(class_name) or re.sub(r"(?<!^)(?=[A-Z])", "_", class_name).lower()


def _function_name(alias: str, origin: Origin) -> str:
    """TensorFlow 2 renamed some of the functions."""
    if alias == "cosine_similarity" and origin.has(changes.TENSORFLOW_2):
        return alias
    name = _FUNCTION_NAMES.get(alias, alias)
    is_renamed = name in _RENAMED and origin.has(changes.ADDED_OBJECTS[catalog.LOSS_ALIASES[name]])
    return catalog.LOSS_ALIASES[name] if is_renamed else name


class LogNames:
    """Names the metrics of one output: first the plain ones, then the weighted. The output's own name is left out."""

    def __init__(self, origin: Origin) -> None:
        self._origin = origin
        self._taken: set[str] = set()

    def add(self, name: str, *, is_alias: bool, weighted: bool) -> str:
        """`is_alias` says that `name` stands for a built-in function, and is not that of an object or the user's."""
        if is_alias and names_a_class(name):
            name, is_alias = name_of_object(name, self._origin), False
        if self._origin.has(changes.LOGS_NAME_FUNCTIONS):
            name = _function_name(name, self._origin) if is_alias else name
            if weighted and not name.startswith(_WEIGHTED):  # An object was saved with it.
                name = _WEIGHTED + name
        elif weighted and name in self._taken and self._origin.has(changes.LOGS_MARK_WEIGHTED_REPEATS):
            name = _WEIGHTED + name
        unique, repeats = name, 0
        while unique in self._taken:
            repeats += 1
            unique = f"{name}_{repeats}"
        self._taken.add(unique)
        return unique
