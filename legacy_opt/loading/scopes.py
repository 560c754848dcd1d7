"""Layer names that Theano and eager TensorFlow took, and that cannot name a scope in a graph."""

import re

import tf_keras

from legacy_opt.files.config.graph import Structure
from legacy_opt.files.config.tree import Layer, Model

_ILLEGAL = re.compile(r"^[^A-Za-z0-9.]|[^A-Za-z0-9_.\-/>]")


def legal(name: str) -> str:
    """Each illegal character becomes its code, so that two names stay two."""
    return _ILLEGAL.sub(lambda match: f"u{ord(match[0]):04x}", name)


class LayerIndex:
    """Finds layers by their old names. `model.layers` walks the model at each use, so it is read once."""

    def __init__(self) -> None:
        self._by_model: dict[int, dict[str, tf_keras.layers.Layer]] = {}

    def find(self, model: tf_keras.Model, name: str) -> tf_keras.layers.Layer | None:
        if id(model) not in self._by_model:
            self._by_model[id(model)] = {layer.name: layer for layer in model.layers}
        layers = self._by_model[id(model)]
        return layers.get(name, layers.get(legal(name)))


def make_names_legal(root: Layer) -> None:
    layers = list(root.walk())
    new = {layer.name: legal(layer.name) for layer in layers if legal(layer.name) != layer.name}
    if not new:
        return

    def renamed(value: Structure) -> Structure:
        if isinstance(value, list):
            return [renamed(item) for item in value]
        if isinstance(value, dict):
            return {key: renamed(item) for key, item in value.items()}
        return new.get(value, value) if isinstance(value, str) else value

    for layer in layers:
        if "name" in layer.settings:
            layer.settings["name"] = renamed(layer.settings["name"])
        layer.inbound_nodes = renamed(layer.inbound_nodes)
        if isinstance(layer, Model):
            layer.input_layers, layer.output_layers = renamed(layer.input_layers), renamed(layer.output_layers)
