"""From recipes to objects, models included."""

import importlib
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import keras

from legacy_opt.errors import MigrationError
from legacy_opt.files.config.graph import CallKey, Ref, Structure, map_refs, refs_in
from legacy_opt.files.config.tree import malformed
from legacy_opt.files.weights.weight import Weight
from migration.building.nested_inputs import NestedInputs
from migration.rules.recipe import Function, LayerRecipe, ModelRecipe, Named, Recipe, WeightKey
from modern_opt import compat


class ObjectBuilder:
    """Makes each recipe once, so that shared layers stay shared.

    Args:
        paths: For each weight that trains, the end of its new path that is no other's.
        on_layer: Gets each layer before it is built.
        nested: Tells the inputs of nested models, and watches what they are called on.
    """

    def __init__(
        self,
        paths: Mapping[Weight, str] | None = None,
        on_layer: Callable[[keras.Layer], None] | None = None,
        nested: NestedInputs | None = None,
    ) -> None:
        self._paths, self._on_layer, self._nested = paths or {}, on_layer, nested
        self._made: dict[Recipe | ModelRecipe, object] = {}

    def make(self, value: object) -> Any:
        """`value`, with an object for each recipe in it."""
        if isinstance(value, dict):
            return {self.make(key): self.make(item) for key, item in value.items() if self._applies(key)}
        if isinstance(value, list):
            return [self.make(item) for item in value if self._applies(item)]
        if isinstance(value, WeightKey):
            key = f"/{self._paths[value.weight]}:0"
            return f"{re.escape(key)}$" if value.as_pattern else key
        if isinstance(value, Function):
            return _find(value)
        if not isinstance(value, Recipe | ModelRecipe):
            return value
        if value not in self._made:
            self._made[value] = self._nested_model(value) if isinstance(value, ModelRecipe) else self._object(value)
        return self._made[value]

    def _applies(self, value: object) -> bool:
        """A custom layer's weight may turn out not to train."""
        return not isinstance(value, WeightKey) or value.weight in self._paths

    def _object(self, recipe: Recipe) -> object:
        cls, config = _find(recipe), self.make(recipe.config)
        try:
            made = cls(**config)
        except TypeError as error:
            if error.__traceback__ and error.__traceback__.tb_next:  # Not from the arguments themselves.
                raise
            raise MigrationError(
                f"{recipe} does not take the stored settings: {error}.",
                "If the file loads in its old environment, please report this.",
            ) from error
        if self._on_layer and isinstance(made, keras.Layer):
            self._on_layer(made)
        return made

    def _nested_model(self, recipe: ModelRecipe) -> keras.Model:
        if self._nested is None:
            return self.model(recipe)
        model = self.model(replace(recipe, input_layers=self._nested.declared(recipe)))
        self._nested.watch(recipe, model)
        return model

    def model(self, recipe: ModelRecipe, constant_loss: float = 0.0) -> keras.Model:
        inputs = {old: keras.Input(**layer._asdict()) for old, layer in recipe.input_layers.items()}
        if recipe.own_steps or not recipe.is_sequential:
            return self._functional(recipe, inputs, constant_loss)
        layers = [*inputs.values(), *(self.make(step.layer) for step in recipe.steps)]
        if constant_loss:
            layers.append(compat.SideOutputs([], constant_loss, name="frozen_penalties"))
        return keras.Sequential(layers, trainable=recipe.trainable, name=recipe.name)

    def _called_on(self, recipe: LayerRecipe, given: Structure) -> keras.Layer:
        """Keras 3 cannot build a Sequential on several tensors, so such a one becomes a functional model."""
        is_first_on_several = isinstance(given, list) and recipe not in self._made
        if is_first_on_several and isinstance(recipe, ModelRecipe) and recipe.is_sequential and not recipe.input_layers:
            inputs = outputs = keras.tree.map_structure(
                lambda x: keras.Input(batch_shape=x.shape, dtype=x.dtype), given
            )
            for step in recipe.steps:
                outputs = self.make(step.layer)(outputs)
            self._made[recipe] = keras.Model(inputs, outputs, name=recipe.name, trainable=recipe.trainable)
        return self.make(recipe)

    def _functional(
        self, recipe: ModelRecipe, inputs: dict[str, keras.KerasTensor], constant_loss: float
    ) -> keras.Model:
        tensors: dict[CallKey, list[keras.KerasTensor]] = {(name, 0): [tensor] for name, tensor in inputs.items()}

        def tensor_of(ref: Ref) -> keras.KerasTensor:
            if ref.index >= len(tensors.get(ref.key, ())):
                raise malformed(f"uses output {ref.index} of {ref.layer!r}, which it does not have")
            return tensors[ref.key][ref.index]

        for step in recipe.steps:
            given = map_refs(tensor_of, step.inputs)
            layer = self._called_on(step.layer, given)
            results = keras.tree.flatten(layer(given, **map_refs(tensor_of, step.kwargs)))
            tensors[step.key] = results + tensors[step.key][1:] if step.first_output_only else results
        outputs = map_refs(tensor_of, recipe.outputs)
        if recipe.side_outputs or constant_loss:
            first = refs_in(recipe.outputs)[0]
            roles = [side.metric_name for side in recipe.side_outputs]
            layer = compat.SideOutputs(roles, constant_loss, name=f"{recipe.names[first.layer]}_with_losses")
            passed = layer([tensor_of(first), *(tensor_of(side.tensor) for side in recipe.side_outputs)])
            outputs = map_refs(lambda ref: passed if ref is first else tensor_of(ref), recipe.outputs)
        ends = _alone(map_refs(tensor_of, recipe.inputs)), _alone(outputs)
        if recipe.own_steps:
            from migration.custom_code.steps import OldSteps  # It needs tf_keras.

            names = recipe.old_names._asdict() if recipe.old_names else {}
            return OldSteps(*ends, name=recipe.name, old_class=recipe.own_steps, origin=recipe.steps_origin, **names)
        if recipe.old_names:
            return compat.NamedModel(*ends, name=recipe.name, **recipe.old_names._asdict())
        return keras.Model(*ends, name=recipe.name, trainable=recipe.trainable)


def _find(named: Named) -> Any:
    return getattr(importlib.import_module(named.module), named.name)


def _alone(tensors: Structure) -> Structure:
    return tensors[0] if isinstance(tensors, list) and len(tensors) == 1 else tensors
