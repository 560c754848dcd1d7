"""Layer names that Theano and eager TensorFlow took, and that cannot name a scope in a graph."""

import re
from typing import Any

from legacy_opt.files.config.tree import Config, all_layers, name_of

_ILLEGAL = re.compile(r"^[^A-Za-z0-9.]|[^A-Za-z0-9_.\-/>]")


def legal(name: str) -> str:
    """Each illegal character becomes its code, so that two names stay two."""
    return _ILLEGAL.sub(lambda match: f"u{ord(match[0]):04x}", name)


class LayerIndex:
    """Finds layers by their old names. `model.layers` walks the model at each use, so it is read once."""

    def __init__(self) -> None:
        self._by_model: dict[int, dict[str, Any]] = {}

    def find(self, model: Any, name: str) -> Any:
        if id(model) not in self._by_model:
            self._by_model[id(model)] = {layer.name: layer for layer in model.layers}
        layers = self._by_model[id(model)]
        return layers.get(name, layers.get(legal(name)))


def make_names_legal(model: Config) -> None:
    layers = list(all_layers(model))
    new = {name: legal(name) for name in map(name_of, layers) if legal(name) != name}

    def renamed(value: Any) -> Any:
        if isinstance(value, list):
            return [renamed(item) for item in value]
        if isinstance(value, dict):
            return {key: renamed(item) for key, item in value.items()}
        return new.get(value, value) if isinstance(value, str) else value

    for layer in layers if new else ():
        for holder in (layer, layer["config"]):
            keys = holder.keys() & {"name", "inbound_nodes", "input_layers", "output_layers"}
            holder.update({key: renamed(holder[key]) for key in keys})
