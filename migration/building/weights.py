"""Binds each stored weight to its Keras 3 variable, by layer name and role."""

from collections.abc import Mapping, Sequence
from typing import Any

import keras
import numpy as np

from legacy_opt.files.weights.address import Address
from legacy_opt.files.weights.weight import Weight, mismatch, wrong_shape
from migration import keras_private
from migration.rules.recipe import ModelRecipe, Recipe
from modern_opt import compat
from modern_opt.translated import TranslatedLayer


class _Finder:
    """Follows the address of a weight through a model, and alongside through the recipe that it was built from."""

    def __init__(self, model: keras.Model, recipe: ModelRecipe) -> None:
        self._model, self._recipe = model, recipe
        self._layers: dict[int, dict[str, keras.Layer]] = {}

    def find(self, address: Address) -> object:
        """The object at `address`, or None if that leads nowhere."""
        found: Any = self._model
        recipe: object = self._recipe
        for depth, step in enumerate(address.steps):
            while isinstance(found, compat.Shared) and isinstance(recipe, Recipe):
                found, recipe = found.layer, recipe.config["layer"]
            if isinstance(found, TranslatedLayer):
                return found.weight_from(str(Address(address.steps[depth:])))
            if hasattr(found, "variable_at"):
                return found.variable_at(Address(address.steps[depth:]))
            if not isinstance(step, str):
                return None
            if isinstance(found, keras.Model) and isinstance(recipe, ModelRecipe):
                found, recipe = self._member(found, recipe.names.get(step, step)), recipe.layers.get(step)
            elif isinstance(found, list):
                found, recipe = found[int(step)] if int(step) < len(found) else None, None
            else:
                found = _attribute(found, step)
                recipe = recipe.config.get(step) if isinstance(recipe, Recipe) else None
        return found

    def _member(self, model: keras.Model, name: str) -> keras.Layer | None:
        if id(model) not in self._layers:  # `model.layers` walks the model at each use.
            self._layers[id(model)] = {layer.name: layer for layer in model.layers}
        return self._layers[id(model)].get(name)


def _attribute(layer: object, old_name: str) -> object:
    """Keras 3 made the parts of MultiHeadAttention public, and calls DepthwiseConv's one kernel `kernel`."""
    is_only_kernel = old_name == "depthwise_kernel" and not hasattr(layer, old_name)
    return getattr(layer, "kernel" if is_only_kernel else old_name.lstrip("_"), None)


def _build_activation(layer: object, slopes: Weight) -> None:
    """Keras 3 leaves a PReLU that serves as an activation unbuilt until it runs on data."""
    layer = layer.layer if isinstance(layer, compat.Shared) else layer
    if isinstance(layer, keras.Layer) and not layer.built:
        layer.build((None, *slopes.array.shape))


def bind(model: keras.Model, recipe: ModelRecipe, weights: Sequence[Weight]) -> dict[Weight, keras.Variable]:
    """Every stored weight has a variable of its shape, and every variable has a stored weight."""
    finder, variables = _Finder(model, recipe), {}
    for weight in weights:
        if weight.address.steps[-2:] == ("activation", "alpha"):
            _build_activation(finder.find(weight.address.parent), weight)
        variable = finder.find(weight.address)
        if not isinstance(variable, keras.Variable):
            raise mismatch(f"the Keras 3 model has no place for {weight.label}")
        if tuple(variable.shape) != weight.array.shape:
            raise wrong_shape(weight, variable.shape)
        variables[weight] = variable
    bound = {id(variable) for variable in variables.values()}
    for variable in model.weights:
        if id(variable) not in bound:
            raise mismatch(f"the file has no array for {variable.path}")
    return variables


def assign(model: keras.Model, variables: dict[Weight, keras.Variable], factors: Mapping[Weight, np.ndarray]) -> None:
    for weight, variable in variables.items():
        value = weight.array.read() * factors[weight] if weight in factors else weight.array.read()
        if variable.dtype == "int32":  # Normalization's count was int64.
            value = np.minimum(value, np.iinfo(np.int32).max)
        variable.assign(value.astype(variable.dtype, copy=False))
    finalize_statistics(model)


def finalize_statistics(model: keras.Layer) -> None:
    """A Normalization computes with copies of its weights."""
    for layer in keras_private.all_layers(model):
        if isinstance(layer, keras.layers.Normalization):
            layer.finalize_state()


def unique_tails(variables: Sequence[keras.Variable]) -> list[str]:
    """For each variable, the shortest end of its path, from `layer/role` up, that is no other's."""
    paths = [
        tuple((getattr(variable, "path", None) or variable.name.removesuffix(":0")).split("/"))
        for variable in variables
    ]
    counts: dict[tuple[str, ...], int] = {}
    for path in paths:
        for start in range(len(path)):
            counts[path[start:]] = counts.get(path[start:], 0) + 1
    return ["/".join(next((p[s:] for s in reversed(range(len(p) - 1)) if counts[p[s:]] == 1), p)) for p in paths]
