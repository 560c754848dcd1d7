"""Where today's libraries no longer do what the real Keras counts on. Its private names are used here alone."""

import functools
import importlib
from collections.abc import Callable
from types import ModuleType

import numpy as np
import tensorflow as tf

from legacy_opt.old_code.real_keras.patching import replace_everywhere
from legacy_opt.optimizers.base import Optimizer

Logs = dict[str, object]


def repair(keras: ModuleType) -> None:
    _see_device_scopes(keras.backend.tensorflow_backend)
    _average_in_float64(keras)
    _accept_our_optimizers(keras.optimizers)
    _fit_todays_scikit_learn(importlib.import_module("keras.wrappers.scikit_learn"))


def _see_device_scopes(backend: ModuleType) -> None:
    """Before 2.2.5, Keras asked for the current device in a way that fails inside `tf.device`."""

    def set_device(self: object, device: str) -> None:
        vars(self)["device"] = tf.compat.v1.DeviceSpec.from_string(device)

    if capture := getattr(backend, "_TfDeviceCaptureOp", None):
        capture._set_device_from_string = set_device


def _widened(value: object) -> object:
    return np.float64(value) if isinstance(value, np.float32) else value


def _average_in_float64(keras: ModuleType) -> None:
    """A float32 times a batch size was a float64 in NumPy 1. Logs keep their digits so, and `json` takes them."""
    add_batch, make_test_function = keras.callbacks.BaseLogger.on_batch_end, keras.models.Model._make_test_function

    def on_batch_end(self: object, batch: int, logs: Logs | None = None) -> None:
        add_batch(self, batch, {name: _widened(value) for name, value in (logs or {}).items()})

    class Widening:
        def __init__(self, function: Callable[[object], list[object]]) -> None:
            vars(self).update(function=function)

        def __call__(self, inputs: object) -> list[object]:
            return [_widened(value) for value in self.function(inputs)]  # type: ignore[operator]

        def __getattr__(self, name: str) -> object:
            return getattr(vars(self)["function"], name)

        def __setattr__(self, name: str, value: object) -> None:
            setattr(vars(self)["function"], name, value)

    def make(self: object) -> None:
        make_test_function(self)
        if not isinstance(found := vars(self)["test_function"], Widening):
            vars(self)["test_function"] = Widening(found)

    keras.callbacks.BaseLogger.on_batch_end, keras.models.Model._make_test_function = on_batch_end, make


def _accept_our_optimizers(optimizers: ModuleType) -> None:
    get = optimizers.get

    @functools.wraps(get)
    def get_any(identifier: object, *args: object) -> object:
        return identifier if isinstance(identifier, Optimizer) else get(identifier, *args)

    replace_everywhere(get, get_any)


def _fit_todays_scikit_learn(wrappers: ModuleType) -> None:
    def get_params(self: object, **params: object) -> Logs:
        """`clone` now refuses an estimator that returns copies of its parameters."""
        return {**vars(self)["sk_params"], "build_fn": vars(self)["build_fn"]}

    def tags(self: object) -> object:
        """The wrappers were neither classifiers nor regressors to it, so its folds were not stratified."""
        utils = importlib.import_module("sklearn.utils")
        return utils.Tags(estimator_type=None, target_tags=utils.TargetTags(required=False))

    wrappers.BaseWrapper.get_params, wrappers.BaseWrapper.__sklearn_tags__ = get_params, tags
    wrappers.BaseWrapper.__sklearn_is_fitted__ = lambda self: hasattr(self, "model")


def start_training(model: object) -> None:
    """Have the optimizer make its state."""
    getattr(model, "model", model)._make_train_function()  # type: ignore[attr-defined]
