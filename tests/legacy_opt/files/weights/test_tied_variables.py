"""One variable in layers that are not one layer. The expected losses are those of the model before it was saved."""

import textwrap

import keras
import numpy as np
import pytest
import tf_keras

import migration

X, T = np.linspace(-1, 1, 24, dtype="float32").reshape(4, 3, 2), np.ones((4, 2), "float32")
SOURCE = """
    import tf_keras
    from tf_keras import layers as L

    def build():
        cell = L.GRUCell(2)
        model = tf_keras.Sequential([tf_keras.Input((3, 2)), {}])
        model.compile(tf_keras.optimizers.legacy.SGD(0.5), "mse")
        return model
"""
TWO_RNNS, ONE_STACK = "L.RNN(cell, return_sequences=True), L.RNN(cell)", "L.RNN([cell, cell])"


def saved(folder, layers):
    source, names = textwrap.dedent(SOURCE.format(layers)), {}
    (folder / "own.py").write_text(source)
    exec(source, names)
    model = names["build"]()
    model.save(folder / "model.h5")
    return model


def test_a_cell_in_two_rnns_is_reported(tmp_path):
    saved(tmp_path, TWO_RNNS)
    (gap,) = migration.inspect(tmp_path / "model.h5").gaps
    assert "were one variable" in gap


def test_one_cell_twice_in_a_stack_asks_for_the_code(tmp_path, out):
    saved(tmp_path, ONE_STACK)
    with pytest.raises(migration.MigrationError, match=r"(?s)stack one cell.*--build"):
        migration.convert(tmp_path / "model.h5", out)


def test_namesakes_with_other_values_are_apart(tmp_path):
    inputs = tf_keras.Input((2,))
    towers = [tf_keras.Sequential([tf_keras.layers.Dense(2, input_dim=2, name="dense")]) for _ in range(2)]
    model = tf_keras.Model(inputs, towers[1](towers[0](inputs)))
    assert model.weights[0].name == model.weights[2].name
    model.compile(tf_keras.optimizers.legacy.SGD(), "mse")
    model.save(tmp_path / "model.h5")
    assert migration.inspect(tmp_path / "model.h5").gaps == []


@pytest.mark.parametrize("layers", [TWO_RNNS, ONE_STACK])
def test_the_code_keeps_them_one(tmp_path, out, layers):
    model = saved(tmp_path, layers)
    report = migration.convert(tmp_path / "model.h5", out, build=f"{tmp_path / 'own.py'}:build")
    assert report.status == "verified"
    converted = keras.saving.load_model(out)
    for _ in range(3):
        assert converted.train_on_batch(X, T) == pytest.approx(model.train_on_batch(X, T), 1e-4)
        converted.reset_metrics()
