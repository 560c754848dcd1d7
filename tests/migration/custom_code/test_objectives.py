"""The user's losses and metrics, on a layer that doubles its input."""

import numpy as np
import pytest

import legacy_opt
import migration
from tests.support.writing import written

pytestmark = pytest.mark.slow

CODE = """
import tensorflow as tf
from tensorflow import keras


def unreduced(t, y):
    return tf.abs(t - y)


def outside(t, y):
    return tf.py_function(lambda t, y: abs(t - y).numpy().max(), [t, y], tf.float32)


def of_values(t, y):
    return abs(t.numpy() - y.numpy()).max()


class Called:
    def __call__(self, t, y):
        return tf.abs(t - y)


class Total(keras.metrics.Metric):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.total = self.add_weight("total", initializer="zeros")

    def update_state(self, t, y, sample_weight=None):
        self.total.assign_add(tf.reduce_sum(tf.abs(t - y)))

    def result(self):
        return self.total


class Dynamic(keras.layers.Layer):
    def __init__(self, **kwargs):
        super().__init__(dynamic=True, **kwargs)

    def call(self, x):
        return x * float(x.numpy().max())

    def compute_output_shape(self, shape):
        return shape
"""
X = np.array([[1, 2], [3, 4]], "float32")


def doubling(folder, loss, metrics=(), width=2, version="2.8.0", before=()):
    dense = {"class_name": "Dense", "config": {"name": "dense", "units": width, "use_bias": False}}
    first = {"class_name": "InputLayer", "config": {"name": "x", "batch_input_shape": [None, width]}}
    return written(folder, version, [first, *before, dense], loss, CODE, [2 * np.eye(width)], metrics)


def converted(folder, *args, hosted=False, verify=False, **options):
    path, code = doubling(folder, *args, **options)
    report = migration.convert(path, folder / "new.keras", code=[code], hosted=hosted, verify=verify)
    assert not report.problems, report
    return migration.load_model(folder / "new.keras", code=[code])


@pytest.mark.parametrize("hosted", [False, True])
def test_a_weight_belongs_to_its_sample_though_the_loss_keeps_its_columns(tmp_path, hosted):
    model = converted(tmp_path, "unreduced", hosted=hosted)
    assert model.test_on_batch(X, 0 * X, np.array([1.0, 0.0])) == pytest.approx((2 + 4) / 4)


def test_a_metric_from_a_py_function(tmp_path):
    model = converted(tmp_path, "mae", ["outside"], verify=True)
    assert not model.run_eagerly
    assert model.test_on_batch(X, 0 * X) == pytest.approx([5, 8])


def test_a_callable_object_needs_no_from_config(tmp_path):
    model = converted(tmp_path, {"class_name": "Called", "config": {}})
    assert model.test_on_batch(X, 0 * X) == pytest.approx(5)


def test_a_hosted_metric_gets_a_vector_of_targets_as_a_column(tmp_path):
    model = converted(tmp_path, "mae", [{"class_name": "Total", "config": {"name": "total"}}], width=1, hosted=True)
    assert model.test_on_batch(X[:, :1], np.array([1.0, 4.0], "float32"))[1] == pytest.approx(1 + 2)


@pytest.mark.filterwarnings("ignore::legacy_opt.IncompleteWarning")
def test_a_metric_that_needs_values_runs_eagerly(tmp_path):
    new = converted(tmp_path, "mae", ["of_values"])
    old = legacy_opt.load_model(tmp_path / "old.h5", code=[tmp_path / "own.py"])
    for model in (new, old):
        assert model.train_on_batch(X, 0 * X) == pytest.approx([5, 8])


def test_a_dynamic_layer_trains(tmp_path):
    model = converted(tmp_path, "mae", before=[{"class_name": "Dynamic", "config": {"name": "own"}}])
    assert model.train_on_batch(X, 0 * X) == pytest.approx(4 * 5)
