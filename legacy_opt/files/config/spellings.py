"""Older spellings within Keras 2, brought to those of its last release. No mathematics changes here."""

from collections.abc import Callable
from typing import Any

from legacy_opt.files.config import catalog
from legacy_opt.files.config.tree import Config, all_layers

_CLASSES = {
    "BatchNormalizationV1": "BatchNormalization",
    "BatchNormalizationV2": "BatchNormalization",
    "SyncBatchNormalization": "BatchNormalization",
    "UnifiedLSTM": "LSTM",
    "UnifiedGRU": "GRU",
    "CuDNNGRU": "GRU",
}
_KEYS = {
    "IntegerLookup": {"max_values": "max_tokens", "mask_value": "mask_token", "oov_value": "oov_token"},
    "CategoryEncoding": {"max_tokens": "num_tokens"},
    "Discretization": {"bins": "bin_boundaries"},
    "InputLayer": {"input_dtype": "dtype"},
}
_OUTPUT_MODES = {"binary": "multi_hot", "tf-idf": "tf_idf"}
_SHORT_PARTS = {
    "Zero": "Zeros", "One": "Ones", "Uniform": "RandomUniform", "Normal": "RandomNormal",
    "Maxnorm": "MaxNorm", "Nonneg": "NonNeg", "Unitnorm": "UnitNorm", "L1l2": "L1L2",
}  # fmt: skip
_WITH_FLOAT_WEIGHTS = ("Embedding", "Dense", "TimeDistributed", "Bidirectional", *catalog.RECURRENT)
_DISTRIBUTIONS = {"normal": "truncated_normal"}
_CUDNN_FIXED = {"activation": "tanh", "recurrent_activation": "sigmoid", "use_bias": True}
_MERGE_MODES = {
    "sum": "Add",
    "mul": "Multiply",
    "ave": "Average",
    "max": "Maximum",
    "concat": "Concatenate",
    "dot": "Dot",
}


def _classes(layer: Config) -> bool:
    old, config = layer["class_name"], layer["config"]
    layer["class_name"] = _CLASSES.get(old, old)
    if old == "CuDNNGRU":
        config.update(_CUDNN_FIXED, reset_after=True, stored_for_cudnn=True)
    if old == "SyncBatchNormalization":
        config["synchronized"] = True
    return old in _CLASSES


def _keys(layer: Config) -> bool:
    config, before = layer["config"], dict(layer["config"])
    for old, new in _KEYS.get(layer["class_name"], {}).items():
        if old in config:
            config[new] = config.pop(old)
    if layer["class_name"] in catalog.LAYERS and config.get("output_mode") in _OUTPUT_MODES:
        config["output_mode"] = _OUTPUT_MODES[config["output_mode"]]
    if layer["class_name"] in catalog.LOOKUPS and config.get("max_tokens") is None:
        config["pad_to_max_tokens"] = False
    if layer["class_name"] in _WITH_FLOAT_WEIGHTS and "int" in str(config.get("dtype")):
        del config["dtype"]  # It was the type of the input.
    if layer["class_name"] in ("GRU", "GRUCell"):
        config.setdefault("reset_after", False)
    if layer["class_name"] in ("LSTM", "GRU") and config.get("implementation") == 0:
        config["implementation"] = 1
    return config != before


def _parts(layer: Config) -> bool:
    """Initializers and the like, whose names and arguments varied."""
    if layer["class_name"] not in catalog.LAYERS:
        return False
    config, changed = layer["config"], False
    for key, value in config.items():
        if value is None or catalog.part_kind(key) in (None, "activation"):
            continue
        name = catalog.class_spelling(catalog.object_name(value))
        name = _SHORT_PARTS.get(name, name).removesuffix("V2")
        if name not in catalog.INITIALIZERS | catalog.REGULARIZERS | catalog.CONSTRAINTS:
            continue
        arguments = {
            k: v for k, v in (value.get("config", {}) if isinstance(value, dict) else {}).items() if k != "dtype"
        }
        if name == "VarianceScaling" and "distribution" in arguments:
            arguments["distribution"] = _DISTRIBUTIONS.get(arguments["distribution"], arguments["distribution"])
        elif name.startswith(("Glorot", "He", "Lecun")):
            arguments = {"seed": arguments.get("seed")}
        config[key] = {"class_name": name, "config": arguments}
        changed |= config[key] != value
    return changed


def _merge(layer: Config) -> bool:
    config = layer["config"]
    if layer["class_name"] != "Merge" or config.get("output_mask") is not None:
        return False
    new: dict[str, Any] = {"name": config["name"]}
    if config.get("mode_type", "raw") != "raw":
        layer["class_name"] = "Lambda"
        new |= {"function": config["mode"], "function_type": config["mode_type"], "arguments": config.get("arguments")}
    elif config["mode"] in _MERGE_MODES:
        layer["class_name"] = _MERGE_MODES[config["mode"]]
        new |= {"concat": {"axis": config["concat_axis"]}, "dot": {"axes": config["dot_axes"]}}.get(config["mode"], {})
    else:
        return False
    layer["config"] = new
    return True


def _leftovers(layer: Config) -> bool:
    """Highway and MaxoutDense kept their Keras 1 arguments."""
    if layer["class_name"] not in ("Highway", "MaxoutDense") or "init" not in layer["config"]:
        return False
    config = layer["config"]
    names = {"init": "kernel_initializer", "bias": "use_bias", "output_dim": "units", "nb_feature": "pieces"}
    names |= {
        f"{old}_{kind}": f"{new}_{kind}"
        for old, new in (("W", "kernel"), ("b", "bias"))
        for kind in ("regularizer", "constraint")
    }
    layer["config"] = {names.get(key, key): value for key, value in config.items() if key != "input_dim"}
    return True


_RULES: dict[str, Callable[[Config], bool]] = {
    "merge-layer": _merge,
    "keras1-leftover-layers": _leftovers,
    "old-class-names": _classes,
    "old-argument-names": _keys,
    "old-initializer-spelling": _parts,
}
_NOT_WORTH_REPORTING = ("old-argument-names", "old-initializer-spelling")


def modernize(model: Config) -> list[str]:
    """Rewrite `model` in place, and return the names of the notable rules that applied."""
    applied = {name for layer in all_layers(model) for name, rule in _RULES.items() if rule(layer)}
    return [name for name in _RULES if name in applied and name not in _NOT_WORTH_REPORTING]
