"""The activations, initializers, losses and the like of Keras 2 and of Addons. Any other needs the user's code."""

import re
from enum import StrEnum


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


ACTIVATIONS = _names(
    "elu exponential gelu hard_sigmoid leaky_relu linear log_softmax mish relu relu6 selu sigmoid silu softmax "
    "log_softmax_v2 softmax_v2 softplus softsign swish tanh"
)
INITIALIZERS = _names(
    "Constant GlorotNormal GlorotUniform HeNormal HeUniform Identity LecunNormal LecunUniform Ones Orthogonal "
    "RandomNormal RandomUniform TruncatedNormal VarianceScaling Zeros"
)
REGULARIZERS = _names("L1 L2 L1L2 OrthogonalRegularizer")
CONSTRAINTS = _names("MaxNorm MinMaxNorm NonNeg RadialConstraint UnitNorm")
SCHEDULES = _names(
    "CosineDecay CosineDecayRestarts ExponentialDecay InverseTimeDecay PiecewiseConstantDecay PolynomialDecay"
)


def _of_addons(text: str) -> frozenset[str]:
    return frozenset(f"Addons>{name}" for name in text.split())


ADDONS_ACTIVATIONS = _of_addons("gelu hardshrink lisht mish snake softshrink tanhshrink")
ADDONS_SCHEDULES = _of_addons(
    "TriangularCyclicalLearningRate Triangular2CyclicalLearningRate ExponentialCyclicalLearningRate"
)
WARM_UP = "WarmUp"
"""BERT's schedule, which holds another."""
KNOWN_SCHEDULES = SCHEDULES | ADDONS_SCHEDULES | {WARM_UP}
ADDONS_METRICS = _of_addons("CohenKappa F1Score FBetaScore RSquare")
ADDONS_LOSS_FUNCTIONS = {
    "Addons>sigmoid_focal_crossentropy": "Addons>SigmoidFocalCrossEntropy",
    "Addons>contrastive_loss": "Addons>ContrastiveLoss",
    "Addons>pinball_loss": "Addons>PinballLoss",
    "Addons>giou_loss": "Addons>GIoULoss",
    "Addons>triplet_hard_loss": "Addons>TripletHardLoss",
    "Addons>triplet_semihard_loss": "Addons>TripletSemiHardLoss",
}
ADDONS_LOSSES = frozenset({*ADDONS_LOSS_FUNCTIONS, *ADDONS_LOSS_FUNCTIONS.values()})

LOSS_ALIASES = {
    "mse": "mean_squared_error", "MSE": "mean_squared_error", "mae": "mean_absolute_error",
    "MAE": "mean_absolute_error", "mape": "mean_absolute_percentage_error",
    "MAPE": "mean_absolute_percentage_error", "msle": "mean_squared_logarithmic_error",
    "MSLE": "mean_squared_logarithmic_error", "kld": "kl_divergence", "KLD": "kl_divergence",
    "kullback_leibler_divergence": "kl_divergence", "logcosh": "log_cosh", "huber_loss": "huber",
    "bce": "binary_crossentropy", "BCE": "binary_crossentropy", "cosine": "cosine_proximity",
}  # fmt: skip
LOSS_FUNCTIONS = {
    "binary_crossentropy": "BinaryCrossentropy", "binary_focal_crossentropy": "BinaryFocalCrossentropy",
    "categorical_crossentropy": "CategoricalCrossentropy", "categorical_hinge": "CategoricalHinge",
    "categorical_focal_crossentropy": "CategoricalFocalCrossentropy", "cosine_proximity": "CosineSimilarity",
    "cosine_similarity": "CosineSimilarity", "hinge": "Hinge", "huber": "Huber", "kl_divergence": "KLDivergence",
    "log_cosh": "LogCosh", "mean_absolute_error": "MeanAbsoluteError", "mean_squared_error": "MeanSquaredError",
    "mean_absolute_percentage_error": "MeanAbsolutePercentageError", "poisson": "Poisson",
    "mean_squared_logarithmic_error": "MeanSquaredLogarithmicError", "squared_hinge": "SquaredHinge",
    "sparse_categorical_crossentropy": "SparseCategoricalCrossentropy",
}  # fmt: skip
"""Each loss function, and the class that computes the same."""
METRICS = frozenset({*LOSS_FUNCTIONS, *LOSS_ALIASES}) | _names("""
    acc accuracy ce crossentropy binary_accuracy categorical_accuracy sparse_categorical_accuracy
    top_k_categorical_accuracy sparse_top_k_categorical_accuracy AUC Accuracy BinaryAccuracy BinaryCrossentropy
    BinaryIoU CategoricalAccuracy CategoricalCrossentropy CategoricalHinge CosineSimilarity F1Score FBetaScore
    FalseNegatives FalsePositives Hinge IoU KLDivergence LogCoshError Mean MeanAbsoluteError
    MeanAbsolutePercentageError MeanIoU MeanMetricWrapper MeanSquaredError MeanSquaredLogarithmicError OneHotIoU
    OneHotMeanIoU Poisson Precision PrecisionAtRecall R2Score Recall RecallAtPrecision RootMeanSquaredError
    SensitivityAtSpecificity SparseCategoricalAccuracy SparseCategoricalCrossentropy SparseTopKCategoricalAccuracy
    SpecificityAtSensitivity SquaredHinge Sum TopKCategoricalAccuracy TrueNegatives TruePositives
""")  # fmt: skip
LOSSES = frozenset({*LOSS_FUNCTIONS, *LOSS_FUNCTIONS.values(), *LOSS_ALIASES})


TEXT_STEPS = {
    "standardize": ("lower_and_strip_punctuation", "lower", "strip_punctuation"),
    "split": ("whitespace", "character"),
}
"""TextVectorization's own values for the settings that may also be functions."""
ACTIVATION_LAYERS = _names("ReLU LeakyReLU ELU Softmax ThresholdedReLU")
"""The layers that can serve as an activation: they have no weights, and name nothing else."""


class Part(StrEnum):
    """A kind of object that a layer's setting names."""

    ACTIVATION = "activation"
    INITIALIZER = "initializer"
    REGULARIZER = "regularizer"
    CONSTRAINT = "constraint"


PARTS = {
    Part.ACTIVATION: ACTIVATIONS | ADDONS_ACTIVATIONS,
    Part.INITIALIZER: INITIALIZERS,
    Part.REGULARIZER: REGULARIZERS,
    Part.CONSTRAINT: CONSTRAINTS,
}
_PARTS_BY_SUFFIX = {part.value: part for part in Part}


def object_name(value: object) -> str:
    """The name in `"relu"` or in `{"class_name": "L2", ...}`."""
    return str(value.get("class_name") if isinstance(value, dict) else value)


def part_of(key: str) -> Part | None:
    """The kind of object that the setting `key` holds, if it holds one."""
    return _PARTS_BY_SUFFIX.get(key.rpartition("_")[2])


def class_spelling(name: str) -> str:
    """`he_normal` as `HeNormal`."""
    return re.sub(r"(?:^|_)(.)", lambda match: match[1].upper(), name)


def schedules_in(rate: object) -> list[str]:
    """The name of the schedule that `rate` is, if it is one, and that of the schedule after a warm-up."""
    if not isinstance(rate, dict):
        return []
    name, config = object_name(rate), rate.get("config")
    is_followed = name == WARM_UP and isinstance(config, dict)
    return [name, *schedules_in(rate["config"].get("decay_schedule_fn") if is_followed else None)]
