"""How a stack ran, and what it saved."""

import base64
import importlib
import inspect
import json
import os
import tempfile

import numpy as np
from kit import tf

from .asking import (
    array,
    close,
    compiled,
    model_of,
    saved,
    unchanged,
)


def tensorflow_2(k):
    return not hasattr(importlib.import_module("tensorflow"), "Session")


def has_an_eager_loop(k):
    return hasattr(k.keras.models.Model, "_select_training_loop") and "v2" in inspect.getsource(
        k.keras.models.Model._select_training_loop
    )


def eager_execution(k):
    return tf.executing_eagerly()


def tf2_functions(k):
    return close(k.K.eval(tf.where(tf.constant([True, False]), tf.zeros((2, 2)), tf.ones((2, 2))))[0], [0, 1])


def keras_1_spelling(k):
    return "output_dim" in k.L.Dense(1).get_config()


def slots_sorted_by_name(k):
    model = compiled(k, (1,), [k.L.Dense(2, use_bias=False, name="z"), k.L.Dense(3, use_bias=False, name="a")])
    model.train_on_batch(np.ones((1, 1)), np.ones((1, 3)))
    return model.optimizer.get_weights()[1].shape == (2, 3)


def saves_weights_as_h5(k):
    with tempfile.TemporaryDirectory() as folder:
        model_of(k, (1,), unchanged(k)).save_weights(os.path.join(folder, "weights.ckpt"))
        return os.listdir(folder) == ["weights.ckpt"]


def windows_replaces_backslashes(k):
    layer, system = k.L.Lambda(lambda x: x + 0x5C), os.name
    os.name = "nt"
    try:
        return b"\x5c" not in base64.b64decode(layer.get_config()["function"][0])
    finally:
        os.name = system


def names_count_from_one(k):
    return k.L.Permute((1,)).name == "permute_1"


def takes_keras_1_kernel_size(k):
    return k.L.Conv2D(32, 3, 3).strides == (1, 1)


def _training_config(k, optimizer=None):
    model = compiled(k, (1,), [unchanged(k)], optimizer=optimizer, metrics=["mae"])
    model.fit(array([[1]]), array([[0]]), verbose=0)
    return json.loads(saved(model)["training_config"])


def saves_optimizer_first(k):
    return next(iter(_training_config(k))) == "optimizer_config"


def saves_loss_weights_first(k):
    return next(key for key in _training_config(k) if key in ("loss_weights", "sample_weight_mode")) == "loss_weights"


def saves_weighted_metrics(k):
    return "weighted_metrics" in _training_config(k)


def saves_built_metrics(k):
    return "MeanMetricWrapper" in repr(_training_config(k)["metrics"])


def saves_package_of_optimizers(k):
    register = getattr(k.keras.utils, "register_keras_serializable", lambda package: lambda cls: cls)
    optimizer = register("Package")(type("Own", (k.keras.optimizers.SGD,), {}))()
    return "Package>" in repr(_training_config(k, optimizer))


def saves_ragged(k):
    return "ragged" in k.L.InputLayer((1,)).get_config()


def saves_interpolation(k):
    return "interpolation" in k.L.UpSampling2D().get_config()


def names_batchnorm_v1(k):
    return "BatchNormalizationV1" in model_of(k, (1,), k.L.BatchNormalization()).to_json()


def operations_are_tf_op_lambdas(k):
    return "TFOpLambda" in model_of(k, (1,), lambda x: x + 1).to_json()


def cells_name_their_weights(k):
    return "lstm_cell" in model_of(k, (1, 1), k.L.LSTM(1)).weights[0].name


def initializers_save_dtype(k):
    return "dtype" in k.L.Dense(1).get_config()["bias_initializer"]["config"]


def traces_lose_added_losses(k):
    class Penalizing(k.L.Layer):
        def call(self, x):
            self.add_loss(tf.reduce_mean(x))
            return 2 * x

    with tempfile.TemporaryDirectory() as folder:
        try:
            model_of(k, (1,), k.L.Dense(1), Penalizing()).save(folder + "/model", save_format="tf")
        except (TypeError, NotImplementedError):  # It wrote no such functions.
            return False
        saved = importlib.import_module("tensorflow.python.saved_model.loader_impl").parse_saved_model(
            folder + "/model"
        )
    functions = [found.signature for found in saved.meta_graphs[0].graph_def.library.function]
    return {len(found.output_arg) for found in functions if "penalizing_layer_call_and" in found.name} == {1}


def slots_have_bare_names(k):
    model = model_of(k, (1,), k.L.Dense(1))
    model.compile("adam", "mse")
    model.train_on_batch(array([[1]]), array([[1]]))
    return model.optimizer.weights[1].name == "m_0:0"
