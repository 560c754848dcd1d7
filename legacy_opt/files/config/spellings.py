"""Older spellings within Keras 2, brought to those of its last release. No mathematics changes here."""

from legacy_opt.files.config import catalog
from legacy_opt.files.config.catalog import Part
from legacy_opt.files.config.layers import Family, names_in
from legacy_opt.files.config.tree import Layer, arguments_of
from legacy_opt.files.findings import Findings, Option, Problem
from legacy_opt.files.supplied import NOTHING, Supplied

LAID_OUT = "laid_out"
"""The stamp on a CuDNNLSTM that `legacy_opt` saved. Its kernels have the layout of a plain LSTM."""

CLASSES = {
    "BatchNormalizationV1": "BatchNormalization",
    "BatchNormalizationV2": "BatchNormalization",
    "SyncBatchNormalization": "BatchNormalization",
    "UnifiedLSTM": "LSTM",
    "UnifiedGRU": "GRU",
    "CuDNNGRU": "GRU",
    "Custom>CustomScaleLayer": "CustomScaleLayer",
    "FixedDropout": "Dropout",  # That of the efficientnet package, for a `noise_shape` with None in it.
}
_KEYS = {
    "IntegerLookup": {"max_values": "max_tokens", "mask_value": "mask_token", "oov_value": "oov_token"},
    "CategoryEncoding": {"max_tokens": "num_tokens"},
    "Discretization": {"bins": "bin_boundaries"},
    "InputLayer": {"input_dtype": "dtype"},
}
_WHOLE_NUMBERS = {"units", "filters", "output_dim", "n", "axis", "kernel_size", "pool_size", "strides", "dilation_rate"}
_OUTPUT_MODES = {"binary": "multi_hot", "tf-idf": "tf_idf"}
_SHORT_PARTS = {
    "Zero": "Zeros", "One": "Ones", "Uniform": "RandomUniform", "Normal": "RandomNormal",
    "Maxnorm": "MaxNorm", "Nonneg": "NonNeg", "Unitnorm": "UnitNorm", "L1l2": "L1L2",
}  # fmt: skip
_WITH_FLOAT_WEIGHTS = ("Embedding", "Dense", "TimeDistributed", "Bidirectional", *names_in(Family.RECURRENT))
_CUDNN_FIXED = {"activation": "tanh", "recurrent_activation": "sigmoid", "use_bias": True}
_MERGE_MODES = {
    "sum": "Add",
    "mul": "Multiply",
    "ave": "Average",
    "max": "Maximum",
    "concat": "Concatenate",
    "dot": "Dot",
}
_LEFTOVER_KEYS = {
    "init": "kernel_initializer", "bias": "use_bias", "output_dim": "units", "nb_feature": "pieces",
    "W_regularizer": "kernel_regularizer", "W_constraint": "kernel_constraint",
    "b_regularizer": "bias_regularizer", "b_constraint": "bias_constraint",
}  # fmt: skip


def modernize(root: Layer, findings: Findings, supplied: Supplied = NOTHING) -> None:
    """Rewrite the tree in place. Changes that a user would notice are reported as rules."""
    for layer in root.walk():
        if _merge_by_mode(layer):
            findings.applied("merge-layer", "Merge became the layer for its mode")
        if _rename_leftover_keys(layer):
            findings.applied("keras1-leftover-layers", "Highway and MaxoutDense had Keras 1 arguments")
        if _rename_class(layer):
            findings.applied("old-class-names", "classes were renamed")
        flag = layer.settings.get("trainable", True)
        if type(flag) is int or not (isinstance(flag, bool) or layer.needs_code):  # Old releases took any value.
            layer.settings["trainable"] = bool(flag)
        if layer.record:
            _rename_keys(layer)
            _respell_parts(layer, findings, supplied)


def _merge_by_mode(layer: Layer) -> bool:
    old = layer.settings
    if layer.class_name != "Merge" or old.get("output_mask") is not None:
        return False
    mode = old.get("mode")
    if old.get("mode_type", "raw") != "raw":
        layer.class_name = "Lambda"
        new = {"function": mode, "function_type": old["mode_type"], "arguments": old.get("arguments")}
    elif isinstance(mode, str) and mode in _MERGE_MODES:
        layer.class_name = _MERGE_MODES[mode]
        new = {"concat": {"axis": old.get("concat_axis", -1)}, "dot": {"axes": old.get("dot_axes", -1)}}.get(mode, {})
    else:
        return False
    layer.settings = {"name": old.get("name")} | new
    return True


def _rename_leftover_keys(layer: Layer) -> bool:
    """Highway and MaxoutDense kept their Keras 1 arguments."""
    if layer.class_name not in ("Highway", "MaxoutDense") or "init" not in layer.settings:
        return False
    kept = {key: value for key, value in layer.settings.items() if key != "input_dim"}
    layer.settings = {_LEFTOVER_KEYS.get(key, key): value for key, value in kept.items()}
    return True


def _rename_class(layer: Layer) -> bool:
    old = layer.class_name
    layer.class_name = CLASSES.get(old, old)
    if old in ("CuDNNGRU", "CuDNNLSTM"):
        layer.has_cudnn_layout = not layer.settings.pop(LAID_OUT, False)
    if old == "CuDNNGRU":
        layer.settings.update(_CUDNN_FIXED, reset_after=True)
    if old == "SyncBatchNormalization":
        layer.settings["synchronized"] = True
    return old in CLASSES


def _rename_keys(layer: Layer) -> None:
    kind, settings = layer.class_name, layer.settings
    for old, new in _KEYS.get(kind, {}).items():
        if old in settings:
            settings[new] = settings.pop(old)
    for key in _WHOLE_NUMBERS & settings.keys():
        settings[key] = _as_numbers(settings[key])
    if str(settings.get("output_mode")) in _OUTPUT_MODES:
        settings["output_mode"] = _OUTPUT_MODES[settings["output_mode"]]
    if layer.family is Family.LOOKUP and settings.get("max_tokens") is None:
        settings["pad_to_max_tokens"] = False
    if kind in _WITH_FLOAT_WEIGHTS and "int" in str(settings.get("dtype")):
        del settings["dtype"]  # It was the type of the input.
    if kind == "Addons>WeightNormalization" and settings.get("data_init", True) and "layer" in layer.inner:
        settings["copies"] = ["kernel", "bias"] if layer.inner["layer"].settings.get("use_bias", True) else ["kernel"]
    elif kind == "Addons>WeightNormalization":
        settings["copies"] = []
    if kind in ("GRU", "GRUCell"):
        settings.setdefault("reset_after", False)
    if kind in ("SimpleRNN", "LSTM", "GRU") and settings.get("implementation") == 0:
        settings["implementation"], layer.has_implementation_zero = 1, True


def _as_numbers(value: object) -> object:
    """`True` served as 1, as in `BatchNormalization(True)`."""
    if isinstance(value, list):
        return [_as_numbers(item) for item in value]
    return int(value) if isinstance(value, bool) else value


def _respell_parts(layer: Layer, findings: Findings, supplied: Supplied) -> None:
    """The names and arguments of initializers, regularizers and constraints varied."""
    for key, value in layer.settings.items():
        part = catalog.part_of(key)
        if value is None or part is None or part is Part.ACTIVATION:
            continue
        name = catalog.class_spelling(catalog.object_name(value))
        name = _SHORT_PARTS.get(name, name).removesuffix("V2")
        if name not in catalog.PARTS[part]:
            continue
        if isinstance(value, str) and part is not Part.INITIALIZER:  # Keras made an object of such a name at once.
            if supplied.has_part(value):
                continue
            findings.gap(_named_like_keras_own(layer, key, value))
        arguments = {argument: item for argument, item in arguments_of(value).items() if argument != "dtype"}
        if name == "VarianceScaling" and arguments.get("distribution") == "normal":
            arguments["distribution"] = "truncated_normal"
        elif name == "RandomUniform" and arguments.get("maxval", 1) is None:  # TensorFlow's own, in early tf.keras.
            arguments["maxval"] = 1.0
        elif name.startswith(("Glorot", "He", "Lecun")):
            arguments = {"seed": arguments.get("seed")}
        layer.settings[key] = {"class_name": name, "config": arguments}


def _named_like_keras_own(layer: Layer, key: str, function: str) -> Problem:
    return Problem(
        f"The `{key}` of {layer.name!r} was a function called `{function}`, such as `tf.contrib.layers` made, and the "
        "file holds only its name. That of Keras stands in for it, with the default factor or limit.",
        f"Supply it as `def {function}(weights)` with --code, or give the model with --build.",
        (Option.CODE,),
        training_only=True,
    )
