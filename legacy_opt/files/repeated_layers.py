"""A layer that was added to a Sequential several times. The config lists it once, and Keras reloaded it so."""

import re
from collections import Counter
from collections.abc import Iterator

from legacy_opt.files.config.tree import Layer, Model
from legacy_opt.files.containers.saved_model import SavedVariables
from legacy_opt.files.findings import Problem
from legacy_opt.files.graphs.saved_layers import SavedLayers

_ACTIVATING = ("Activation", "ReLU", "LeakyReLU", "ELU", "PReLU", "ThresholdedReLU")
_REMEDY = "Give the model from your code, with --build FILE.py:NAME."


def traced(model: Model, node: int, store: SavedVariables, saved: SavedLayers) -> Iterator[Problem]:
    """The traces of a SavedModel show each call."""
    if model.is_sequential:
        calls = saved.calls_by(node)
        for layer in model.layers:
            if (count := calls[re.sub(r"\W", "_", layer.name)]) > 1:
                cause = f"{model.name!r} called layer {layer.name!r} {count} times. Its config has only the first call."
                yield Problem(cause, _REMEDY)
    nested = [layer for layer in model.layers if isinstance(layer, Model)]
    nodes = store.members(node, model) if nested else {}
    for inner in nested:
        if (found := nodes.get(inner.name)) is not None:
            yield from traced(inner, found, store, saved)


def suspected(root: Model) -> Iterator[str]:
    """No other file tells. A lone activation layer before a stretch without any is a sign, but also a usual design."""
    for model in root.models():
        counts = Counter(map(_activation_of, model.layers))
        lone = [layer for layer in model.layers if (kind := _activation_of(layer)) and counts[kind] == 1]
        if model.is_sequential and lone and (bare := _without_activation(model.layers[model.layers.index(lone[0]) :])):
            yield (
                f"No activation follows layer {bare.name!r}. If your code added {lone[0].name!r} to the Sequential "
                f"more than once, the file has only its first use, and this model is not the one that you trained. "
                f"{_REMEDY}"
            )


def _activation_of(layer: Layer) -> tuple[str, str] | None:
    return (layer.class_name, str(layer.settings.get("activation"))) if layer.kind in _ACTIVATING else None


def _without_activation(layers: list[Layer]) -> Layer | None:
    """The first linear layer that feeds another with a kernel."""
    linear = None
    for layer in layers:
        has_a_kernel = "kernel_initializer" in layer.settings
        if linear and has_a_kernel:
            return linear
        if has_a_kernel:
            linear = layer if layer.settings.get("activation") == "linear" else None
        elif _activation_of(layer) or layer.record is None or layer.kind == "Lambda":
            linear = None
    return None
