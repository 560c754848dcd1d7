"""The names that Keras 2 itself defined. Any other name in a file needs the user's code."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from legacy_opt.files.config.tree import SUBCLASS, Config, all_layers, name_of


def _names(text: str) -> frozenset[str]:
    """Whitespace-separated names; `#` stands for each of 1, 2 and 3."""
    return frozenset(name.replace("#", rank) for name in text.split() for rank in "123")


OP_LAYERS = _names("TFOpLambda SlicingOpLambda TensorFlowOpLayer InstanceProperty InstanceMethod")
MERGES = _names("Add Average Concatenate Maximum Minimum Multiply Subtract")
RECURRENT = _names("SimpleRNN GRU LSTM CuDNNLSTM ConvLSTM#D")
LOOKUPS = _names("StringLookup IntegerLookup TextVectorization")
AUGMENTATIONS = _names(
    "RandomBrightness RandomContrast RandomCrop RandomFlip RandomHeight RandomRotation RandomTranslation "
    "RandomWidth RandomZoom"
)
ADDONS_LAYERS = _names("Addons>GroupNormalization Addons>InstanceNormalization Addons>FilterResponseNormalization")
LAYERS = OP_LAYERS | MERGES | RECURRENT | LOOKUPS | AUGMENTATIONS | ADDONS_LAYERS | _names("""
    Activation ActivityRegularization AddLoss AddMetric AdditiveAttention AlphaDropout Attention AveragePooling#D
    BatchNormalization Bidirectional CategoryEncoding CenterCrop Conv#D Conv#DTranspose Cropping#D Dense
    DenseFeatures DepthwiseConv1D DepthwiseConv2D Discretization Dot Dropout ELU EinsumDense Embedding Flatten
    Functional GRUCell GaussianDropout GaussianNoise GlobalAveragePooling#D GlobalMaxPooling#D GroupNormalization
    HashedCrossing Hashing Highway Identity InputLayer LSTMCell Lambda Layer LayerNormalization LeakyReLU
    LocallyConnected1D LocallyConnected2D Masking MaxPooling#D MaxoutDense MultiHeadAttention Normalization PReLU
    Permute RNN RandomFourierFeatures ReLU RepeatVector Rescaling Reshape Resizing SeparableConv1D SeparableConv2D
    Sequential SimpleRNNCell Softmax SpatialDropout#D SpectralNormalization StackedRNNCells ThresholdedReLU
    TimeDistributed UnitNormalization UpSampling#D ZeroPadding#D
""")  # fmt: skip
ACTIVATIONS = _names(
    "elu exponential gelu hard_sigmoid leaky_relu linear log_softmax mish relu relu6 selu sigmoid silu softmax "
    "softmax_v2 softplus softsign swish tanh"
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

_PARTS = {
    "activation": ACTIVATIONS,
    "initializer": INITIALIZERS,
    "regularizer": REGULARIZERS,
    "constraint": CONSTRAINTS,
}
_TEXT_STEPS = {
    "standardize": ("lower_and_strip_punctuation", "lower", "strip_punctuation"),
    "split": ("whitespace", "character"),
}


class Foreign(NamedTuple):
    """A name that Keras did not define, and the layer and config key that use it."""

    kind: str
    name: str
    layer: Config
    key: str | None = None


def object_name(value: Any) -> str:
    """The name in `"relu"` or in `{"class_name": "L2", ...}`."""
    return str(value.get("class_name") if isinstance(value, dict) else value)


def part_kind(key: str) -> str | None:
    """`activation`, `initializer`, `regularizer` or `constraint`, if that is what a config key holds."""
    kind = key.rpartition("_")[2]
    return kind if kind in _PARTS else None


def class_spelling(name: str) -> str:
    """`he_normal` as `HeNormal`."""
    return re.sub(r"(?:^|_)(.)", lambda match: match[1].upper(), name)


def foreign_names(model: Config) -> Iterator[Foreign]:
    """Every name in the architecture that only the user's code can supply."""
    for layer in all_layers(model):
        if layer["class_name"] not in LAYERS:
            yield Foreign("model" if layer.get(SUBCLASS) else "layer", layer["class_name"], layer)
            continue
        for key, value in layer["config"].items():
            kind, name = part_kind(key), object_name(value)
            if kind == "activation" and isinstance(value, dict):
                known = name in LAYERS and is_plain_activation(value)
            elif kind:
                known = name in _PARTS[kind]
            else:
                known = layer["class_name"] != "TextVectorization" or name in _TEXT_STEPS.get(key, (name,))
            if value is not None and not known:
                yield Foreign(kind or "function", name, layer, key)


def is_plain_activation(layer: Config) -> bool:
    """Whether a layer that serves as an activation has no weights and names nothing else."""
    return layer["class_name"] in ("ReLU", "LeakyReLU", "ELU", "Softmax", "ThresholdedReLU")


def describe(foreigners: Iterable[Foreign]) -> Iterator[str]:
    """One sentence for each name, however many layers use it."""
    users = defaultdict(list)
    for foreign in foreigners:
        users[foreign.kind, foreign.name].append(name_of(foreign.layer))
    for (kind, name), layers in users.items():
        where = f"{layers[0]!r}" + f" and {len(layers) - 1} more" * (len(layers) > 1)
        if kind == "model":
            yield f"The model is of the subclass {name}, whose layers are wired in code."
        else:
            yield f"The {'layer class' if kind == 'layer' else kind} {name} is not one of Keras's own (in {where})."
