"""Lets a model take what its release let it take. tf_keras holds it to the inputs that it declares."""

import tf_keras

from legacy_opt import tf_private
from legacy_opt.files import changes
from legacy_opt.files.origin import Origin


def as_nested(model: tf_keras.Model, origin: Origin) -> tf_keras.Model:
    """Whatever the release, it took the shapes of the calls that it saved."""
    model.input_spec = None
    if not origin.has(changes.MODELS_CONFORM_INPUTS):
        tf_private.take_inputs_as_given(model)
    return model


def specs_of_then(model: object, specs: object, origin: Origin) -> object:
    """The number and the names of the inputs are always checked."""
    is_sequential = isinstance(model, tf_keras.Sequential)
    change = changes.SEQUENTIALS_TAKE_ANY_SHAPE if is_sequential else changes.MODELS_TAKE_ANY_SHAPE
    if origin.has(change) and isinstance(specs, list):
        return [spec and tf_keras.layers.InputSpec(name=spec.name) for spec in specs]
    return specs
