"""The `tf.contrib` package. Most of its names moved, and only the optimizers were lost."""

import math
from collections.abc import Callable
from types import ModuleType

import tensorflow as tf
import tf_keras

from legacy_opt.old_code.contrib import cudnn, image, projector, weight_decay
from legacy_opt.old_code.contrib.adamax import AdaMaxOptimizer
from legacy_opt.old_code.contrib.lars import LARSOptimizer
from legacy_opt.old_code.contrib.lazy_adam import LazyAdamOptimizer
from legacy_opt.old_code.contrib.nadam import NadamOptimizer
from legacy_opt.old_code.proxy import Proxy

v1 = tf.compat.v1
_SPREAD_OF_TRUNCATED = 0.87962566103423978
_TRUNCATION_GUESS = 1.3
"""What contrib scaled the variance of a truncated normal by."""


def _variance_scaling(
    factor: float = 2.0,
    mode: str = "FAN_IN",
    uniform: bool = False,
    seed: int | None = None,
    dtype: tf.DType = tf.float32,
) -> Callable[..., tf.Tensor]:
    scale = factor if uniform else factor * _TRUNCATION_GUESS * math.pow(_SPREAD_OF_TRUNCATED, 2)
    return v1.variance_scaling_initializer(
        scale, mode.lower(), "uniform" if uniform else "truncated_normal", seed, dtype
    )


def _xavier(uniform: bool = True, seed: int | None = None, dtype: tf.DType = tf.float32) -> object:
    return _variance_scaling(1.0, "FAN_AVG", uniform, seed, dtype)


def _layers() -> Proxy:
    return Proxy(
        "tensorflow.contrib.layers",
        variance_scaling_initializer=_variance_scaling,
        xavier_initializer=_xavier,
        xavier_initializer_conv2d=_xavier,
        l1_regularizer=lambda scale, scope=None: tf_keras.regularizers.L1(scale),
        l2_regularizer=lambda scale, scope=None: tf_keras.regularizers.L2(scale / 2),
        flatten=lambda inputs, **names: tf_keras.layers.Flatten()(inputs),
    )


def _predictions_first(metric: Callable[..., object]) -> Callable[..., object]:
    return lambda predictions, labels, *args, **kwargs: metric(labels, predictions, *args, **kwargs)


def _metrics() -> Proxy:
    names = "accuracy auc mean_absolute_error mean_iou mean_squared_error precision recall root_mean_squared_error"
    streaming = {f"streaming_{name}": _predictions_first(getattr(v1.metrics, name)) for name in names.split()}
    return Proxy("tensorflow.contrib.metrics", streaming_mean=v1.metrics.mean, **streaming)


def _nested(path: str, **own: object) -> Proxy:
    """The modules from `tensorflow.contrib` down to `path`, which has `own`. Each on the way has them too."""
    name, *below = path.split()
    inner = {below[0]: _nested(" ".join((f"{name}.{below[0]}", *below[1:])), **own)} if below else {}
    return Proxy(name if "." in name else f"tensorflow.contrib.{name}", **own, **inner)  # type: ignore[arg-type]


def build_contrib(keras: ModuleType) -> Proxy:
    optimizers = {cls.__name__: cls for cls in (AdaMaxOptimizer, LARSOptimizer, LazyAdamOptimizer, NadamOptimizer)}
    optimizers |= {name: getattr(weight_decay, name) for name in weight_decay.__all__}
    in_batches = {"batch_and_drop_remainder": lambda size: lambda dataset: dataset.batch(size, drop_remainder=True)}
    where_keras_was = Proxy("tensorflow.contrib.keras.api", keras=keras)
    return Proxy(
        "tensorflow.contrib",
        cudnn_rnn=_nested("cudnn_rnn python ops cudnn_rnn_ops", CudnnGRU=cudnn.CudnnGRU, CudnnLSTM=cudnn.CudnnLSTM),
        data=Proxy("tensorflow.contrib.data", v1.data.experimental, v1.data, **in_batches),
        image=image,
        keras=Proxy("tensorflow.contrib.keras", keras, api=where_keras_was, python=where_keras_was),
        layers=_layers(),
        lite=v1.lite,
        metrics=_metrics(),
        opt=Proxy("tensorflow.contrib.opt", **optimizers),
        rnn=Proxy("tensorflow.contrib.rnn", v1.nn.rnn_cell, v1.nn),
        tensorboard=_nested("tensorboard plugins", projector=projector),
    )
