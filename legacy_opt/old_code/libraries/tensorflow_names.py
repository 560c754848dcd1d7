"""The `tensorflow` package that old code imports."""

import importlib
import importlib.util
from types import ModuleType
from typing import Any

import tensorflow as tf

from legacy_opt.old_code.contrib.package import build_contrib
from legacy_opt.old_code.era import Era
from legacy_opt.old_code.libraries.estimator_names import Estimators
from legacy_opt.old_code.libraries.two_versions import BothVersions
from legacy_opt.old_code.proxy import Proxy

_INTERNAL_OPS = (
    "array_ops clip_ops control_flow_ops init_ops linalg_ops math_ops nn nn_ops random_ops state_ops variables"
).split()
_OF_KERAS = ("initializers", "losses", "metrics", "optimizers")
"""TensorFlow 2 had these modules of Keras at its top too."""
_TENSORS = (tf.Tensor, tf.SparseTensor, tf.IndexedSlices)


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
    framework_ops = _internal(
        "tensorflow.python.framework.ops",
        _TensorLike=_TENSORS,
        is_dense_tensor_like=lambda x: isinstance(x, tf.Tensor | tf.Variable),
    )
    kernels = Proxy(
        "tensorflow.python.training.training_ops", importlib.import_module("tensorflow.python.ops.gen_training_ops")
    )
    # `from tensorflow.python import ops` gave the framework's module, not the package of that name.
    package = _internal("tensorflow.python.ops", **ops)
    package.__sources__ += (framework_ops,)
    return _internal(
        "tensorflow.python",
        **ops,
        ops=package,
        keras=keras,
        framework=_internal("tensorflow.python.framework", ops=framework_ops),
        training=_internal("tensorflow.python.training", training_ops=kernels, gen_training_ops=kernels),
    )


def tensorflow(era: Era, keras: ModuleType) -> Proxy:
    """`keras` is its `tf.keras`."""
    own: dict[str, Any] = {
        "keras": keras,
        "estimator": Estimators("tensorflow.estimator"),
        "python": _tensorflow_python(keras),
        "__version__": era.tensorflow,
        "VERSION": era.tensorflow,
        "version": Proxy("tensorflow.version", tf.version, VERSION=era.tensorflow),
    }
    of_tf2: dict[str, Any] = {name: getattr(keras, name) for name in _OF_KERAS}
    compat = Proxy(
        "tensorflow.compat",
        tf.compat,
        v1=Proxy("tensorflow.compat.v1", tf.compat.v1, **own),
        v2=Proxy("tensorflow.compat.v2", tf, **own),
    )
    own["compat"] = compat
    if era.is_tf1:
        own["contrib"] = build_contrib(keras)
    # Both versions of `resize` take the methods of the second, and only one takes those of the first.
    own["image"] = BothVersions(
        "tensorflow.image", tf.compat.v1.image, tf.image, era, ResizeMethod=tf.image.ResizeMethod
    )
    return BothVersions("tensorflow", tf.compat.v1, Proxy("tensorflow", tf, **of_tf2), era, **own)
