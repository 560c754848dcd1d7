"""Keeps float64 arrays whole. In eager mode, tf_keras casts every array of floats to `floatx`."""

from collections.abc import Callable

import tensorflow as tf
import tf_keras

from legacy_opt.settings import at_default

K = tf_keras.backend


def _under_float64(name: str) -> Callable[..., object]:
    def method(self: "Float64Arrays", *args: object, **kwargs: object) -> object:
        with at_default(K.floatx, K.set_floatx, "float64"):
            return getattr(super(Float64Arrays, self), name)(*args, **kwargs)

    return method


class Float64Arrays:
    """Mixed into a model, whose methods then take arrays as they did after `set_floatx("float64")`."""

    fit = _under_float64("fit")
    evaluate = _under_float64("evaluate")
    predict = _under_float64("predict")
    train_on_batch = _under_float64("train_on_batch")
    test_on_batch = _under_float64("test_on_batch")
    predict_on_batch = _under_float64("predict_on_batch")


def takes_float64_eagerly(model: tf_keras.Model) -> bool:
    floats = {tensor.dtype for tensor in model.inputs or () if tensor.dtype.is_floating}
    return floats == {tf.float64} and bool(tf.executing_eagerly())
