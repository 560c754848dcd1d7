"""From recipes to objects, models included."""

import importlib
from typing import Any

import keras

from legacy_opt.files.config.graph import Ref, map_refs, refs_in
from migration.rules.models import Wiring, wiring_of
from migration.rules.recipe import Recipe
from modern_opt import compat


class Maker:
    """Makes each recipe once, so that shared layers stay shared."""

    def __init__(self, constant_loss: float = 0.0) -> None:
        self._made: dict[Recipe, Any] = {}
        self._constant_loss = constant_loss

    def make(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self.make(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.make(item) for item in value]
        if not isinstance(value, Recipe):
            return value
        if value not in self._made:
            self._made[value] = self._model(value) if "wiring" in (value.config or ()) else self._object(value)
        return self._made[value]

    def _object(self, recipe: Recipe) -> Any:
        found = getattr(importlib.import_module(recipe.module), recipe.name)
        return found if recipe.config is None else found(**self.make(recipe.config))

    def _model(self, recipe: Recipe) -> keras.Model:
        wiring = wiring_of(recipe)
        constant, self._constant_loss = self._constant_loss, 0.0  # Only the outermost model adds it.
        inputs = {name: keras.Input(**config) for name, config in wiring.input_configs.items()}
        if recipe.name == "Sequential":
            penalty = [compat.SideOutputs([], constant, name="frozen_penalties")] if constant else []
            return keras.Sequential(
                [*inputs.values(), *(self.make(step.layer) for step in wiring.steps), *penalty], name=wiring.name
            )
        return self._functional(wiring, inputs, constant)

    def _functional(self, wiring: Wiring, inputs: dict[str, Any], constant: float) -> keras.Model:
        tensors = {(name, 0): [tensor] for name, tensor in inputs.items()}

        def tensor_of(ref: Ref) -> Any:
            return tensors[ref.layer, ref.call][ref.index]

        first = next(refs_in(wiring.outputs))
        has_side_outputs = bool(wiring.side_outputs or constant)
        for step in wiring.steps:
            layer = self.make(step.layer)
            results = keras.tree.flatten(layer(map_refs(tensor_of, step.inputs), **map_refs(tensor_of, step.kwargs)))
            tensors[step.key] = results + tensors[step.key][1:] if step.first_output_only else results
        outputs = map_refs(tensor_of, wiring.outputs)
        if has_side_outputs:
            roles, extras = (
                [role for role, _ in wiring.side_outputs],
                [tensor_of(ref) for _, ref in wiring.side_outputs],
            )
            passed = compat.SideOutputs(roles, constant, name=side_outputs_name(wiring))([tensor_of(first), *extras])
            outputs = map_refs(lambda ref: passed if ref is first else tensor_of(ref), wiring.outputs)
        return keras.Model(_alone(map_refs(tensor_of, wiring.inputs)), _alone(outputs), name=wiring.name)


def side_outputs_name(wiring: Wiring) -> str:
    return f"{wiring.names[next(refs_in(wiring.outputs)).layer]}_with_losses"


def _alone(tensors: Any) -> Any:
    return tensors[0] if isinstance(tensors, list) and len(tensors) == 1 else tensors
