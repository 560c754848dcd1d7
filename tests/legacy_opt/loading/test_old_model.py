"""A loaded model that is changed, compiled anew or saved again."""

import contextlib

import numpy as np
import pytest
import tf_keras

import legacy_opt
import migration
from legacy_opt import tf_private
from tests.support import legacy
from tests.support.cases import Case

pytestmark = pytest.mark.filterwarnings("ignore:You are saving your model as an HDF5")
OPTIMIZERS = tf_keras.optimizers


def assert_goes_on_alike_once_converted(old, x, t, path):
    old.train_on_batch(x, t)
    old.save(path)
    before = old.get_weights()
    old.train_on_batch(x, t)
    after = old.get_weights()
    with tf_private.outside_graph_mode():
        new = migration.load_model(path)
        new.train_on_batch(x, t)
        for first, wanted, found in zip(before, after, new.get_weights(), strict=True):
            np.testing.assert_allclose(found - first, wanted - first, rtol=2e-3, atol=2e-7)


@pytest.mark.filterwarnings("ignore:`fit` now applies clipnorm")
@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("tf21-adam", lambda: OPTIMIZERS.legacy.SGD(0.1, clipnorm=0.05)),
        ("tf210-sgd", lambda: OPTIMIZERS.RMSprop(0.02, momentum=0.9, epsilon=0.01, jit_compile=False)),
        ("tf113-adam", lambda: legacy_opt.SGD(0.1, clipnorm=0.05)),
    ],
)
def test_a_new_optimizer_is_saved_as_it_ran(name, make, tmp_path):
    case = Case(name)
    old = legacy_opt.load_model(case.source, compile=False)
    old.compile(make(), "mse")
    x = case.data["x0"][0]
    assert_goes_on_alike_once_converted(old, x, old.predict_on_batch(x) + 1, tmp_path / "again.h5")


def test_our_clipnorm_stays_global_in_a_model_of_tf_keras(tmp_path):
    with legacy_opt.graph_mode():
        old = legacy.network()
        old.compile(legacy_opt.SGD(0.1, clipnorm=0.05), "mse")
        assert_goes_on_alike_once_converted(old, np.ones((2, 3)), np.zeros((2, 2)), tmp_path / "old.h5")


def test_clipping_that_the_old_release_ignored_gets_a_warning():
    model = legacy_opt.load_model(Case("tf21-adam").source, compile=False)
    with pytest.warns(UserWarning, match="now applies clipnorm"):
        model.compile(OPTIMIZERS.legacy.SGD(clipnorm=1.0), "mse")


def test_theanos_mathematics_outlive_saving(tmp_path):
    case = Case("k224-theano-tiny-norms")
    legacy_opt.load_model(case.source).save(tmp_path / "again.h5")
    found = migration.load_model(tmp_path / "again.h5").predict_on_batch(case.data["x0"])
    np.testing.assert_allclose(found, case.data["y0"], atol=1e-5)


def test_a_model_around_a_loaded_one_keeps_its_predictions_and_is_reported(tmp_path):
    case = Case("k224-upsampling-bilinear")
    x = case.data["x0"]
    tf_keras.Sequential([tf_keras.Input(x.shape[1:]), legacy_opt.load_model(case.source)]).save(tmp_path / "outer.h5")
    with pytest.warns(legacy_opt.IncompleteWarning, match="joins parts from"):
        found = migration.load_model(tmp_path / "outer.h5").predict_on_batch(x)
    np.testing.assert_allclose(found, case.data["y0"], atol=1e-5)


@pytest.mark.parametrize("name", ["k224-upsampling-bilinear", "k231-bidirectional-masked", "k224-lambda-backend"])
def test_a_clone_predicts_as_the_old_model_did(name):
    case = Case(name)
    loaded = legacy_opt.load_model(case.source)
    graph = type(loaded).from_config(loaded.get_config())
    clones = [graph] if isinstance(loaded, tf_keras.Sequential) else [graph, tf_keras.models.clone_model(loaded)]
    for clone in clones:
        clone.set_weights(loaded.get_weights())
        np.testing.assert_allclose(clone.predict_on_batch(case.data["x0"]), case.data["y0"], atol=1e-5)


def test_saving_a_part_that_would_lose_its_corrections_gets_a_warning(tmp_path):
    loaded = legacy_opt.load_model(Case("k224-upsampling-bilinear").source)
    part = tf_keras.Model(loaded.input, loaded.layers[-1].output)
    with pytest.warns(UserWarning, match="runs as in Keras 2.2.4.* saved or cloned runs as in tf_keras"):
        part.save(tmp_path / "part.h5")


def test_saving_the_whole_model_or_a_part_without_corrections_gets_none(tmp_path, recwarn):
    legacy_opt.load_model(Case("k224-upsampling-bilinear").source).save(tmp_path / "whole.h5")
    legacy_opt.load_model(Case("tf23-masked-softmax-h5").source).save(tmp_path / "whole")
    plain = legacy_opt.load_model(Case("k224-sgd-momentum-lr-changed").source)
    tf_keras.Model(plain.input, plain.layers[-1].output).save(tmp_path / "part.h5")
    assert not [warning for warning in recwarn if "runs as in" in str(warning.message)]


@pytest.mark.parametrize(
    ("make", "is_read_otherwise"),
    [
        (lambda: tf_keras.layers.BatchNormalization(), True),
        (lambda: tf_keras.layers.Dense(2, activity_regularizer="l2", name="added"), True),
        (lambda: tf_keras.layers.Dense(2, name="added"), False),
    ],
)
def test_adding_a_layer_that_the_old_keras_ran_otherwise_gets_a_warning(make, is_read_otherwise, recwarn):
    legacy_opt.load_model(Case("k224-sequential-no-input-shape").source).add(make())
    assert any("is read as in Keras 2.2.4" in str(warning.message) for warning in recwarn) == is_read_otherwise


@pytest.mark.parametrize("mode", [contextlib.nullcontext, legacy_opt.graph_mode])
def test_a_layer_frozen_before_compiling_with_the_same_optimizer_stays_put(mode):
    case = Case("k224-sgd-momentum-lr-changed")
    with mode():
        model, x = legacy_opt.load_model(case.source), case.data["x0"][0]
        next(layer for layer in model.layers if layer.weights).trainable = False
        model.compile(model.optimizer, "mse")
        before = model.get_weights()
        model.train_on_batch(x, model.predict_on_batch(x) + 1)
        after = model.get_weights()
    np.testing.assert_array_equal(after[0], before[0])
    assert not np.array_equal(after[-1], before[-1])


def test_the_settings_of_an_old_optimizer_can_be_reached_in_eager_mode():
    optimizer = legacy_opt.load_model(Case("k224-sgd-momentum-lr-changed").source).optimizer
    optimizer.lr = 0.25
    tf_keras.backend.set_value(optimizer.momentum, 0.5)
    assert (optimizer.get_config()["lr"], optimizer.get_config()["momentum"]) == (0.25, 0.5)
    with pytest.raises(AttributeError, match="constant of the traced step"):
        optimizer.clipnorm = 1.0
