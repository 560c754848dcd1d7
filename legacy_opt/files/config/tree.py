"""Walking and tidying a model config."""

from collections.abc import Iterator
from typing import Any

from legacy_opt.errors import MigrationError
from legacy_opt.files import limits
from legacy_opt.files.config.unwrapping import count_values

Config = dict[str, Any]
MODELS = ("Functional", "Sequential")
SUBCLASS = "is_the_whole_model"
"""Marks the one layer of a Sequential that stands for a subclassed model."""
_INNER_KEYS = ("layer", "backward_layer", "cell")


def is_model(layer: Config) -> bool:
    return layer["class_name"] in MODELS


def name_of(layer: Config) -> str:
    return str(layer["config"].get("name") or layer.get("name") or layer["class_name"])


def children(layer: Config) -> list[Config]:
    """The layers of a model, the layer of a wrapper, the cells of an RNN."""
    config = layer["config"]
    if is_model(layer):
        return list(config["layers"])
    inner = [config.get(key) for key in _INNER_KEYS] + list(config.get("cells") or ())
    return [child for child in inner if isinstance(child, dict) and "class_name" in child]


def all_layers(layer: Config) -> Iterator[Config]:
    """`layer` and all below it. A caller may rewrite each before its children are visited."""
    yield layer
    for child in children(layer):
        yield from all_layers(child)


def input_shape_of(layer: Config) -> list[int | None] | None:
    """The batch shape that a layer, or the first layer of a Sequential model, declares."""
    if layer["class_name"] == "Sequential":
        layers = layer["config"]["layers"]
        return input_shape_of(layers[0]) if layers else None
    if layer["class_name"] == "Functional":
        inputs = [child for child in children(layer) if child["class_name"] == "InputLayer"]
        return input_shape_of(inputs[0]) if len(inputs) == 1 else None
    shape: list[int | None] | None = layer["config"].get("batch_input_shape")
    return shape


def around_subclass(model: Config, inputs: list[tuple[list[int | None], str]]) -> Config:
    """A subclassed model has no graph of layers, so it becomes one custom layer."""
    layer = {"class_name": model["class_name"], "config": {"name": "model", **model["config"]}, SUBCLASS: True}
    if len(inputs) != 1:
        return {
            "class_name": "Sequential",
            "config": {"name": "sequential", "layers": [layer], "build_input_shape": [None]},
        }
    first = {
        "class_name": "InputLayer",
        "config": {"name": "input", "batch_input_shape": inputs[0][0], "dtype": inputs[0][1]},
    }
    return {"class_name": "Sequential", "config": {"name": "sequential", "layers": [first, layer]}}


def tidy(model: Config) -> None:
    """Give models of all releases one form, and check the declared sizes."""
    for count, layer in enumerate(all_layers_tidied(model)):
        limits.enforce(count, limits.LAYERS, "or more layers")
        shape = layer["config"].get("batch_input_shape") or ()
        limits.enforce(count_values(shape), limits.TENSOR_VALUES, f"values in the input of {name_of(layer)!r}")


def all_layers_tidied(layer: Config) -> Iterator[Config]:
    if not isinstance(layer.get("class_name"), str):
        raise MigrationError("A layer in the architecture has no class name.", "Get a fresh copy of the file.")
    config = layer.setdefault("config", {})
    if layer["class_name"] == "Sequential" and isinstance(config, list):
        config = layer["config"] = {"name": layer.get("name", "sequential"), "layers": config}
    if "input_layers" in config and "layers" in config:  # Also a subclass with a functional body.
        layer["class_name"] = "Functional"
    elif layer["class_name"] == "Functional" or (layer["class_name"] == "Sequential" and "layers" not in config):
        layer["class_name"] = "Model"
    if "name" in layer:  # Keras 2.0 could rename a layer without its config.
        config["name"] = layer["name"]
    if layer["class_name"] == "Sequential":
        _name_nested_lists(config["layers"])
    yield layer
    for child in children(layer):
        yield from all_layers_tidied(child)


def _name_nested_lists(layers: list[Config]) -> None:
    unnamed = [layer for layer in layers if isinstance(layer.get("config"), list) and "name" not in layer]
    for number, layer in enumerate(unnamed, 1):
        layer["config"] = {"name": f"sequential_{number}", "layers": layer["config"]}
