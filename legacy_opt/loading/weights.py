"""Finds the tf_keras variable of each stored weight, and fills it."""

from collections.abc import Mapping, Sequence

import tensorflow as tf
import tf_keras

from legacy_opt import tf_private
from legacy_opt.files.weights import pairing
from legacy_opt.files.weights.address import Address, NthWeight
from legacy_opt.files.weights.weight import Weight, mismatch, wrong_shape
from legacy_opt.loading import scopes
from legacy_opt.loading.translated import TranslatedLayer


def follow(root: tf_keras.layers.Layer, address: Address, layers: scopes.LayerIndex | None = None) -> object:
    """The layer or variable at `address`, or None. Many searches in one model should share `layers`."""
    found, layers = root, layers or scopes.LayerIndex()
    for depth, step in enumerate(address.steps):
        if found is None:
            return None
        if isinstance(found, TranslatedLayer):
            return found.variable_at(Address(address.steps[depth:]))
        if isinstance(step, NthWeight):
            found = _nth_weight(found, step)
        elif isinstance(found, tf_keras.Model) and (named := layers.find(found, step)) is not None:
            found = named
        elif isinstance(found, Mapping):
            found = found.get(step)
        elif isinstance(found, list | tuple):
            found = _item(found, step)
        else:
            found = _attribute(found, step)
    return found


def _attribute(holder: object, name: str) -> object:
    """A Normalization saves its variables under names that it also has for tensors."""
    is_plain = hasattr(holder, name) and not isinstance(getattr(holder, name), tf.Tensor)
    return getattr(holder, name) if is_plain else tf_private.tracked_child(holder, name)


def _nth_weight(layer: object, step: NthWeight) -> tf.Variable | None:
    if not isinstance(layer, tf_keras.layers.Layer):
        return None
    listed, place = tf_private.own_weights(layer) if step.own else listed_weights(layer), step.index
    if step.among:
        entries = tuple((variable.name, tuple(variable.shape)) for variable in listed)
        place = pairing.places(step.among, entries)[place]
    return listed[place] if place < len(listed) else None


def listed_weights(layer: tf_keras.layers.Layer) -> list[tf.Variable]:
    """In the order in which an H5 file would have them."""
    return [*layer.trainable_weights, *layer.non_trainable_weights]


def _item(items: Sequence[object], step: str) -> object:
    """A checkpoint numbers the items of a list; an archive names them by class, as in `dense_1`."""
    if step.isdecimal():
        return items[int(step)] if int(step) < len(items) else None
    kind, _, number = step.rpartition("_")
    if not number.isdecimal():
        kind, number = step, "0"
    alike = [item for item in items if type(item).__name__.lower() == kind.replace("_", "")]
    return alike[int(number)] if int(number) < len(alike) else None


def _bind(model: tf_keras.Model, weights: Sequence[Weight]) -> dict[Weight, tf.Variable]:
    """The variable of each stored weight. Every variable of `model` must get one."""
    layers, variables = scopes.LayerIndex(), {}
    for weight in weights:
        variable = follow(model, weight.address, layers)
        if not isinstance(variable, tf.Variable):
            raise mismatch(f"layer {weight.layer!r} has no place for the array {weight.name!r}")
        if tuple(variable.shape) != weight.array.shape:
            raise wrong_shape(weight, variable.shape)
        variables[weight] = variable
    bound = {id(variable) for variable in variables.values()}
    bound |= {id(variable) for metric in model.metrics for variable in metric.weights}
    # A lookup layer has these from its config.
    bound |= {id(getattr(layer, "idf_weights", None)) for layer in tf_private.all_layers(model)}
    for variable in model.weights:
        if isinstance(variable, tf.Variable) and id(variable) not in bound:
            raise mismatch(f"the file has no array for {variable.name}")
    return variables


def load_weights(model: tf_keras.Model, weights: Sequence[Weight]) -> dict[Weight, tf.Variable]:
    variables = _bind(model, weights)
    tf_private.assign_all([(variable, weight.array.read()) for weight, variable in variables.items()])
    names = [weight.name for weight in variables]
    # Rules that select weights by name must see the old names, not those of today's graph.
    if len(set(names)) == len(names) and all("/" in name and name.endswith(":0") for name in names):
        for weight, variable in variables.items():
            tf_private.rename(variable, weight.name)
    refresh_normalizations(model)
    return variables


def refresh_normalizations(holder: tf_keras.layers.Layer) -> None:
    """Such a layer computes with a copy of its weights."""
    for layer in tf_private.all_layers(holder):
        if isinstance(layer, tf_keras.layers.Normalization):
            with tf.init_scope():
                layer.finalize_state()
