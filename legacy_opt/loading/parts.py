"""Warns where a loaded model is taken apart or added to. Only the whole model's config says which Keras it is from."""

import contextvars
import types
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import tf_keras

from legacy_opt import tf_private
from legacy_opt.files import doubts, releases
from legacy_opt.files.config.layer_shapes import Settings
from legacy_opt.files.origin import Origin
from legacy_opt.files.source import Source
from legacy_opt.files.supplied import Supplied
from legacy_opt.loading import changed_layers
from legacy_opt.loading.user_code import is_a_model, is_from_a_library

_TF_KERAS = Origin("2.16.0", (2, 16))
_REMEDY = "Convert the whole model first and change it in Keras 3, or run your script with `keras-migrate run`."
_is_whole = contextvars.ContextVar("is_whole", default=False)


@contextmanager
def as_a_whole() -> Iterator[None]:
    """The layers' configs go into one that has a stamp."""
    token = _is_whole.set(True)
    try:
        yield
    finally:
        _is_whole.reset(token)


def warn_when_taken_apart(model: tf_keras.Model, source: Source, supplied: Supplied) -> None:
    """tf_keras tells a layer of no new model that it is in. It only asks for its config, to save or to clone it."""
    if not (differences := doubts.of_layers(source, _TF_KERAS, supplied)):
        return
    message = (
        f"This layer's model runs as in {releases.describe([source.origin])}, and a layer's own config does not say "
        f"so. A part of the model that is saved or cloned runs as in tf_keras. Only one of the two does this: "
        f"{differences[0].what} {_REMEDY}"
    )

    def get_config(self: tf_keras.layers.Layer) -> Settings:
        if not _is_whole.get():
            warnings.warn(message, stacklevel=2)
        with as_a_whole():  # Once is enough for a wrapper and its layer.
            return dict(type(self).get_config(self))

    for layer in tf_private.all_layers(model):
        if is_from_a_library(type(layer)) and not is_a_model(layer):
            layer.get_config = types.MethodType(get_config, layer)


def warn_if_read_otherwise(added: tf_keras.layers.Layer, origin: Origin) -> None:
    """A stock layer runs as in tf_keras, but the saved model will say that all of it is from `origin`."""
    if names := [layer.name for layer in tf_private.all_layers(added) if changed_layers.is_uncorrected(layer, origin)]:
        then = releases.describe([origin])
        warnings.warn(
            f"Layer {names[0]!r} runs as in tf_keras. Once the model is saved, it is read as in {then}, where "
            f"such a layer could compute something else. {_REMEDY}",
            stacklevel=3,
        )
