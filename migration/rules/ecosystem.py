"""Rules for the layers, losses, metrics and schedules of TensorFlow Addons and `keras.applications`."""

from legacy_opt.files.config import feature_columns
from legacy_opt.files.config.catalog import ADDONS_LOSS_FUNCTIONS
from legacy_opt.files.config.layer_shapes import Settings
from legacy_opt.files.supplied import short_name
from legacy_opt.files.training.objectives import Objective
from migration.rules.draft import Draft, NotConvertibleError, Rule
from migration.rules.recipe import COMPAT, Function, Recipe

ADDONS, APPLICATIONS = "modern_opt.addons", "modern_opt.applications"
ACTIVATIONS: dict[str, str | Function] = {
    "Addons>gelu": Function(ADDONS, "approximate_gelu"),
    "Addons>hardshrink": "hard_shrink",
    "Addons>lisht": Function(ADDONS, "lisht"),
    "Addons>mish": "mish",
    "Addons>snake": Function(ADDONS, "snake"),
    "Addons>softshrink": "soft_shrink",
    "Addons>tanhshrink": "tanh_shrink",
}
_AGGREGATIONS = {"raw_values": None, "variance_weighted": "variance_weighted_average"}


def loss(old: Objective) -> Recipe:
    config = {key: value for key, value in old.settings.items() if (key, value) != ("reduction", "auto")}
    return Recipe(ADDONS, short_name(ADDONS_LOSS_FUNCTIONS.get(old.name, old.name)), config)


def metric(name: str, config: Settings) -> Recipe:
    if name == "Addons>CohenKappa":
        return Recipe(ADDONS, "CohenKappa", config)
    kept = {key: value for key, value in config.items() if key not in ("num_classes", "multioutput", "y_shape")}
    if name != "Addons>RSquare":
        return Recipe("keras.metrics", short_name(name), kept)
    kind = config.get("multioutput", "uniform_average")
    return Recipe("keras.metrics", "R2Score", kept | {"class_aggregation": _AGGREGATIONS.get(kind, kind)})


def schedule(name: str, config: Settings) -> Recipe:
    halving = {"gamma": 0.5, "height": 2.0} if name.startswith("Addons>Triangular2") else {}
    mode = {"scale_mode": "iterations"} if name.startswith("Addons>Exponential") else {}
    return Recipe(ADDONS, "CyclicalLearningRate", mode | config | halving)


def _gelu(draft: Draft) -> bool:
    is_approximate = draft.config.pop("approximate", True)
    return draft.become(
        "keras.layers", "Activation", activation=ACTIVATIONS["Addons>gelu"] if is_approximate else "gelu"
    )


def _weight_normalization(draft: Draft) -> bool:
    if draft.config["layer"].name not in ("Dense", "Conv1D", "Conv2D", "Conv3D"):
        raise NotConvertibleError("normalizes another layer than a Dense or a plain convolution")
    if draft.config["layer"].config.get("activity_regularizer"):
        raise NotConvertibleError("normalizes a layer with an activity regularizer")
    draft.drop("data_init")
    return draft.become(ADDONS, "WeightNormalization")


def _drop_path(draft: Draft) -> bool:
    """Dropout with one draw for each sample."""
    return draft.become(APPLICATIONS, "DropPath", rate=draft.config.pop("drop_path_rate"))


def _dense_features(draft: Draft) -> bool:
    try:
        columns = feature_columns.columns_of(draft.config)
    except feature_columns.UnknownColumnError:
        return False  # The blockers have it.
    draft.drop("feature_columns", "partitioner", "_is_feature_layer")
    return draft.become(COMPAT, "DenseFeatures", columns=columns)


_REASON = "a layer of Addons or of `keras.applications` has its counterpart in Keras 3"
RULES = (
    Rule("ecosystem-layer", ["Addons>GELU"], _gelu, _REASON),
    Rule(
        "ecosystem-layer",
        ["Addons>EarlyGroupNormalization", "Addons>Maxout", "Addons>StochasticDepth"],
        lambda d: d.become(ADDONS, short_name(d.kind)),
        _REASON,
    ),
    Rule(
        "ecosystem-layer",
        ["Addons>SpectralNormalization"],
        lambda d: d.become("keras.layers", "SpectralNormalization"),
        _REASON,
    ),
    Rule("ecosystem-layer", ["Addons>WeightNormalization"], _weight_normalization, _REASON),
    Rule("ecosystem-layer", ["LayerScale"], lambda draft: draft.become(APPLICATIONS, "LayerScale"), _REASON),
    Rule("ecosystem-layer", ["StochasticDepth"], _drop_path, _REASON),
    Rule("ecosystem-layer", ["CustomScaleLayer"], lambda draft: draft.become(APPLICATIONS, "ScaledResidual"), _REASON),
    Rule("dropped-layer", ["DenseFeatures"], _dense_features, "Keras 3 has no such layer"),
)
