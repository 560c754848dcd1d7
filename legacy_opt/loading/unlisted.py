"""Variables that a layer keeps in an attribute, and does not list. Before Keras 2.3, those were no weights.

tf_keras takes them for weights, and so did files that `legacy_opt` saved. So the number of stored arrays decides.
"""

from collections import Counter
from collections.abc import Iterable

import tensorflow as tf
import tf_keras

from legacy_opt import tf_private
from legacy_opt.files.source import Source
from legacy_opt.files.weights.owners import owners
from legacy_opt.loading import scopes
from legacy_opt.loading.weights import follow, listed_weights

_IDS = "_legacy_opt_unlisted"


def note_assigned(layer: tf_keras.layers.Layer, variable: tf.Variable) -> None:
    """Call this before the assignment."""
    if not any(variable is own for own in tf_private.own_weights(layer)):
        vars(layer)[_IDS] = (*vars(layer).get(_IDS, ()), id(variable))


def note_listed(layer: tf_keras.layers.Layer, variables: Iterable[tf.Variable]) -> None:
    vars(layer)[_IDS] = tuple(set(vars(layer).get(_IDS, ())) - set(map(id, variables)))


def _unlisted(layer: tf_keras.layers.Layer) -> list[tf.Variable]:
    own = tf_private.own_weights(layer)
    times = Counter(map(id, own))  # Code that appends to the private list puts a variable there a second time.
    return [variable for variable in own if id(variable) in vars(layer).get(_IDS, ()) and times[id(variable)] == 1]


def leave_out(layer: tf_keras.layers.Layer) -> None:
    for inner in tf_private.all_layers(layer):
        if variables := _unlisted(inner):
            tf_private.remove_own_weights(inner, variables)


def follow_the_file(source: Source, model: tf_keras.Model) -> list[tf_keras.layers.Layer]:
    """Take them from the weights of each custom layer for which the file lacks as many arrays. Returns those layers."""
    changed, index = [], scopes.LayerIndex()
    for owner in owners(source.model):
        layer = follow(model, owner.address, index) if owner.layer.needs_code else None
        if not isinstance(layer, tf_keras.layers.Layer):
            continue
        if not (spare := sum(len(_unlisted(inner)) for inner in tf_private.all_layers(layer))):
            continue
        stored = sum(weight.address.is_within(owner.address) for weight in source.listed_weights)
        if stored + spare == len(listed_weights(layer)):
            leave_out(layer)
            changed.append(layer)
    return changed
