"""Models that were ported by hand get the arrays of the old ones, and then take the same steps."""

import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras

import migration
import modern_opt
from tests.support.cases import Case

X = np.linspace(-1, 1, 12, dtype="float32").reshape(4, 3)


def network(library, units=3):
    layers = library.layers
    return library.Sequential([library.Input((3,)), layers.Dense(3), layers.BatchNormalization(), layers.Dense(units)])


def step(model, optimizer):
    variables = model.trainable_variables
    gradients = [tf.reshape(tf.sin(tf.range(1.0, 1 + np.prod(v.shape)) + i), v.shape) for i, v in enumerate(variables)]
    optimizer.apply_gradients(zip(gradients, variables, strict=True))


def assert_same(new, old):
    for got, wanted in zip(new.get_weights(), old.get_weights(), strict=True):
        np.testing.assert_allclose(got, wanted, atol=1e-6)


@pytest.mark.parametrize("cls", [tf_keras.optimizers.legacy.Adam, tf_keras.optimizers.Adam], ids=["V2", "2.11"])
def test_the_checkpoint_of_a_gan(tmp_path, cls):
    old = {"g": network(tf_keras), "d": network(tf_keras), "g_opt": cls(0.1, 0.5), "d_opt": cls(0.2, 0.5)}
    for key in "gdd":
        step(old[key], old[f"{key}_opt"])
    tf.train.CheckpointManager(tf.train.Checkpoint(**old, epoch=tf.Variable(7)), tmp_path, 1).save()
    new = {"g": network(keras), "d": network(keras)} | {f"{key}_opt": keras.optimizers.Adam(beta_1=0.5) for key in "gd"}
    result = migration.restore(tmp_path, new)
    assert (len(result.arrays), result.problems, result.left_behind) == (2 * (8 + 12 + 2), [], ["epoch: counter, at 7"])
    assert "gamma" in str(result)
    for key in "gd":
        step(old[key], old[f"{key}_opt"])
        step(new[key], new[f"{key}_opt"])
        assert_same(new[key], old[key])
    with pytest.raises(migration.MigrationError, match="holds 2 models") as caught:
        migration.restore(tmp_path, new["g"])
    assert "d_opt: optimizer of d" in caught.value.remedy


def test_an_h5_file_of_2018_trains_on_as_on_its_stack():
    case = Case("k224-adam")
    shapes = [variable.shape for variable in migration.load_model(case.source).weights]
    model = keras.models.clone_model(migration.load_model(case.source))
    model.compile(modern_opt.Adam.from_config(migration.load_model(case.source).optimizer.get_config()), "mse")
    assert len(migration.restore(case.source, model).arrays) == 3 * len(shapes) + 1
    case.assert_reproduced_by(model)


def towers(library, order):
    class Towers(library.Model):
        def __init__(self):
            super().__init__()
            for name in order:
                setattr(self, name, library.layers.Dense(3))

        def call(self, x):
            return self.left(x) - self.right(x)

    model = Towers()
    model(X)
    return model


def test_attributes_decide_before_order(tmp_path):
    old, new = towers(tf_keras, ["left", "right"]), towers(keras, ["right", "left"])
    old.save_weights(tmp_path / "ckpt")
    assert {array.found_by for array in migration.restore(tmp_path / "ckpt", new).arrays} == {"name"}
    np.testing.assert_allclose(new(X), old(X), atol=1e-6)


def test_a_misfit_changes_nothing_and_another_setting_is_reported(tmp_path):
    old = network(tf_keras)
    old.compile(tf_keras.optimizers.legacy.Adam(beta_1=0.5), "mse")
    old.train_on_batch(X, X)
    old.save_weights(tmp_path / "ckpt")
    for new, optimizer, cause in ((network(keras, 2), "adam", "does not fit"), (network(keras), "rmsprop", "RMSprop")):
        new.compile(optimizer, "mse")
        before = new.get_weights()
        with pytest.raises(migration.MigrationError, match=cause):
            migration.restore(tmp_path / "ckpt", new)
        np.testing.assert_equal(new.get_weights(), before)
    new.compile("adam", "mse")
    assert migration.restore(tmp_path / "ckpt", new).problems == [
        "The old optimizer had beta_1=0.5, and this one has 0.9."
    ]
