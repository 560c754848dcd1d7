"""Old Keras optimizers, checkpoints and source files, running on today's TensorFlow.

Names are imported on first use, because `legacy_opt.files` must work without TensorFlow.
"""

import importlib
from typing import TYPE_CHECKING, Any

from legacy_opt.errors import IncompleteWarning, MigrationError

if TYPE_CHECKING:
    from legacy_opt._exports import *  # noqa: F403

__all__ = [
    "LAMB", "SGD", "SGDW", "AdaBelief", "AdaBound", "Adadelta", "Adagrad", "Adam", "AdamW", "Adamax",
    "ClippedOptimizer", "IncompleteWarning", "LARSOptimizer", "LearningRateMultiplier", "Lookahead",
    "MigrationError", "MovingAverage", "Nadam", "NormalizedOptimizer", "Optimizer", "OptimizerWrapper",
    "RMSprop", "RectifiedAdam", "addons", "average_l1_l2_norm", "average_l1_norm", "average_l2_norm",
    "enter_era", "graph_mode", "import_file", "import_module", "l1_l2_norm", "l1_norm", "l2_norm", "load_model",
    "max_norm", "min_max_norm", "std_norm",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'legacy_opt' has no attribute {name!r}")
    if name == "enter_era":  # It must come before TensorFlow.
        return importlib.import_module("legacy_opt.old_code.interpreter").enter_era
    importlib.import_module("legacy_opt.environment").require_matching_tf_keras()
    if name == "addons":
        return importlib.import_module("legacy_opt.addons")
    return getattr(importlib.import_module("legacy_opt._exports"), name)


def __dir__() -> list[str]:
    return list(__all__)
