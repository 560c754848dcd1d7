"""Finds the tf_keras variable of each stored weight, and fills it."""

from collections.abc import Mapping
from typing import Any

import tensorflow as tf
import tf_keras

from legacy_opt import tf_private
from legacy_opt.files.source import Source, Weight
from legacy_opt.files.weights.owners import mismatch
from legacy_opt.loading import scopes


def find_variable(model: Any, address: tuple[str, ...], layers: scopes.LayerIndex | None = None) -> Any:
    """Follow a `Weight.address`. None if it leads nowhere. Many searches in one model should share `layers`."""
    found, layers = model, layers or scopes.LayerIndex()
    for step in address:
        if step[0] in "#@" and isinstance(found, tf_keras.layers.Layer):
            listed = (
                found.trainable_weights + found.non_trainable_weights
                if step[0] == "#"
                else tf_private.own_weights(found)
            )
            found = listed[int(step[1:])] if int(step[1:]) < len(listed) else None
        elif isinstance(found, tf_keras.Model) and (named := layers.find(found, step)) is not None:
            found = named
        elif isinstance(found, Mapping):
            found = found.get(step)
        elif isinstance(found, list | tuple):
            found = _item(found, step)
        elif found is not None:
            found = getattr(found, step, None) if hasattr(found, step) else tf_private.tracked_child(found, step)
    return found


def _item(items: Any, step: str) -> Any:
    """A checkpoint numbers the items of a list; an archive names them by class, as in `dense_1`."""
    if step.isdigit():
        return items[int(step)] if int(step) < len(items) else None
    kind, _, number = step.rpartition("_") if step.rpartition("_")[2].isdigit() else (step, "", "0")
    alike = [item for item in items if type(item).__name__.lower() == kind.replace("_", "")]
    return alike[int(number)] if int(number) < len(alike) else None


def bind_weights(model: Any, weights: list[Weight]) -> dict[Weight, tf.Variable]:
    """The variable of each stored weight. Every variable of `model` must get one."""
    layers = scopes.LayerIndex()
    variables = {weight: find_variable(model, weight.address, layers) for weight in weights}
    for weight, variable in variables.items():
        if not isinstance(variable, tf.Variable):
            raise mismatch(f"layer {weight.layer!r} has no place for the array {weight.name!r}")
        if tuple(variable.shape) != weight.array.shape:
            raise mismatch(
                f"{weight.label} has the shape {tuple(variable.shape)}, and the file has {weight.array.shape}"
            )
    bound = {id(variable) for variable in variables.values()}
    bound |= {id(variable) for metric in model.metrics for variable in metric.weights}
    for variable in model.weights:
        if isinstance(variable, tf.Variable) and id(variable) not in bound:
            raise mismatch(f"the file has no array for {variable.name}")
    return variables


def load_weights(model: Any, source: Source) -> dict[Weight, tf.Variable]:
    variables = bind_weights(model, source.weights)
    tf_private.assign_all([(variable, weight.array.read()) for weight, variable in variables.items()])
    names = [weight.name for weight in variables]
    # Rules that select weights by name must see the old names, not those of today's graph.
    if len(set(names)) == len(names) and all("/" in name and name.endswith(":0") for name in names):
        for weight, variable in variables.items():
            tf_private.rename(variable, weight.name)
    for layer in tf_private.all_layers(model):
        if isinstance(layer, tf_keras.layers.Normalization):
            layer.finalize_state()
    return variables
