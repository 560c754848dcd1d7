"""Calls the user's layers as earlier releases did: with their phase, their mask and their outputs' masks."""

import functools
import inspect
import weakref
from collections.abc import Callable

import tensorflow as tf
from tf_keras import layers

from legacy_opt import tf_private
from legacy_opt.files import changes
from legacy_opt.files.findings import Problem
from legacy_opt.files.origin import Origin
from legacy_opt.files.source import Source
from legacy_opt.loading import declared_sizes, derived_tensors, habits, outside_variables
from legacy_opt.loading.user_code import is_from_a_library

_OF_A_GRAPH = {"gradient_override_map", "gradients"}
_MARK = "_uses_learning_phase"
"""Early releases told a model its phase only if the very tensor that one of its layers returned had this."""
_shows_its_use: "weakref.WeakKeyDictionary[layers.Layer, bool]" = weakref.WeakKeyDictionary()
"""For each layer that has asked for the phase, whether its output bore the mark."""


def asking_for_the_phase(function: Callable[..., object], *, marks: bool) -> Callable[..., object]:
    """`function` of `K`, which notes the layer that calls it. With `marks`, it marks its result as it did then."""

    @tf_private.without_autograph
    @functools.wraps(function)
    def call(*args: object, **kwargs: object) -> object:
        result = function(*args, **kwargs)
        if (layer := tf_private.current_call().layer) is not None:
            _shows_its_use.setdefault(layer, False)
        if marks and tf.is_tensor(result):
            setattr(result, _MARK, True)
        return result

    return call


def call_as_in_a_graph(layer: layers.Layer, origin: Origin, *, is_told_the_phase: bool, is_believed: bool) -> None:
    """`is_told_the_phase` is for a layer that its model calls with `training=`. Any other asked `K` for that.

    With `is_believed`, its `compute_output_shape` gives the sizes that cannot be inferred.
    """
    original = layer.call
    uses_its_graph = bool(_OF_A_GRAPH & outside_variables.names_reached_from([type(layer)]))
    takes_mask = "mask" in inspect.signature(original).parameters or origin.has(changes.KEYWORDS_TAKE_THE_MASK)

    @tf_private.without_autograph
    @functools.wraps(original)
    def call(*args: object, **kwargs: object) -> object:
        if not takes_mask:
            kwargs.pop("mask", None)
        if not is_told_the_phase and tf.compat.v1.executing_eagerly_outside_functions():
            kwargs.pop("training", None)
        # Only the gradient of a whole function is taken from its graph, and not from a tape.
        needs_a_function = uses_its_graph and tf.compat.v1.executing_eagerly_outside_functions()
        with tf_private.phase_of_this_call(), derived_tensors.calling_as(origin, layer):
            outputs = (tf.function if needs_a_function else tf_private.with_autograph)(original)(*args, **kwargs)
        if any(getattr(y, _MARK, False) for y in tf.nest.flatten(outputs)):
            _shows_its_use[layer] = True
        if is_believed and args:
            outputs = declared_sizes.as_declared(layer, args[0], outputs)
        # A copy has no mask, so `compute_mask` decides.
        given = {id(x) for x in tf.nest.flatten(args) if tf.is_tensor(x)}
        if given.isdisjoint(map(id, tf.nest.flatten(outputs))):
            return outputs
        return tf.nest.map_structure(lambda y: tf.identity(y) if id(y) in given else y, outputs)

    layer.call = call


def in_its_phase(original: Callable[..., object], origin: Origin) -> Callable[..., object]:
    """The `call` of a layer, inside which `K.learning_phase()` is as in the first eager releases."""
    if not (origin.has(changes.EAGER_EXECUTION) and origin.has(changes.TRAINING_ALWAYS_SETS_THE_PHASE)):
        return original

    @tf_private.without_autograph
    @functools.wraps(original)
    def call(*args: object, **kwargs: object) -> object:
        with tf_private.phase_of_this_call():
            return tf_private.with_autograph(original)(*args, **kwargs)

    return call


def gaps(source: Source, model: layers.Layer) -> list[Problem]:
    """Where an early Keras overlooked what a custom layer did. Call this once `model` is built."""
    found = [
        Problem(
            f"Layer {layer.name!r} has a training phase, which this Keras may never have turned on: nothing in the "
            "model showed that it needs one. It is turned on now.",
            "Compare the loss of a training step with your old log. If the phase was off, remove it from your code.",
            training_only=True,
        )
        for layer in _unseen_users_of_the_phase(source, model)
    ]
    return found + [
        Problem(
            f"This Keras dropped a loss that {inner.name!r} added with `inputs=`, inside a TimeDistributed. "
            "Any loss of that layer counts now.",
            "If your `add_loss` has `inputs=`, remove that call to train as before.",
            training_only=True,
        )
        for wrapper in tf_private.all_layers(model)
        if source.origin.standalone and isinstance(wrapper, layers.TimeDistributed)
        for inner in tf_private.all_layers(wrapper.layer)
        if not is_from_a_library(type(inner)) and habits.adds_losses(type(inner))
    ]


def _unseen_users_of_the_phase(source: Source, model: layers.Layer) -> list[layers.Layer]:
    if source.origin.has(changes.EAGER_EXECUTION) or source.origin.has(changes.TRAINING_ALWAYS_SETS_THE_PHASE):
        return []
    is_told = any(layer.has_a_phase for layer in source.model.walk())
    users = [layer for layer in tf_private.all_layers(model) if layer in _shows_its_use]
    is_shown = any(_shows_its_use[layer] or getattr(layer, "uses_learning_phase", False) for layer in users)
    return [] if is_told or is_shown else users
