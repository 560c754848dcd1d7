"""The precision of layers whose config names none, since it came from the global `floatx`."""

from collections import Counter
from collections.abc import Sequence

from legacy_opt.files.config.layers import Family
from legacy_opt.files.config.tree import Model
from legacy_opt.files.supplied import Supplied
from legacy_opt.files.weights.weight import Weight

GLOBAL_DTYPE = "legacy_opt>global_dtype"
"""Among the settings of a layer of the user's: the global policy or `floatx` that its sublayers and constants took."""
_GLOBAL_DTYPES = ("float16", "float64", "mixed_float16", "mixed_bfloat16")


def follow_weights(model: Model, weights: Sequence[Weight]) -> None:
    """Where all stored weights have one precision other than float32, give it to each layer that names none."""
    stored = {weight.array.dtype.name for weight in weights if weight.array.dtype.kind == "f"}
    if len(stored) != 1 or stored == {"float32"}:
        return
    for layer in model.leaves():
        if layer.family not in (Family.LOOKUP, Family.OPERATION) and layer.record and not layer.settings.get("dtype"):
            layer.settings["dtype"] = next(iter(stored))


def floatx(model: Model, weights: Sequence[Weight]) -> str:
    """The precision that all weights and layers share, as they did after `set_floatx`, or else the default."""
    stored = {weight.array.dtype.name for weight in weights if weight.array.dtype.kind == "f"}
    named = {str(layer.settings.get("dtype")) for layer in model.leaves() if layer.kind != "InputLayer"}
    found = stored | {name for name in named if "float" in name}
    return found.pop() if found in ({"float16"}, {"float64"}) else "float32"


def tell_own_layers(model: Model, supplied: Supplied) -> None:
    """The global precision is taken to be that of most layers. In a tie, float32 is that of an output."""
    named = Counter(str(layer.settings.get("dtype")) for layer in model.leaves())
    others = [name for name, _ in named.most_common() if name in _GLOBAL_DTYPES]
    if others and named[others[0]] >= named["float32"]:
        for layer in model.leaves():
            if layer.needs_code and supplied.has_layer(layer.class_name):
                layer.settings[GLOBAL_DTYPE] = others[0]
