"""Custom layers whose constructor does not fit the config that they saved."""

import numpy as np
import pytest

import legacy_opt
import migration
from tests.support.writing import written

CODE = """
import keras


class Scale(keras.layers.Layer):
    def build(self, shape):
        self.gain = self.add_weight(name="gain", shape=(1,), initializer="ones")

    def call(self, x):
        return x * self.gain


class Bare(Scale):
    def __init__(self):
        super().__init__()


class Swallowing(Scale):
    def __init__(self, **kwargs):
        super().__init__()


class Naming(Scale):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.name, self.dtype = "fixed", "float32"


class Sized(Scale):
    def __init__(self, size, **kwargs):
        super().__init__(**kwargs)


class Annealed(Scale):
    def build(self, shape):
        super().build(shape)
        self.heat = keras.backend.variable([[1]])


class Asking(Scale):
    def __init__(self, start, penalty, **kwargs):
        super().__init__(**kwargs)
        self.start, self.penalty = keras.initializers.get(start), keras.regularizers.get(penalty)

    def call(self, x):
        self.add_loss(self.penalty(self.gain))
        return x * self.gain
"""
X = np.ones((1, 1), "float32")


def file_with(folder, name, **settings):
    first = {"class_name": "InputLayer", "config": {"name": "x", "batch_input_shape": [None, 1]}}
    own = {"class_name": name, "config": {"name": "own", "trainable": True, "dtype": "float32", **settings}}
    return written(folder, "2.2.4", [first, own], "mse", CODE, [[3]])


@pytest.mark.parametrize("name", ["Bare", "Swallowing", "Naming"])
def test_a_layer_has_its_saved_name(tmp_path, name):
    path, code = file_with(tmp_path, name)
    assert legacy_opt.load_model(path, code=[code], compile=False).get_layer("own")(X) == 3


@pytest.mark.parametrize("name", ["Bare", "Swallowing"])
def test_a_layer_stays_frozen(tmp_path, name):
    path, code = file_with(tmp_path, name, trainable=False)
    assert not legacy_opt.load_model(path, code=[code], compile=False).trainable_weights


def test_an_argument_that_was_not_saved_is_named_with_the_way_forward(tmp_path, out):
    path, code = file_with(tmp_path, "Sized")
    with pytest.raises(migration.MigrationError, match=r"(?s)Sized cannot be made.*'size'.*--build"):
        migration.convert(path, out, code=[code])


def test_objects_that_get_config_returned_as_they_were(tmp_path):
    start = {"class_name": "GlorotUniform", "config": {"seed": None}, "__passive_serialization__": True}
    penalty = {"class_name": "L2", "config": {"l2": 0.5}, "__passive_serialization__": True}
    path, code = file_with(tmp_path, "Asking", start=start, penalty=penalty)
    assert migration.load_model(path, code=[code]).test_on_batch(X, 3 * X) == 0.5 * 3**2


def test_a_variable_of_one_number_may_have_axes(tmp_path):
    path, code = file_with(tmp_path, "Annealed")
    with pytest.warns(legacy_opt.IncompleteWarning, match="own.heat"):
        legacy_opt.load_model(path, code=[code])
