"""The losses and metrics of a plan, in the structure of the model's outputs."""

from collections.abc import Sequence

import keras

from migration import keras_private
from migration.building.objects import ObjectBuilder
from migration.rules.metrics import Metric
from migration.rules.recipe import ByWidth, Recipe
from migration.rules.training import TrainingPlan


def compile_arguments(model: keras.Model, plan: TrainingPlan) -> dict[str, object]:
    arguments: dict[str, object] = {"loss": ObjectBuilder().make(plan.missing_loss)}
    if any(plan.losses):
        arguments["loss"] = _like_outputs(model, ObjectBuilder().make(plan.losses), plan.objectives.losses_by_name)
    if (factors := plan.objectives.loss_weights) is not None:
        arguments["loss_weights"] = _like_outputs(model, factors, isinstance(arguments["loss"], dict))
    for key, recipes in (("metrics", plan.metrics), ("weighted_metrics", plan.weighted_metrics)):
        if any(recipes):
            arguments[key] = _metrics(model, recipes)
    return arguments


def _like_outputs(model: keras.Model, values: Sequence[object], by_name: bool) -> object:
    structure, names = keras_private.output_structure(model), getattr(model, "output_names", [])
    if len(values) == 1 and not isinstance(structure, dict):
        return values[0]
    if by_name and isinstance(structure, list) and len(set(names)) == len(values) and all(values):
        return dict(zip(names, values, strict=True))
    return keras.tree.pack_sequence_as(structure, values)


def _choose(recipe: Metric, output: keras.KerasTensor) -> Recipe | str:
    if not isinstance(recipe, ByWidth):
        return recipe
    return recipe.if_one if tuple(output.shape[-1:]) == (1,) else recipe.otherwise


def _metrics(model: keras.Model, recipes: list[list[Metric]]) -> object:
    pairs = zip(recipes, model.outputs, strict=False)  # A subclassed model counts as one output.
    lists = ObjectBuilder().make([[_choose(recipe, output) for recipe in found] for found, output in pairs])
    if len(lists) == 1:
        return lists[0]
    structure = keras_private.output_structure(model)
    return dict(zip(sorted(structure), lists, strict=True)) if isinstance(structure, dict) else lists
