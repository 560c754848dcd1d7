"""Custom layers of standalone Keras, whose `compute_output_shape` counted."""

import json

import numpy as np
import pytest
import tensorflow as tf
import tf_keras

import legacy_opt
import migration

X = np.arange(16, dtype="float32").reshape(2, 2, 4)
CODE = """
from keras import backend as K
from keras.layers import Layer

class Mine(Layer):
    def call(self, x):
        return {}

    def compute_output_shape(self, shape):
        return {}
"""


class Mine(tf_keras.layers.Layer):
    def call(self, x):
        return tf.reshape(x, (-1, 8))


def files(folder, result, shape, model=None):
    """A model of Keras 2.2.4. The usual one sums what the user's layer gives."""
    summing = tf_keras.layers.Dense(1, kernel_initializer="ones")
    model = model or tf_keras.Sequential([Mine(input_shape=(2, 4)), summing])
    model.save_weights(folder / "weights.h5")
    (folder / "model.json").write_text(json.dumps(json.loads(model.to_json()) | {"keras_version": "2.2.4"}))
    (folder / "own.py").write_text(CODE.format(result, shape))
    return {"weights": folder / "weights.h5", "code": [folder / "own.py"], "saved_by": "keras==2.2.4"}


@pytest.mark.parametrize("load", [legacy_opt.load_model, migration.load_model])
def test_the_next_layer_is_built_for_the_declared_size(tmp_path, load):
    options = files(tmp_path, "K.reshape(x, (K.shape(x)[0], -1))", "shape[0], shape[1] * shape[2]")
    np.testing.assert_allclose(load(tmp_path / "model.json", **options)(X), [[28], [92]])


@pytest.mark.parametrize("load", [legacy_opt.load_model, migration.load_model])
def test_a_wrong_rank_before_a_dense_layer_is_a_gap(tmp_path, load):
    options = files(tmp_path, "K.reshape(x, (-1, 1, 8))", "shape[0], 8")
    with pytest.warns(legacy_opt.IncompleteWarning, match="is not its true one"):
        load(tmp_path / "model.json", **options)


@pytest.mark.parametrize("load", [legacy_opt.load_model, migration.load_model])
def test_a_wrong_length_does_no_harm_where_no_weight_depends_on_it(tmp_path, load):
    model = tf_keras.Sequential([tf_keras.layers.Dense(1, kernel_initializer="ones", input_shape=(None, 4)), Mine()])
    options = files(tmp_path, "K.sum(x, -1)", "shape[0], 5", model)
    np.testing.assert_allclose(load(tmp_path / "model.json", **options).predict_on_batch(X), [[6, 22], [38, 54]])
