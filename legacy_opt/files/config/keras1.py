"""Keras 1 configs, in the words of Keras 2."""

from typing import Any

from legacy_opt.errors import MigrationError
from legacy_opt.files.config import catalog
from legacy_opt.files.config.tree import Config, all_layers, input_shape_of, name_of

_CLASSES = {
    "Convolution1D": "Conv1D", "Convolution2D": "Conv2D", "Convolution3D": "Conv3D",
    "AtrousConvolution1D": "Conv1D", "AtrousConvolution2D": "Conv2D", "Deconvolution2D": "Conv2DTranspose",
    "SeparableConvolution2D": "SeparableConv2D", "TimeDistributedDense": "Dense",
}  # fmt: skip
_KEYS = {
    "init": "kernel_initializer", "inner_init": "recurrent_initializer", "inner_activation": "recurrent_activation",
    "bias": "use_bias", "output_dim": "units", "nb_filter": "filters", "filter_length": "kernel_size",
    "border_mode": "padding", "subsample": "strides", "subsample_length": "strides", "stride": "strides",
    "atrous_rate": "dilation_rate", "pool_length": "pool_size", "length": "size", "p": "rate", "sigma": "stddev",
    "dropout_W": "dropout", "dropout_U": "recurrent_dropout", "dim_ordering": "data_format", "input_dtype": "dtype",
    **{f"{old}_{kind}": f"{new}_{kind}" for old, new in (("W", "kernel"), ("U", "recurrent"), ("b", "bias"))
       for kind in ("regularizer", "constraint")},
}  # fmt: skip
_OWN_KEYS: dict[str, dict[str, str]] = {
    "Embedding": {
        "init": "embeddings_initializer", "output_dim": "output_dim", "input_dim": "input_dim",
        "W_regularizer": "embeddings_regularizer", "W_constraint": "embeddings_constraint",
    },
    "PReLU": {"init": "alpha_initializer"},
    "SeparableConv2D": {"init": "depthwise_initializer"},
}  # fmt: skip
_WITHOUT_EFFECT = ("input_dim", "input_length", "consume_less", "forget_bias_init", "custom_name", "cache_enabled")
_KERNEL_AXES = (("nb_row", "nb_col"), ("kernel_dim1", "kernel_dim2", "kernel_dim3"))
_FORMATS = {"th": "channels_first", "tf": "channels_last", "default": "channels_last"}
_MARKS = {"nb_filter", "border_mode", "dim_ordering", "inner_init", "input_dtype", "dropout_W"}


def looks_like_keras1(model: Config) -> bool:
    """For files that store no version."""
    configs = [layer["config"] for layer in all_layers(model)]
    return any(_MARKS & config.keys() or {"init", "output_dim"} <= config.keys() for config in configs)


def upgrade(model: Config) -> None:
    """Rewrite `model` in place."""
    if (
        model["class_name"] == "Sequential"
        and "layers" in model["config"]["layers"][0]["config"]
        and (model["config"]["layers"][0]["class_name"] == "Merge")
    ):
        _unfold_merge(model)
    for layer in all_layers(model):
        layer["class_name"] = _CLASSES.get(layer["class_name"], layer["class_name"])
        if layer["class_name"] in catalog.LAYERS - {"Functional", "Sequential", "Lambda"}:
            layer["config"] = _upgrade_layer(layer)


def _upgrade_layer(layer: Config) -> Config:
    kind, old = layer["class_name"], {key: _upgrade_part(key, value) for key, value in layer["config"].items()}
    if kind in ("Highway", "MaxoutDense"):
        return {("dtype" if key == "input_dtype" else key): value for key, value in old.items()}
    for axes in _KERNEL_AXES:
        if axes[0] in old:
            old["kernel_size"] = [old.pop(axis) for axis in axes]
    if kind == "BatchNormalization" and old.pop("mode", 0) != 0:
        raise _no_equal(layer, "normalizes by sample or by batch even when it predicts (mode 1 or 2)")
    if kind == "Conv2DTranspose":
        raise _no_equal(layer, "is a Deconvolution2D with a fixed output shape")
    if old.get("border_mode") == "full":
        raise _no_equal(layer, "pads with border_mode='full'")
    if kind == "Embedding" and old.pop("dropout", 0):
        old["dropped_word_dropout"] = True
    keys = _KEYS | _OWN_KEYS.get(kind, {})
    new = {keys.get(key, key): value for key, value in old.items() if key in keys or key not in _WITHOUT_EFFECT}
    if "data_format" in new:
        new["data_format"] = _FORMATS[new["data_format"]]
    if kind == "ZeroPadding2D" and isinstance(new["padding"], list) and len(new["padding"]) == 4:
        new["padding"] = [new["padding"][:2], new["padding"][2:]]
    return new


def _upgrade_part(key: str, value: Any) -> Any:
    """Regularizers and constraints were flat dictionaries with a `name`."""
    if not (isinstance(value, dict) and catalog.part_kind(key) and "name" in value):
        return value
    arguments = {{"m": "max_value"}.get(k, k): v for k, v in value.items() if k != "name"}
    is_l1l2 = value["name"] in ("WeightRegularizer", "ActivityRegularizer", "L1L2Regularizer")
    return {"class_name": "L1L2" if is_l1l2 else value["name"], "config": arguments}


def _no_equal(layer: Config, what: str) -> MigrationError:
    return MigrationError(
        f"The Keras 1 layer {name_of(layer)!r} {what}, which no later Keras can do.",
        "Rebuild that layer in Keras 3, and copy the weights with h5py.",
    )


def _unfold_merge(model: Config) -> None:
    """A Sequential model that starts by merging others is a functional model."""
    layers: list[Config] = []
    inputs: list[list[Any]] = []

    def add(layer: Config, sources: list[str]) -> str:
        name = name_of(layer)
        layers.append(
            {**layer, "name": name, "inbound_nodes": [[[source, 0, 0] for source in sources]] * bool(sources)}
        )
        return name

    def chain(members: list[Config]) -> str:
        first = members[0]
        if first["class_name"] == "Merge":
            branches = [branch["config"] for branch in first["config"].pop("layers")]
            sources = [chain(branch if isinstance(branch, list) else branch["layers"]) for branch in branches]
        else:
            config = {"name": f"{name_of(first)}_input", "batch_input_shape": input_shape_of(first)}
            config["input_dtype"] = first["config"].get("input_dtype", "float32")
            sources = [add({"class_name": "InputLayer", "config": config}, [])]
            inputs.append([sources[0], 0, 0])
        for layer in members:
            sources = [add(layer, sources)]
        return sources[0]

    outputs = [[chain(model["config"]["layers"]), 0, 0]]
    model["class_name"] = "Functional"
    model["config"] = {"name": name_of(model), "layers": layers, "input_layers": inputs, "output_layers": outputs}
