"""Binds each stored weight to its Keras 3 variable, by layer name and role."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np

from legacy_opt.files.source import Weight
from legacy_opt.files.weights.owners import mismatch
from migration import keras_private
from migration.rules.models import wiring_of
from migration.rules.recipe import Recipe
from modern_opt import compat

_ATTRIBUTES = {
    "_query_dense": "query_dense",
    "_key_dense": "key_dense",
    "_value_dense": "value_dense",
    "_output_dense": "output_dense",
}


class Finder:
    """Follows the address of a weight through a model that was built from `recipe`."""

    def __init__(self, model: keras.Model, recipe: Recipe) -> None:
        self._model, self._recipe = model, recipe
        self._layers: dict[int, dict[str, Any]] = {}
        self._recipes: dict[int, dict[str, Recipe]] = {}

    def find(self, address: Sequence[str]) -> Any:
        """None if the address leads nowhere."""
        found: Any = self._model
        recipe: Any = self._recipe
        for depth, step in enumerate(address):
            if isinstance(found, compat.Shared):
                found, recipe = found.layer, (recipe.config or {})["layer"]
            if hasattr(found, "variable_at"):
                return found.variable_at(tuple(address[depth:]))
            if isinstance(found, keras.Model):
                found, recipe = self._member(found, recipe, step)
            elif isinstance(found, list):
                found, recipe = found[int(step)], recipe[int(step)]
            else:
                is_depthwise = step == "depthwise_kernel" and not hasattr(found, step)
                found = getattr(found, "kernel" if is_depthwise else _ATTRIBUTES.get(step, step), None)
                recipe = (recipe.config or {}).get(step, recipe)
        return found

    def _member(self, model: keras.Model, recipe: Recipe, name: str) -> tuple[Any, Any]:
        if id(model) not in self._layers:
            wiring = wiring_of(recipe)
            self._layers[id(model)] = {layer.name: layer for layer in model.layers}
            self._recipes[id(model)] = {
                (step.layer.config or {}).get("name") or wiring_of(step.layer).name: step.layer for step in wiring.steps
            }
        new = wiring_of(recipe).names.get(name, name)
        return self._layers[id(model)].get(new), self._recipes[id(model)].get(new)


def bind(model: keras.Model, recipe: Recipe, weights: Sequence[Weight]) -> dict[Weight, keras.Variable]:
    """Every stored weight has a variable of its shape, and every variable has a stored weight."""
    finder = Finder(model, recipe)
    variables = {weight: finder.find(weight.address) for weight in weights}
    for weight, variable in variables.items():
        if not isinstance(variable, keras.Variable):
            raise mismatch(f"the Keras 3 model has no place for {weight.label}")
        if tuple(variable.shape) != weight.array.shape:
            raise mismatch(
                f"{weight.label} has the shape {tuple(variable.shape)}, and the file has {weight.array.shape}"
            )
    bound = {id(variable) for variable in variables.values()}
    for variable in model.weights:
        if id(variable) not in bound:
            raise mismatch(f"the file has no array for {variable.path}")
    return variables


def assign(model: keras.Model, variables: dict[Weight, keras.Variable]) -> list[Weight]:
    """Returns the weights that hold NaN or infinity."""
    unsound = []
    for weight, variable in variables.items():
        value = weight.array.read()
        if variable.dtype == "int32":  # Normalization's count was int64.
            value = np.minimum(value, np.iinfo(np.int32).max)
        variable.assign(value.astype(variable.dtype, copy=False))
        if not np.isfinite(value).all():
            unsound.append(weight)
    for layer in keras_private.all_layers(model):
        if isinstance(layer, keras.layers.Normalization):
            layer.finalize_state()
    return unsound


def unique_tails(variables: Sequence[Any]) -> list[str]:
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
