"""The user's code computes as it did on the release that wrote the file. The expected numbers are plain arithmetic."""

import json

import h5py
import keras
import numpy as np
import pytest

import legacy_opt
import migration

CODE = """
import keras
from keras import backend as K


class Doubling(keras.layers.Layer):
    def __init__(self, activity_regularizer=None, **kwargs):
        super().__init__(**kwargs)
        self.activity_regularizer = keras.regularizers.get(activity_regularizer)

    def call(self, x):
        self.add_loss(0 * K.sum(x), x)
        return 2 * x


def own_hinge(y_true, y_pred):
    return keras.losses.hinge(y_true, y_pred)


def own_crossentropy(y_true, y_pred):
    return K.binary_crossentropy(y_true, y_pred)
"""
X, ZEROS = np.full((2, 1), 0.5, "float32"), np.zeros((2, 1), "float32")


def from_keras_224(folder, loss, **settings):
    layer = {"class_name": "Doubling", "config": {"name": "double", "batch_input_shape": [None, 1], **settings}}
    training = {"optimizer_config": {"class_name": "SGD", "config": {"lr": 0.1}}, "loss": loss, "metrics": []}
    with h5py.File(folder / "old.h5", "w") as file:
        file.attrs.update(keras_version="2.2.4", backend="tensorflow", training_config=json.dumps(training))
        file.attrs["model_config"] = json.dumps(
            {"class_name": "Sequential", "config": {"name": "m", "layers": [layer]}}
        )
        weights = file.create_group("model_weights")
        weights.attrs["layer_names"] = [b"double"]
        weights.create_group("double").attrs["weight_names"] = []
    (folder / "own.py").write_text(CODE)
    return folder / "old.h5", folder / "own.py"


@pytest.mark.parametrize(
    ("loss", "settings", "wanted"),
    [
        ("own_hinge", {}, 1.0),  # A target of 0 became -1 only later, which would give 2.
        ("own_crossentropy", {}, 23 * np.log(2)),  # In float32, the clipped output is 1 - 2**-23.
        ("mse", {"activity_regularizer": {"class_name": "L1L2", "config": {"l1": 0.25, "l2": 0}}}, 1 + 2 * 0.25),
    ],
)
def test_losses_and_penalties(loss, settings, wanted, tmp_path):
    source, code = from_keras_224(tmp_path, loss, **settings)
    models = [legacy_opt.load_model(source, code=code), migration.load_model(source, code=code)]
    if keras.backend.backend() == "tensorflow":
        hosted = migration.convert(source, code=code, hosted=True, verify=False).output
        models.append(migration.load_model(hosted, code=code))
    assert [float(model.test_on_batch(X, ZEROS)) for model in models] == pytest.approx([wanted] * len(models))
