"""The expected numbers are those of the model in tf_keras that wrote each SavedModel."""

import numpy as np
import pytest
import tf_keras
from tf_keras import layers

import legacy_opt
import migration

X = np.linspace(-1, 1, 24, dtype="float32").reshape(4, 3, 2)
L2 = tf_keras.regularizers.l2(0.5)


def saved(model, folder):
    model.compile("sgd", "mse")
    model.save(folder / "old")
    return folder / "old"


def dense(**options):
    return tf_keras.Sequential([layers.Dense(2, input_shape=(2,), name="fc", **options)])


@pytest.mark.parametrize(("on_layer", "regularizer"), [(True, None), (False, L2)])
def test_an_added_penalty_is_reported(on_layer, regularizer, tmp_path, out):
    model = dense(kernel_regularizer=regularizer)
    (model.layers[0] if on_layer else model).add_loss(lambda: L2(model.layers[0].kernel))
    report = migration.convert(saved(model, tmp_path), out)
    assert report.status == "partial"
    assert "is left out. It was on fc/kernel." in str(report)


def test_a_regularizer_that_never_applied_gets_a_note(tmp_path, out):
    model = dense()
    model.layers[0].bias_regularizer = L2
    report = migration.convert(saved(model, tmp_path), out)
    assert any("The regularizers of fc/bias did not apply" in note for note in report.notes)


@pytest.mark.slow
def test_the_states_of_rnns_are_restored_or_noted_and_their_regularizers_are_known(tmp_path, out):
    cells = [layers.LSTMCell(3, recurrent_regularizer=L2), layers.GRUCell(2, kernel_regularizer=L2)]
    model = tf_keras.Sequential([layers.RNN(cells, stateful=True, batch_input_shape=X.shape)])
    from_zeros = model.predict_on_batch(X)
    path = saved(model, tmp_path)
    going_on = model.predict_on_batch(X)
    assert abs(going_on - from_zeros).max() > 1e-3
    np.testing.assert_allclose(legacy_opt.load_model(path).predict_on_batch(X), going_on, atol=1e-6)
    report = migration.convert(path, out)
    assert report.status == "verified", str(report)
    assert any("They start from zeros" in note for note in report.notes)
    assert any("fails on stacked LSTM cells" in note for note in report.notes)
    assert not any("regularizers" in note for note in report.notes)


def test_an_activity_penalty_of_a_layer_without_source_is_averaged(tmp_path):
    class Doubling(layers.Layer):
        def call(self, x):
            return 2 * x

    model = tf_keras.Sequential([tf_keras.Input((2,)), Doubling(activity_regularizer=L2)])
    x = X[:, 0]
    new = migration.load_model(saved(model, tmp_path))
    assert new.test_on_batch(x, 2 * x) == pytest.approx(0.5 * np.sum((2 * x) ** 2) / len(x))


def test_the_mark_of_a_missing_config_is_no_argument_of_a_subclass(tmp_path):
    class Own(tf_keras.Model):
        def __init__(self):
            super().__init__()

        def call(self, x):
            return 2 * x

        def get_config(self):
            return {"layer was saved without config": True}  # As TensorFlow 2.4 wrote it.

    model = Own()
    model(X)
    loaded = legacy_opt.load_model(saved(model, tmp_path), custom_objects={"Own": Own})
    np.testing.assert_array_equal(loaded.predict_on_batch(X), 2 * X)
