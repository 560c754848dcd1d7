"""What the stored state says about the layers that train, and about the optimizer's settings."""

import numpy as np
import pytest
import tf_keras

import legacy_opt
import migration
from legacy_opt.files.findings import Findings
from legacy_opt.files.training.matching import match_state
from legacy_opt.files.training.optimizer_spec import describe_optimizer
from legacy_opt.files.training.optimizers import Generation
from legacy_opt.files.training.state import OptimizerState
from legacy_opt.files.weights import binding
from legacy_opt.files.weights.array import Array
from tests.support.cases import Case
from tests.support.rules import sequential, stored

pytestmark = pytest.mark.filterwarnings("ignore:You are saving your model as an HDF5")
L, OPTIMIZERS = tf_keras.layers, tf_keras.optimizers
X, T = np.random.default_rng(0).normal(size=(2, 8, 3)).astype("float32")


def around_a_base_that_only_seems_to_train(*layers, has_flag=False):
    base = tf_keras.Sequential([L.Dense(3, input_dim=3, name="first"), *layers], name="base")
    if has_flag:  # A Sequential does not save its own.
        base = tf_keras.Model(base.input, base.output)
    base.trainable = False
    for layer in layers:
        layer.trainable = True
    model = tf_keras.Sequential([tf_keras.Input((3,)), base, L.Dense(3)])
    model.compile(OPTIMIZERS.legacy.Adam(0.1), "mse")
    model.train_on_batch(X, T)
    return model


@pytest.mark.parametrize("load", [migration.load_model, legacy_opt.load_model])
@pytest.mark.parametrize("has_flag", [False, True])
def test_a_layer_in_a_frozen_model_stays_untrained(load, has_flag, tmp_path):
    old = around_a_base_that_only_seems_to_train(L.BatchNormalization() if has_flag else L.Dense(3), has_flag=has_flag)
    old.save(tmp_path / "old.h5")
    new = load(tmp_path / "old.h5")
    for model in (old, new, old, new):
        model.train_on_batch(X, T)
    assert len(new.trainable_weights) == 2
    np.testing.assert_allclose(new.predict_on_batch(X), old.predict_on_batch(X), atol=1e-5)


def test_a_saved_model_has_the_flag_in_its_metadata(tmp_path):
    old = around_a_base_that_only_seems_to_train(L.Dense(3))
    old.save(tmp_path / "old", include_optimizer=False, save_traces=False)
    assert len(migration.load_model(tmp_path / "old").trainable_weights) == 2


@pytest.mark.parametrize("half", ["forward_layer", "backward_layer"])
def test_a_frozen_half_of_a_bidirectional_stays_frozen(half, tmp_path):
    old = tf_keras.Sequential([L.Reshape((3, 1), input_shape=(3,)), L.Bidirectional(L.SimpleRNN(3), "sum")])
    getattr(old.layers[1], half).trainable = False
    old.compile(OPTIMIZERS.legacy.Adam(0.1), "mse")
    old.train_on_batch(X, T)
    old.save(tmp_path / "old.h5")
    new = migration.load_model(tmp_path / "old.h5")
    assert getattr(new.layers[1], half).trainable_weights == []
    assert len(new.trainable_weights) == 3


def test_a_batch_normalization_without_slots_is_reported(tmp_path):
    around_a_base_that_only_seems_to_train(L.BatchNormalization(name="norm")).save(tmp_path / "old.h5")
    (gap,) = migration.inspect(tmp_path / "old.h5").gaps
    assert "never updated" in gap
    assert "'norm'" in gap


def test_a_head_without_a_loss_stays_trainable(tmp_path):
    inputs = tf_keras.Input((3,))
    old = tf_keras.Model(inputs, [L.Dense(3, name="used")(inputs), L.BatchNormalization()(inputs)])
    old.compile(OPTIMIZERS.legacy.Adam(), {"used": "mse"})
    old.train_on_batch(X, {"used": T})
    old.save(tmp_path / "old.h5")
    assert len(migration.load_model(tmp_path / "old.h5").trainable_weights) == 4


def test_slots_of_a_frozen_layer_get_a_note_from_keras_2_11(tmp_path, out):
    old = tf_keras.Sequential([L.Dense(3, input_dim=3, name="first"), L.Dense(3)])
    old.compile(OPTIMIZERS.Adam(jit_compile=False), "mse")
    old.train_on_batch(X, T)
    old.layers[0].trainable = False
    old.save(tmp_path / "old.h5")
    assert "go on training: 'first'" in " ".join(migration.convert(tmp_path / "old.h5", out, verify=False).notes)


@pytest.mark.parametrize("key", ["learning_rate", "lr"])
def test_a_rate_given_in_place_of_a_saved_models_holds(key):
    given = {"class_name": "Adam", "config": {key: 1e-5}}
    model = migration.load_model(Case("tf21-adam-savedmodel").source, optimizer=given)
    assert float(model.optimizer.learning_rate) == pytest.approx(1e-5)


def test_a_checkpoints_rate_overrules_the_described_one_with_a_note(out):
    case = Case("tf21-adam-ckpt-lr-changed")
    notes = migration.convert(case.source, out, verify=False, **case.arguments).notes
    assert "The checkpoint's learning_rate, 0.005, takes the place of the given 0.02." in notes


def test_a_lost_loss_scale_gets_a_note(out):
    notes = migration.convert(Case("tf24-adam-loss-scale").source, out, verify=False).notes
    assert any("did not save the current loss scale" in note for note in notes)


def test_a_custom_layer_trained_the_first_of_its_weights():
    layers = [stored("Own", name="own"), stored("Dense", name="head", units=1)]
    shapes = {"own": [(3,)] * 4, "head": [(3, 1), (1,)]}
    lists = {name: [Array.holding("", np.zeros(shape)) for shape in found] for name, found in shapes.items()}
    weights = binding.bind(sequential([3], *layers), lists, keras1=False)
    state = OptimizerState([Array.holding("", np.zeros(shape)) for shape in [(), (3,), (3,), (3, 1), (1,)]])
    spec = describe_optimizer(stored("SGD", lr=0.1, momentum=0.9), Generation.GET_UPDATES)
    state = match_state(spec, state, weights, Findings(), sorted_by_name=False, was_never_saved=False)
    assert state.trained == weights[:2] + weights[4:]
