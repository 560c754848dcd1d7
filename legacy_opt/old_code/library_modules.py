"""The libraries that old code imports, in the form that it expects."""

import collections
import collections.abc
import importlib
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np
import tensorflow as tf

from legacy_opt import addons, old_functions
from legacy_opt.files import changes
from legacy_opt.old_code.era import Era
from legacy_opt.old_code.keras_modules import Registry, build_keras
from legacy_opt.old_code.proxy import Proxy

_TRUE, _FALSE = ("y", "yes", "t", "true", "on", "1"), ("n", "no", "f", "false", "off", "0")
_NUMPY_ALIASES: dict[str, Any] = {
    "float": float, "int": int, "object": object, "str": str, "complex": complex, "Inf": np.inf, "infty": np.inf,
    "NaN": np.nan, "float_": np.float64, "product": np.prod, "asscalar": np.ndarray.item,
}  # fmt: skip
_INTERNAL_OPS = (
    "array_ops",
    "clip_ops",
    "control_flow_ops",
    "init_ops",
    "linalg_ops",
    "math_ops",
    "nn",
    "nn_ops",
    "random_ops",
    "state_ops",
    "variables",
)


def _strtobool(text: str) -> int:
    if text.lower() not in _TRUE + _FALSE:
        raise ValueError(f"invalid truth value {text!r}")
    return int(text.lower() in _TRUE)


class _Internal(Proxy):
    """A package below `tensorflow.python`. Its modules fall back on the public TF1 names."""

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("__") and hasattr(self.__sources__[0], "__path__"):
            path = f"{self.__name__}.{name}"
            if importlib.util.find_spec(path):
                vars(self)[name] = _internal(path)
                return vars(self)[name]
        return super().__getattr__(name)


def _internal(path: str, **own: Any) -> Proxy:
    moved = [importlib.import_module("tensorflow.python.eager.record")] if path.endswith("eager.tape") else []
    return _Internal(path, importlib.import_module(path), *moved, tf.compat.v1, **own)


def _tensorflow_python(keras: ModuleType) -> Proxy:
    ops = {name: _internal(f"tensorflow.python.ops.{name}") for name in _INTERNAL_OPS}
    framework_ops = _internal("tensorflow.python.framework.ops")
    kernels = Proxy(
        "tensorflow.python.training.training_ops", importlib.import_module("tensorflow.python.ops.gen_training_ops")
    )
    # `from tensorflow.python import ops` gave the framework's module, not the package of that name.
    package = _internal("tensorflow.python.ops", **ops)
    package.__sources__ += (framework_ops,)
    training = _internal("tensorflow.python.training", training_ops=kernels, gen_training_ops=kernels)
    return _internal("tensorflow.python", **ops, ops=package, keras=keras, training=training)


def _changed_in_tf2(era: Era) -> dict[str, Any]:
    """The era is a guess from the code's looks. For the layers of a file, the file's own release decides."""

    def either(new: Callable[..., tf.Tensor], old: Callable[..., tf.Tensor]) -> Callable[..., tf.Tensor]:
        return old_functions.by_release(changes.TF2_FUNCTIONS, new, old, lambda: not era.is_tf1)

    images = (tf.compat.v1.image, tf.image) if era.is_tf1 else (tf.image, tf.compat.v1.image)
    return {
        "where": either(tf.where, tf.compat.v1.where),
        "image": Proxy("tensorflow.image", *images, resize=either(tf.image.resize, tf.compat.v1.image.resize)),
    }


def libraries(era: Era, registered: Registry) -> dict[str, ModuleType]:
    """The libraries of one piece of old code, by top-level name."""
    of_tensorflow = build_keras("tensorflow.keras", era.tf_keras, registered)
    own: dict[str, Any] = {"keras": of_tensorflow, "python": _tensorflow_python(of_tensorflow)}
    version: dict[str, Any] = {"__version__": era.tensorflow, "VERSION": era.tensorflow}
    v1 = Proxy("tensorflow.compat.v1", tf.compat.v1, **own, **version)
    compat = Proxy("tensorflow.compat", tf.compat, v1=v1, v2=Proxy("tensorflow.compat.v2", tf, **own, **version))
    optimizers = {} if era.is_tf1 else {"optimizers": of_tensorflow.optimizers}
    sources = (tf.compat.v1, tf) if era.is_tf1 else (tf, tf.compat.v1)
    return {
        "tensorflow": Proxy(
            "tensorflow", *sources, **own, **version, **optimizers, **_changed_in_tf2(era), compat=compat
        ),
        "keras": build_keras("keras", era.keras, registered) if era.is_tf1 else of_tensorflow,
        "tensorflow_addons": Proxy("tensorflow_addons", optimizers=Proxy("tensorflow_addons.optimizers", addons)),
        "distutils": Proxy("distutils", util=Proxy("distutils.util", strtobool=_strtobool)),
        "numpy": Proxy("numpy", np, **_NUMPY_ALIASES),
        "collections": Proxy("collections", collections, collections.abc),
    }
