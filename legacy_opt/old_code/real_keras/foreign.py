"""A model of tf_keras in a script for the real Keras, for a file that the latter cannot read."""

import functools
import inspect
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType

import tf_keras

from legacy_opt import tf_private
from legacy_opt.loading.load import open_model
from legacy_opt.loading.user_code import UserCode
from legacy_opt.optimizers import lookup

_EVENTS = [name for name in vars(tf_keras.callbacks.Callback) if name.startswith("on_")]
_OLD_EVENTS = {"on_train_batch_begin": "on_batch_begin", "on_train_batch_end": "on_batch_end"}


class _Callback(tf_keras.callbacks.Callback):
    def __init__(self, old: object) -> None:
        super().__init__()
        for name in ("set_model", "set_params", *_EVENTS):
            if method := getattr(old, name, None) or getattr(old, _OLD_EVENTS.get(name, name), None):
                setattr(self, name, method)


class _Sequence(tf_keras.utils.Sequence):
    def __init__(self, old: tf_keras.utils.Sequence) -> None:
        self._old, self.on_epoch_end = old, old.on_epoch_end

    def __len__(self) -> int:
        return len(self._old)

    def __getitem__(self, index: int) -> object:
        return self._old[index]


def _for_tf_keras(keras: ModuleType, value: object) -> object:
    """An argument of `compile`, `fit` and their like."""
    if isinstance(value, list) and value and all(isinstance(item, keras.callbacks.Callback) for item in value):
        return [_Callback(item) for item in value]
    if isinstance(value, getattr(keras.utils, "Sequence", ())):
        return _Sequence(value)
    if type(value).__module__ == keras.optimizers.__name__ and hasattr(value, "optimizer"):
        return value.optimizer  # A `TFOptimizer`.
    if isinstance(value, keras.optimizers.Optimizer):
        return _hosting(value)
    is_built_in = inspect.isfunction(value) and value.__module__ in ("keras.losses", "keras.metrics")
    return value.__name__ if is_built_in else value  # type: ignore[attr-defined]


def _hosting(old: object) -> object:
    """tf_keras takes only its own base class, and the script goes on using `old`."""
    if type(old).__module__.startswith("keras."):
        made = lookup.deserialize(lookup.serialize(old))
        made.lr = old.lr  # type: ignore[attr-defined]
        return made
    old.__class__ = type(type(old).__name__, (type(old), tf_private.V1Optimizer), {})
    return old


@functools.cache
def _taking_old_objects(keras: ModuleType, cls: type) -> type:
    def adapted(name: str) -> object:
        def method(self: object, *args: object, **kwargs: object) -> object:
            named = {key: _for_tf_keras(keras, value) for key, value in kwargs.items()}
            return getattr(cls, name)(self, *(_for_tf_keras(keras, value) for value in args), **named)

        return method

    methods = {name: adapted(name) for name in ("compile", "fit", "evaluate", "predict")}
    return type(cls.__name__, (cls,), methods | {"__module__": cls.__module__})


def load(keras: ModuleType, path: Path, objects: Mapping[str, object], compiles: bool) -> tf_keras.Model:
    # In two sessions, `K.get_value(model.optimizer.lr)` would read another variable of that name.
    tf_private.backend.set_session(keras.backend.get_session())
    model = open_model(path, UserCode(dict(objects)), compile=compiles, is_for_a_script=True)
    cls: type = type(model)
    object.__setattr__(model, "__class__", _taking_old_objects(keras, cls))
    return model
