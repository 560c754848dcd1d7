"""A metric that `compile` got as "AUC" or "Recall" was numbered across the whole model, as layers are."""

import re
from collections.abc import Sequence

from legacy_opt.files import changes
from legacy_opt.files.origin import Origin
from legacy_opt.files.supplied import Supplied
from legacy_opt.files.training.logs import name_of_object
from legacy_opt.files.training.objectives import Objective, Objectives

_NUMBERED = ("AUC", "Precision", "Recall", "TruePositives", "TrueNegatives", "FalsePositives", "FalseNegatives")
"""The other classes have a fixed name."""


def number(objectives: Objectives, origin: Origin, supplied: Supplied) -> None:
    """The file has only the string. The numbers are those of a script that compiles once."""
    if origin.has(changes.LOGS_KEEP_CLASS_NAMES):
        return
    # That loop made each twice, after the script's own objects. The later one made them in a graph of their own.
    is_first_loop = origin.has(changes.LOGS_NAME_FUNCTIONS)
    for kind in (kind for kind in _NUMBERED if not supplied.has(kind)):
        name = name_of_object(kind, origin)
        count = _first_free(name, objectives.all_metrics) if is_first_loop else 0
        for metrics in (*objectives.metrics, *objectives.weighted_metrics):
            for index in [index for index, metric in enumerate(metrics) if metric.to_config() == kind]:
                if count:
                    metrics[index] = Objective(kind, {"name": f"{name}_{count}"})
                count += 2 if is_first_loop else 1


def _first_free(name: str, metrics: Sequence[Objective]) -> int:
    matches = (re.fullmatch(rf"(?:weighted_)?{name}(?:_(\d+))?", str(each.settings.get("name"))) for each in metrics)
    return max((int(match[1] or 0) + 1 for match in matches if match), default=0)
