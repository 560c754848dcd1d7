import keras
import numpy as np
import pytest
import tf_keras

import legacy_opt
import migration

X = np.array([[1, 2], [-1, 0.5]], "float32")


@pytest.mark.filterwarnings("ignore:You are saving your model as an HDF5")
@pytest.mark.parametrize("is_sequential", [True, False])
def test_a_frozen_base_can_be_unfrozen(is_sequential, tmp_path, out):
    layers, inputs = tf_keras.layers, [tf_keras.Input((2,)) for _ in range(2)]
    inner = tf_keras.Sequential([layers.Dense(2, input_shape=(2,)), layers.BatchNormalization()])
    if is_sequential:
        base = tf_keras.Sequential([inner], name="base")
    else:
        base = tf_keras.Model(inputs[0], inner(inputs[0]), name="base")
    base.trainable = False
    old = tf_keras.Model(inputs[1], layers.Dense(1)(base(inputs[1])))
    old.save(tmp_path / "old.h5")
    migration.convert(tmp_path / "old.h5", out, verify=False)
    model = keras.saving.load_model(out)
    assert len(model.trainable_weights) == 2
    model.get_layer("base").trainable = base.trainable = True
    assert len(model.trainable_weights) == len(old.trainable_weights) == 6


def after_a_step(folder, momentum, before=lambda old: None, after=lambda old: None):
    old = tf_keras.Sequential([tf_keras.layers.Dense(2, input_shape=(2,), name="fc")])
    before(old)
    old.compile(tf_keras.optimizers.legacy.SGD(0.1, momentum), "mse")
    old.train_on_batch(X, X)
    after(old)
    old.save(folder / "old.h5")
    return folder / "old.h5", old


def assert_same_steps(new, old):
    for _ in range(3):
        new.reset_metrics()
        assert new.train_on_batch(X, X) == pytest.approx(old.train_on_batch(X, X), rel=1e-5)


def test_one_frozen_variable_is_reported_and_the_remedy_works(tmp_path):
    path, old = after_a_step(tmp_path, 0.5, before=lambda old: setattr(old.layers[0].bias, "_trainable", False))
    with pytest.warns(legacy_opt.IncompleteWarning, match="never fc/bias"):
        new = migration.load_model(path)
    new.layers[0].bias.trainable = False
    assert_same_steps(new, old)


def test_a_momentum_that_never_applied_is_reported_and_the_remedy_works(tmp_path):
    path, old = after_a_step(tmp_path, 0.0, after=lambda old: setattr(old.optimizer, "momentum", 0.9))
    with pytest.warns(legacy_opt.IncompleteWarning, match="no state for its momentum"):
        migration.load_model(path)
    assert_same_steps(migration.load_model(path, optimizer={"class_name": "SGD", "config": {"lr": 0.1}}), old)


def test_a_new_head_with_the_old_optimizer_keeps_its_state(tmp_path):
    first = tf_keras.Sequential([tf_keras.layers.Dense(2, input_shape=(2,)), tf_keras.layers.Dense(2)])
    old, optimizer = (
        tf_keras.Sequential([first.layers[0], tf_keras.layers.Dense(2)]),
        tf_keras.optimizers.legacy.Adam(0.1),
    )
    for model in (first, old):
        model.compile(optimizer, "mse")
        model.train_on_batch(X, X)
    old.save(tmp_path / "old.h5")
    assert_same_steps(migration.load_model(tmp_path / "old.h5"), old)


def test_a_counter_without_slots_is_reported(tmp_path):
    old = tf_keras.Sequential([tf_keras.layers.Dense(2, input_shape=(2,))])
    old.compile(tf_keras.optimizers.Adam(), "mse")
    old.optimizer.iterations.assign(3)
    old.save(tmp_path / "old")
    with pytest.warns(legacy_opt.IncompleteWarning, match="at step 3, but the file has none of its slots"):
        migration.load_model(tmp_path / "old")
