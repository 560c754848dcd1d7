"""Objects whose old code was traced once, and is held as data. They need neither that code nor TensorFlow."""

from modern_opt.translated.functions import (
    TranslatedActivation,
    TranslatedConstraint,
    TranslatedRegularizer,
    TranslatedSchedule,
)
from modern_opt.translated.layer import TranslatedLayer
from modern_opt.translated.objectives import TranslatedLoss, TranslatedMetric
from modern_opt.translated.optimizer import TranslatedOptimizer

__all__ = [
    "TranslatedActivation",
    "TranslatedConstraint",
    "TranslatedLayer",
    "TranslatedLoss",
    "TranslatedMetric",
    "TranslatedOptimizer",
    "TranslatedRegularizer",
    "TranslatedSchedule",
]
