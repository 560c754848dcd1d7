"""What own code computes otherwise than on its release is reported, or repeated."""

import json
import shutil
import warnings

import h5py
import numpy as np
import pytest

import legacy_opt
import migration
from tests.support.cases import Case
from tests.support.writing import written

CODE = """
import keras
from keras import backend as K


class Penalty(keras.regularizers.Regularizer):
    def __call__(self, x):
        return K.sum(x)


def holding(make):
    class Own(keras.layers.Layer):
        def __init__(self, **kwargs):
            super().__init__(**kwargs)
            self.inner = make()

        def call(self, x):
            return self.inner(x)

    return Own


Steep = holding(lambda: keras.layers.LeakyReLU(1.5))
Gentle = holding(lambda: keras.layers.LeakyReLU(0.5))
Dilated = holding(lambda: keras.layers.Conv2DTranspose(1, 1, dilation_rate=2, use_bias=False))
Penalized = holding(lambda: keras.layers.Dense(1, use_bias=False, kernel_regularizer=Penalty()))
Normalizing = holding(lambda: keras.layers.BatchNormalization(epsilon=1e-8, center=False, scale=False))


class Collecting(Penalized):
    def build(self, shape):
        self.inner.build(shape)
        self.add_loss(self.inner.losses)


class Around(keras.layers.Wrapper):
    def __init__(self, **kwargs):
        super().__init__(keras.layers.Activation("relu", activity_regularizer="l2"), **kwargs)

    def call(self, x):
        return 2 * self.layer.call(x)

    @classmethod
    def from_config(cls, config):
        return cls(**config)


class PenalizingTwice(keras.layers.Layer):
    def build(self, shape):
        self.activity_regularizer = Penalty()

    def call(self, x):
        self.add_loss(self.activity_regularizer(x))
        return 0 * x + 1


def pooled(x):
    return K.pool2d(x, (1, 1))


class Pooling(keras.layers.Layer):
    def call(self, x):
        return pooled(x)


class AddingALoss(keras.layers.Layer):
    def call(self, x):
        self.add_loss(K.mean(x))
        return 1 * x


def by_phase(t, y):
    return K.in_train_phase(K.square(t - y), K.abs(t - y))
"""


def file_with(folder, name, version, loss="mse", **options):
    layer = {"class_name": name, "config": {"name": "own", "batch_input_shape": [None, 2, 2, 1]}}
    return written(folder, version, [layer], loss, CODE, **options)


def problems(folder, name, saved_by, *args, **options):
    path, code = file_with(folder, name, *args, **options)
    return " ".join(
        migration.convert(path, folder / "new.keras", code=[code], saved_by=saved_by, verify=False).problems
    )


@pytest.mark.parametrize(
    ("name", "tensorflow", "is_reported"),
    [("Steep", "1.14", True), ("Steep", "1.15", False), ("Gentle", "1.14", False)],
)
def test_an_old_mistake_in_a_sublayer(tmp_path, name, tensorflow, is_reported):
    found = problems(tmp_path, name, f"keras==2.2.4 tensorflow=={tensorflow}", "2.2.4")
    assert ("In your layer 'own'" in found and "leaky ReLU" in found) == is_reported


@pytest.mark.parametrize(("keras", "is_reported"), [("2.2.2", True), ("2.2.4", False)])
def test_a_setting_of_a_sublayer_that_had_no_effect(tmp_path, keras, is_reported):
    found = problems(tmp_path, "Dilated", None, keras, arrays=[np.ones((1, 1, 1, 1))])
    assert ("dilation_rate that it did not apply" in found) == is_reported


@pytest.mark.parametrize(("backend", "is_reported"), [("theano", True), ("tensorflow", False)])
def test_a_window_on_theano(tmp_path, backend, is_reported):
    assert ("calls `pool2d`" in problems(tmp_path, "Pooling", None, "2.2.4", backend=backend)) == is_reported


@pytest.mark.parametrize(("tensorflow", "is_reported"), [("2.1", True), ("2.2", False)])
def test_a_phase_in_a_loss(tmp_path, tensorflow, is_reported):
    found = problems(tmp_path, "Gentle", f"tensorflow=={tensorflow}", "2.3.0-tf", "by_phase")
    assert ("`by_phase` asks for the training phase" in found) == is_reported


@pytest.mark.parametrize(("keras", "epsilon"), [("2.2.4", 1.001e-5), ("2.2.0", 1e-8)])
def test_the_fused_kernel_raises_the_epsilon_of_a_sublayer(tmp_path, keras, epsilon):
    path, code = file_with(tmp_path, "Normalizing", keras, arrays=[[0], [0]])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", legacy_opt.IncompleteWarning)
        model = legacy_opt.load_model(path, code=[code], compile=False)
    np.testing.assert_allclose(model(np.ones((1, 2, 2, 1))), np.full((1, 2, 2, 1), epsilon**-0.5), rtol=1e-5)


def test_a_sublayer_needs_no_config(tmp_path):
    assert "In your layer" not in problems(tmp_path, "Penalized", None, "2.2.4", arrays=[[[1]]])


@pytest.mark.parametrize(("name", "is_reported"), [("AddingALoss", True), ("Gentle", False)])
def test_a_loss_that_each_gpu_added(tmp_path, name, is_reported):
    path = shutil.copy(Case("multi-gpu").source, tmp_path / "old.h5")
    with h5py.File(path, "r+") as file:
        stored = json.loads(file.attrs["model_config"])
        stored["config"]["layers"][3]["config"]["layers"].append({"class_name": name, "config": {"name": "own"}})
        file.attrs["model_config"] = json.dumps(stored)
    (tmp_path / "own.py").write_text(CODE)
    report = migration.convert(path, tmp_path / "new.keras", code=[tmp_path / "own.py"], verify=False)
    assert ("once for each GPU" in " ".join(report.problems)) == is_reported


def test_penalties_that_the_code_collects(tmp_path):
    assert "a second time" in problems(tmp_path, "Collecting", None, "2.2.4", arrays=[[[1]]])


def test_an_activity_penalty_inside_a_wrapper(tmp_path):
    assert "to the output of your wrapper 'own'" in problems(tmp_path, "Around", None, "2.2.4")


def test_an_activity_penalty_is_summed_whoever_applies_it(tmp_path):
    path, code = file_with(tmp_path, "PenalizingTwice", "2.2.4")
    ones = np.ones((3, 2, 2, 1), "float32")
    assert migration.load_model(path, code=[code]).test_on_batch(2 * ones, ones) == pytest.approx(24 + 12)


@pytest.mark.parametrize(("metric", "is_asked"), [("categorical_crossentropy", True), ("binary_crossentropy", False)])
def test_the_release_matters_to_a_metric_that_takes_other_logits(tmp_path, metric, is_asked):
    layer = {
        "class_name": "Activation",
        "config": {"name": "a", "activation": "sigmoid", "batch_input_shape": [None, 2]},
    }
    path, _ = written(tmp_path, "2.4.0", [layer], "binary_crossentropy", "", metrics=[metric])
    assert ("leave their logits" in str(migration.inspect(path))) == is_asked
