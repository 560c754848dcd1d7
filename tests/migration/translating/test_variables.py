"""Variables of the user's code that are no weights. The expected numbers are plain arithmetic."""

import numpy as np
import pytest

import legacy_opt
import migration
from tests.support.writing import written

CODE = """
import keras
import numpy as np
from keras import backend as K

BETA = K.variable(0.25)


def annealed(y_true, y_pred):
    return BETA * K.mean(K.square(y_true - y_pred), -1)


def weighted_by(weights):
    weights = K.variable(weights)

    def weighted(y_true, y_pred):
        return K.sum(weights * K.square(y_true - y_pred), -1)

    return weighted


weighted = weighted_by(np.array([1.0, 10.0]))


class Masked(keras.layers.Layer):
    def build(self, shape):
        self.keep, self.shift, self.scale = K.variable([1.0, 0.0]), K.variable([0.0, 0.0]), K.variable([1.0, 1.0])
        self.trainable_weights.append(self.scale)
        self.trainable_weights.append(self.shift)

    def call(self, x):
        return x * self.scale * self.keep + self.shift


class Warming(keras.layers.Layer):
    def __init__(self, beta=0.5, **kwargs):
        super().__init__(**kwargs)
        self.beta = K.variable(beta)

    def call(self, x):
        return self.beta * x


class Remembering(Warming):
    def get_config(self):
        return dict(super().get_config(), beta=float(K.get_value(self.beta)))
"""
ONES, ZEROS = np.ones((2, 2), "float32"), np.zeros((2, 2), "float32")


def from_keras_224(folder, class_name, loss="mse", arrays=(), **settings):
    layer = {"class_name": class_name, "config": {"name": "own", "batch_input_shape": [None, 2], **settings}}
    return written(folder, "2.2.4", [layer], loss, CODE, arrays)


def test_an_array_in_a_closure_is_a_constant_that_the_check_can_read(tmp_path):
    source, code = from_keras_224(tmp_path, "Activation", "weighted", activation="linear")
    report = migration.convert(source, code=code)
    assert report.status == "verified", report
    assert migration.load_model(report.output, code=code).test_on_batch(ONES, ZEROS) == pytest.approx(11)


@pytest.mark.parametrize(
    ("layer", "loss", "gap"),
    [("Remembering", "annealed", r"`BETA`.* at 0\.25"), ("Warming", "mse", r"`own\.beta`.* at 0\.5")],
)
def test_a_number_that_a_callback_may_have_changed_is_reported(layer, loss, gap, tmp_path):
    source, code = from_keras_224(tmp_path, layer, loss)
    for load in (legacy_opt.load_model, migration.load_model):
        with pytest.warns(legacy_opt.IncompleteWarning, match=gap) as caught:
            load(source, code=code)
        assert sum("no file holds its last value" in str(warning.message) for warning in caught) == 1


def test_a_variable_that_the_layer_does_not_list_needs_no_array_and_does_not_train(tmp_path):
    source, code = from_keras_224(tmp_path, "Masked", arrays=[[2, 3], [1, 5]])
    report = migration.convert(source, code=code)
    assert report.status == "verified", report
    for model in (migration.load_model(report.output, code=code), legacy_opt.load_model(source, code=code)):
        np.testing.assert_allclose(model.predict_on_batch(ONES)[0], [3, 5])
        model.train_on_batch(ONES, ZEROS)
        np.testing.assert_allclose(model.predict_on_batch(ONES)[0], [2.4, 4.5], rtol=1e-6)


def test_it_takes_an_array_where_the_file_has_one(tmp_path):
    source, code = from_keras_224(tmp_path, "Warming", arrays=[4.0])
    np.testing.assert_allclose(migration.load_model(source, code=code).predict_on_batch(ONES), 4)
