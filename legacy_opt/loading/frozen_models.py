"""The `trainable` of a nested model, which early releases kept apart from that of its layers."""

import weakref

import tf_keras

from legacy_opt import tf_private
from legacy_opt.files import changes
from legacy_opt.files.config.tree import Model
from legacy_opt.files.origin import Origin
from legacy_opt.files.source import Source
from legacy_opt.files.weights.address import Address
from legacy_opt.files.weights.weight import Weight
from legacy_opt.loading import scopes
from legacy_opt.loading.weights import follow

_held: "weakref.WeakSet[tf_keras.layers.Layer]" = weakref.WeakSet()
"""The BatchNormalization layers that are frozen only because a model around them is."""


def _keeps_updating(origin: Origin) -> bool:
    return origin.has(changes.FROZEN_BATCHNORM_UPDATES) or origin.has(changes.FROZEN_MODELS_UPDATE_STATISTICS)


def _normalizing(model: tf_keras.layers.Layer) -> list[tf_keras.layers.Layer]:
    return [layer for layer in tf_private.all_layers(model) if isinstance(layer, tf_keras.layers.BatchNormalization)]


def set_own_flag(model: tf_keras.layers.Layer, trainable: bool, origin: Origin) -> None:
    """In tf_keras, only a layer's own flag stops its statistics. Most graph-mode releases went by the model's too."""
    tf_private.set_trainable_alone(model, trainable)
    if origin.has(changes.TENSORFLOW_2) or _keeps_updating(origin):
        return
    for layer in _normalizing(model):
        if trainable and layer in _held:
            _held.remove(layer)
            tf_private.set_trainable_alone(layer, True)
        elif not trainable and layer.trainable:
            _held.add(layer)
            tf_private.set_trainable_alone(layer, False)


def thaw_outside_frozen_models(model: tf_keras.Model) -> None:
    """A frozen base held nothing in a model that was made from its tensors, and not by calling it."""
    frozen = [part for part in tf_private.all_layers(model) if isinstance(part, tf_keras.Model) and not part.trainable]
    inside = {id(layer) for part in frozen for layer in _normalizing(part)}
    for layer in _normalizing(model):
        if layer in _held and id(layer) not in inside:
            _held.remove(layer)
            tf_private.set_trainable_alone(layer, True)


def flag_as_saved(built: tf_keras.Model, model: Model, origin: Origin, index: scopes.LayerIndex) -> None:
    """tf_keras drops a model's own flag, which kept even its trainable layers from training."""
    for layer in model.layers:
        if isinstance(layer, Model) and isinstance(nested := index.find(built, layer.name), tf_keras.Model):
            flag_as_saved(nested, layer, origin, index)
            if layer.is_flagged_frozen and nested.trainable_weights:
                set_own_flag(nested, False, origin)
        elif layer.kind == "TimeDistributed" and layer.is_flagged_frozen and (wrapper := index.find(built, layer.name)):
            set_own_flag(wrapper, False, origin)


def flag_as_trained(model: tf_keras.Model, source: Source, trained: set[Weight]) -> None:
    """Make the flags say what the optimizer was really training."""
    index = scopes.LayerIndex()
    in_training = {address for weight in trained for address in weight.address.ancestors}

    def layers_at(addresses: list[Address]) -> list[tf_keras.layers.Layer]:
        way = [follow(model, address, index) for address in addresses]
        return [step for step in way if isinstance(step, tf_keras.layers.Layer)]

    for weight in source.weights:
        if not weight.learnable or (weight in trained) != weight.frozen:
            continue
        holders = layers_at(weight.address.ancestors)
        if weight not in trained:
            idle = layers_at([address for address in weight.address.ancestors if address not in in_training])
            models = [layer for layer in idle if isinstance(layer, tf_keras.Model)]
            is_updated = models and _normalizing(holders[-1]) and _keeps_updating(source.origin)
            holders = models[:1] if is_updated else holders[-1:]
        for layer in holders:
            tf_private.set_trainable_alone(layer, weight in trained)
