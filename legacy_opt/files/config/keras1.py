"""Keras 1 configs, in the words of Keras 2."""

import re
from collections.abc import Iterator

from legacy_opt.errors import MigrationError
from legacy_opt.files import changes
from legacy_opt.files.config import catalog, graph, tree
from legacy_opt.files.config.layer_shapes import Settings
from legacy_opt.files.config.layers import RECORDS
from legacy_opt.files.config.tree import Layer, Model
from legacy_opt.files.findings import Findings, Problem
from legacy_opt.files.origin import Origin

CLASSES = {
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
_PADDED_SIDES = {
    "ZeroPadding1D": ("left_pad", "right_pad"),
    "ZeroPadding2D": ("top_pad", "bottom_pad", "left_pad", "right_pad"),
}
_SAVED_NO_ORDERING = re.compile(r"(ZeroPadding|Cropping|UpSampling)[23]D")
_ADD_THE_ORDERING = (
    'Save the architecture as JSON, add "dim_ordering" to each such layer as your code had it, '
    "then convert that with this file as --weights."
)
_MARKS = {"nb_filter", "border_mode", "dim_ordering", "inner_init", "input_dtype", "dropout_W"}


def looks_like_keras1(model: Model) -> bool:
    """Whether the settings give Keras 1 away, for files that store no version."""
    keys = [layer.settings.keys() for layer in model.walk()]
    return any(_MARKS & found or {"init", "output_dim"} <= found for found in keys)


def upgrade(model: Model, origin: Origin, findings: Findings) -> None:
    """Rewrite `model` in place."""
    findings.applied("keras1-config", "Keras 1 class and argument names became those of Keras 2")
    if model.is_sequential and _starts_with_merge(model):
        _unfold_merge(model)
    for part in model.models():
        _restore_inputs(part)
    _infer_dim_ordering(model, findings)
    for layer in model.walk():
        if layer.class_name in ("LSTM", "GRU") and origin.has(changes.RECURRENT_KERNEL_TAKES_W_PENALTY):
            _share_penalty(layer.settings)
        layer.class_name = CLASSES.get(layer.class_name, layer.class_name)
        if layer.class_name in RECORDS and layer.class_name != "Lambda":
            layer.settings = _upgrade_settings(layer, findings)


def _restore_inputs(model: Model) -> None:
    """A layer that returned the model's very input, as `Dropout(0)` did, was saved as that input."""
    sources: dict[str, object] = {}
    for layer in model.layers:
        match layer.inbound_nodes:
            case [[[str(name), *_]], *_]:
                sources[layer.name] = name
    for reference in model.input_layers if isinstance(model.input_layers, list) else ():
        while isinstance(reference, list) and reference and str(reference[0]) in sources:
            reference[:] = [sources.pop(str(reference[0])), 0, 0]


def _share_penalty(settings: Settings) -> None:
    if settings.get("consume_less") != "gpu":
        settings["U_regularizer"] = settings.get("W_regularizer")


def _infer_dim_ordering(model: Model, findings: Findings) -> None:
    """Padding, cropping and upsampling took theirs from keras.json, as the layers that did save one mostly had."""
    lacking = [layer for layer in model.walk() if _SAVED_NO_ORDERING.fullmatch(layer.class_name)]
    lacking = [layer for layer in lacking if "dim_ordering" not in layer.settings]
    seen = {str(layer.settings["dim_ordering"]) for layer in model.walk() if "dim_ordering" in layer.settings}
    ordering, open_ones = "tf", lacking
    if lacking and len(seen) == 1:
        (ordering,) = seen
        for layer in lacking:
            layer.settings["dim_ordering"] = ordering
        # Upsampling gives as many values either way, so no weight after it shows a mistake.
        open_ones = [layer for layer in _flattened(model) if layer in lacking and "UpSampling" in layer.class_name]
    if open_ones:
        findings.gap(
            Problem(
                f"Keras 1 did not save the dim_ordering of layer {open_ones[0].name!r}, and the other layers do not "
                f"tell it. It is taken to be {ordering!r}, where 'tf' has the channels last.",
                _ADD_THE_ORDERING,
            )
        )


def ordering_as_a_cause(model: Model) -> Problem | None:
    """What to say if a stored weight turns out to have another shape than the model gives it."""
    for layer in model.walk():
        if _SAVED_NO_ORDERING.fullmatch(layer.class_name):
            cause = f"Keras 1 did not save the dim_ordering of layer {layer.name!r}, which may be why."
            return Problem(cause, _ADD_THE_ORDERING)
    return None


def _flattened(model: Model) -> Iterator[Layer]:
    """The layers whose output goes straight into a Flatten or a Reshape."""
    for part in model.models():
        graph.renumber(part)
        network = graph.graph_of(part)
        for call in network.calls:
            if call.layer.class_name in ("Flatten", "Reshape"):
                yield from _last_layers(network.layers.get(call.refs[0].layer))


def _last_layers(layer: Layer | None) -> Iterator[Layer]:
    if isinstance(layer, Model):
        network = graph.graph_of(layer)
        for ref in graph.refs_in(network.outputs):
            yield from _last_layers(network.layers.get(ref.layer))
    elif layer:
        yield layer


def _upgrade_settings(layer: Layer, findings: Findings) -> Settings:
    kind, old = layer.class_name, {key: _upgrade_part(key, value) for key, value in layer.settings.items()}
    if kind in ("Highway", "MaxoutDense"):  # They kept their arguments in Keras 2.
        return {("dtype" if key == "input_dtype" else key): value for key, value in old.items()}
    for axes in _KERNEL_AXES:
        if axes[0] in old:
            old["kernel_size"] = [old.pop(axis, None) for axis in axes]
    if kind == "BatchNormalization" and old.pop("mode", 0) != 0:
        raise _no_equal(layer, "normalizes by sample or by batch even when it predicts (mode 1 or 2)")
    if kind == "Conv2DTranspose":
        raise _no_equal(layer, "is a Deconvolution2D with a fixed output shape")
    if kind == "ConvLSTM2D" and old.get("dim_ordering") == "th":
        raise _no_equal(layer, "keeps each gate's kernel with the filters first")
    if kind == "ConvLSTM2D":
        findings.note(
            f"Keras 1 did not save the stride, penalties or dropout of {layer.name!r}. It is taken to have none."
        )
    if old.get("border_mode") == "full":
        raise _no_equal(layer, "pads with border_mode='full'")
    if kind == "Embedding" and old.pop("dropout", 0):
        findings.gap(
            Problem(
                f"Embedding {layer.name!r} dropped whole words in training, which no later Keras does.",
                training_only=True,
            )
        )
    keys = _KEYS | _OWN_KEYS.get(kind, {})
    new: Settings = {
        keys.get(key, key): value for key, value in old.items() if key in keys or key not in _WITHOUT_EFFECT
    }
    if "data_format" in new:
        if str(new["data_format"]) not in _FORMATS:
            raise tree.malformed(f"gives {layer.name!r} the dim_ordering {new['data_format']!r}")
        new["data_format"] = _FORMATS[new["data_format"]]
    if kind == "LocallyConnected1D":
        new |= {key: [new[key]] for key in ("kernel_size", "strides") if isinstance(new.get(key), int)}
    if kind in _PADDED_SIDES and isinstance(new.get("padding"), dict):
        new["padding"] = [new["padding"].get(side, 0) for side in _PADDED_SIDES[kind]]
    if kind == "ZeroPadding2D" and isinstance(new.get("padding"), list) and len(new["padding"]) == 4:
        new["padding"] = [new["padding"][:2], new["padding"][2:]]
    return new


def _upgrade_part(key: str, value: object) -> object:
    """Regularizers and constraints were flat dictionaries with a `name`."""
    if not (isinstance(value, dict) and catalog.part_of(key) and "name" in value):
        return value
    arguments = {"max_value" if name == "m" else name: item for name, item in value.items() if name != "name"}
    is_l1l2 = value["name"] in ("WeightRegularizer", "ActivityRegularizer", "L1L2Regularizer")
    return {"class_name": "L1L2" if is_l1l2 else value["name"], "config": arguments}


def _no_equal(layer: Layer, what: str) -> MigrationError:
    return MigrationError(
        f"The Keras 1 layer {layer.name!r} {what}, which no later Keras can do.",
        "Rebuild that layer in Keras 3, and copy the weights with h5py.",
    )


def _starts_with_merge(model: Model) -> bool:
    first = next(iter(model.layers), None)
    return first is not None and first.class_name == "Merge" and isinstance(first.settings.get("layers"), list)


def _unfold_merge(model: Model) -> None:
    """A Sequential model that starts by merging others is a functional model."""
    layers: list[Layer] = []
    inputs: list[list[str | int]] = []

    def add(layer: Layer, sources: list[str]) -> str:
        layer.inbound_nodes = [[[source, 0, 0] for source in sources]] if sources else []
        layers.append(layer)
        return layer.name

    def chain(branch: Layer) -> str:
        if not (isinstance(branch, Model) and branch.is_sequential and branch.layers):
            raise tree.malformed("merges something other than Sequential models")
        first = branch.layers[0]
        if _starts_with_merge(branch):
            sources = [chain(tree.parse(inner)) for inner in first.settings.pop("layers")]
        else:
            settings = {"name": f"{first.name}_input", "batch_input_shape": first.input_shape and [*first.input_shape]}
            settings["input_dtype"] = first.settings.get("input_dtype", "float32")
            sources = [add(Layer("InputLayer", settings), [])]
            inputs.append([sources[0], 0, 0])
        for layer in branch.layers:
            sources = [add(layer, sources)]
        return sources[0]

    model.output_layers = [[chain(model), 0, 0]]
    model.settings = {"name": model.name}
    model.class_name, model.layers, model.input_layers = "Functional", layers, inputs
