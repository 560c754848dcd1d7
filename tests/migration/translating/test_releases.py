"""The user's code computes as it did on the release that wrote the file. The expected numbers are plain arithmetic."""

import h5py
import keras
import numpy as np
import pytest

import legacy_opt
import migration
from tests.support.writing import written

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


def own_accuracy(y_true, y_pred):
    return keras.metrics.binary_accuracy(y_true + 2, 2 * y_pred) + 0 * K.sum(y_pred)


def with_variables(y_true, y_pred):
    return K.sum(K.variable([3.0]) * y_pred + K.ones((1,)) + K.zeros((1,)) + K.eye(1), -1)


def own_crossentropy(y_true, y_pred):
    return K.binary_crossentropy(y_true, y_pred)
"""
X, ZEROS = np.full((2, 1), 0.5, "float32"), np.zeros((2, 1), "float32")


def from_keras_224(folder, loss, **settings):
    layer = {"class_name": "Doubling", "config": {"name": "double", "batch_input_shape": [None, 1], **settings}}
    return written(folder, "2.2.4", [layer], loss, CODE)


@pytest.mark.parametrize(
    ("loss", "settings", "wanted"),
    [
        ("own_hinge", {}, 1.0),  # A target of 0 became -1 only later, which would give 2.
        ("own_accuracy", {}, 1.0),  # It rounded, where it now compares with 0.5.
        ("with_variables", {}, 5.0),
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


TF2_CODE = """
import tensorflow as tf
from tensorflow import keras


def told_logits(y_true, y_pred):
    return keras.losses.BinaryCrossentropy(from_logits=True)(y_true, y_pred)


def one_number(y_true, y_pred):
    return keras.losses.MeanSquaredError()(y_true, y_pred)


def linear(y_true, y_pred):
    return tf.reduce_mean(y_true * y_pred)


class Doubled(keras.losses.MeanSquaredError):
    def __call__(self, y_true, y_pred, sample_weight=None):
        return 2 * super().__call__(y_true, y_pred, sample_weight)


def steep(x):
    return tf.sigmoid(20 * x)


class Head(keras.layers.Layer):
    def call(self, x):
        return tf.sigmoid(20 * x)


class Told(keras.metrics.Mean):
    def update_state(self, y_true, y_pred, sample_weight=None):
        return super().update_state(told_logits(y_true, y_pred))


class OwnSGD(keras.optimizers.SGD):
    pass


class OwnSoftmax(keras.layers.Softmax):
    pass
"""
MASKING = {"class_name": "Masking", "config": {"name": "masking", "batch_input_shape": [None, 2, 1]}}
SIGMOID = {
    "class_name": "Activation",
    "config": {"name": "a", "activation": "sigmoid", "batch_input_shape": [None, 2, 1]},
}
SOFTMAX = {"class_name": "OwnSoftmax", "config": {"name": "own", "axis": 1}}
STEEP = {"class_name": "Activation", "config": SIGMOID["config"] | {"activation": "steep"}}
HEAD = {"class_name": "Head", "config": {"name": "head", "batch_input_shape": [None, 2, 1]}}
TOLD = {"class_name": "BinaryCrossentropy", "config": {"name": "told", "reduction": "auto", "from_logits": True}}
DENSE = {"class_name": "Dense", "config": {"name": "fc", "units": 1, "batch_input_shape": [None, 1]}}
DOUBLED = {"class_name": "Doubled", "config": {"name": "doubled", "reduction": "auto"}}
STEPS = np.array([[[2], [0]]], "float32")


def softplus(x):
    return np.log1p(np.exp(x)).mean()


@pytest.mark.parametrize(
    ("release", "layers", "loss", "wanted"),
    [
        ("2.1", [SIGMOID], "told_logits", softplus(1 / (1 + np.exp(-STEPS)))),
        ("2.4", [SIGMOID], "told_logits", softplus(STEPS)),
        ("2.1", [STEEP], "binary_crossentropy", softplus(20 * STEPS)),  # Clipped, the 40 would count as 15.
        ("2.4", [HEAD], "binary_crossentropy", softplus(20 * STEPS)),
        ("2.4", [MASKING], "one_number", 2 * 0.5),  # The mean of 4 and 0, times the share of unmasked steps.
        ("2.1", [MASKING], DOUBLED, 2),
        ("2.4", [MASKING], DOUBLED, 4),
        ("2.1", [MASKING, SOFTMAX], "mse", (1 + np.exp(-2)) ** -2 / 2),  # Only the loss takes the mask.
    ],
)
def test_loss_classes_and_subclasses(release, layers, loss, wanted, tmp_path):
    version = {"2.1": "2.2.4-tf", "2.4": "2.4.0"}[release]
    source, code = written(tmp_path, version, layers, loss, TF2_CODE)
    options = {"code": code, "saved_by": f"tensorflow=={release}"}
    models = [legacy_opt.load_model(source, **options), migration.load_model(source, **options)]
    assert [float(model.test_on_batch(STEPS, 0 * STEPS)) for model in models] == pytest.approx([wanted] * 2)


@pytest.mark.parametrize("hosted", [False, True])
def test_targets_may_lack_the_last_axis_of_size_1(hosted, tmp_path):
    source, code = written(tmp_path, "2.4.0", [SIGMOID], "linear", TF2_CODE)
    model = migration.load_model(source, code=code, hosted=hosted)
    x, targets = np.array([[[0], [99]], [[-99], [-99]]], "float32"), np.array([[4, 0], [0, 8]], "float32")
    assert model.test_on_batch(x, targets) == pytest.approx(4 * 0.5 / 4)


@pytest.mark.parametrize("hosted", [False, True])
def test_a_linear_loss_is_logged_before_the_update(hosted, tmp_path):
    source, code = written(tmp_path, "2.4.0", [DENSE], "linear", TF2_CODE, [[[1]], [0]])
    model, ones = migration.load_model(source, code=code, hosted=hosted), np.ones((2, 1), "float32")
    for step in range(20):
        model.reset_metrics()
        assert model.train_on_batch(ones, ones) == pytest.approx(1 - 0.2 * step, abs=1e-5)


@pytest.mark.parametrize(("release", "version", "step"), [("2.1", "2.2.4-tf", 0.1), ("2.4", "2.4.0", 0.01)])
def test_an_own_optimizer_clips_only_where_its_release_did(release, version, step, tmp_path):
    source, code = written(tmp_path, version, [DENSE], "linear", TF2_CODE, [[[1]], [0]])
    with h5py.File(source, "r+") as file:
        text = file.attrs["training_config"].replace('"class_name": "SGD"', '"class_name": "OwnSGD"')
        file.attrs["training_config"] = text.replace('"name": "SGD"', '"name": "SGD", "clipvalue": 0.1')
    for load in (legacy_opt.load_model, migration.load_model):
        model = load(source, code=code, saved_by=f"tensorflow=={release}")
        model.train_on_batch(np.ones((2, 1)), np.ones((2, 1)))
        assert model.get_weights()[1] == pytest.approx([-step])


def test_an_own_sigmoid_was_taken_for_logits_when_the_loss_was_told_so(tmp_path):
    source, code = written(tmp_path, "2.4.0", [HEAD], TOLD, TF2_CODE)
    report = migration.convert(source, code=code, saved_by="tensorflow==2.4")
    loss = migration.load_model(report.output, code=code).test_on_batch(STEPS, 0 * STEPS)
    assert loss == pytest.approx(softplus(np.array([1, 0.5])))


@pytest.mark.parametrize("hosted", [False, True])
def test_a_metric_class_follows_the_release(hosted, tmp_path):
    metric = {"class_name": "Told", "config": {"name": "told", "dtype": "float32"}}
    source, code = written(tmp_path, "2.2.4-tf", [SIGMOID], "mse", TF2_CODE, metrics=[metric])
    options = {"code": code, "saved_by": "tensorflow==2.1"}
    for model in (legacy_opt.load_model(source, **options), migration.load_model(source, hosted=hosted, **options)):
        assert model.test_on_batch(STEPS, 0 * STEPS)[1] == pytest.approx(softplus(1 / (1 + np.exp(-STEPS))))
