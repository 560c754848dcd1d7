"""Makes a layer of the user's from the config that it saved."""

import functools
import inspect
import weakref
from collections.abc import Callable

import tf_keras

from legacy_opt import tf_private
from legacy_opt.files.config.layer_shapes import Settings
from legacy_opt.files.origin import Origin
from legacy_opt.files.weights.dtypes import GLOBAL_DTYPE
from legacy_opt.loading import changed_layers
from legacy_opt.loading.host_settings import global_dtype
from legacy_opt.loading.user_code import UserCode, cannot_be_made

MADE_FROM: "weakref.WeakKeyDictionary[tf_keras.layers.Layer, Settings]" = weakref.WeakKeyDictionary()
"""The saved config of each layer."""


def make(stored: Settings, name: str, code: UserCode, origin: Origin) -> tf_keras.layers.Layer:
    """It has its old name and `trainable`, whatever its constructor does, and its old activity penalty."""
    config = dict(stored["config"])
    dtype = config.pop(GLOBAL_DTYPE, None)
    with global_dtype(dtype):
        layer = _from_config(stored["class_name"], config, code)
    MADE_FROM[layer] = config
    if dtype:
        layer.build, layer.call = _under(dtype, layer.build), _under(dtype, layer.call)
    tf_private.rename_layer(layer, name)
    if layer.trainable != stored["config"].get("trainable", layer.trainable):
        layer.trainable = not layer.trainable
    if changed_layers.averages_wrongly(layer, origin):
        layer.activity_regularizer = changed_layers.SummedOverBatch(layer.activity_regularizer)
    return layer


def _under(dtype: str, method: Callable[..., object]) -> Callable[..., object]:
    @functools.wraps(method)
    def run(*args: object, **kwargs: object) -> object:
        with global_dtype(dtype):
            return method(*args, **kwargs)

    return run


def _from_config(class_name: str, config: Settings, code: UserCode) -> tf_keras.layers.Layer:
    cls = code.find(class_name)
    takes_objects = "custom_objects" in inspect.signature(cls.from_config).parameters
    objects = {"custom_objects": tf_private.custom_objects_in_scope()} if takes_objects else {}
    try:
        return cls.from_config(code.with_objects(cls, config), **objects)
    except TypeError as error:  # Its own `from_config` may have expected the spare ones, so that came first.
        spare = _spare_settings(cls, config)
        if not spare:
            raise cannot_be_made(class_name, error) from error
    return _from_config(class_name, {key: value for key, value in config.items() if key not in spare}, code)


def _spare_settings(cls: type, config: Settings) -> set[str]:
    """Many a constructor takes none of the settings that the base class adds to its config."""
    parameters = inspect.signature(cls.__init__).parameters  # type: ignore[misc]
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        return set()
    is_global = config.get("dtype") in ("float32", tf_keras.mixed_precision.global_policy().name)
    added = {"name", "trainable", *(("dtype",) if is_global else ())}
    return (added & config.keys()) - parameters.keys()
