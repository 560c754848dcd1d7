import contextlib

import numpy as np
import pytest
import tensorflow as tf
import tf_keras

import legacy_opt
from legacy_opt.backend import K
from tests.support import legacy
from tests.support.cases import names
from tests.support.legacy import SIX, network
from tests.support.trajectories import Trajectory

RANDOM = np.random.default_rng(0)
X, T = RANDOM.normal(size=(8, 3)).astype("float32"), RANDOM.normal(size=(8, 2)).astype("float32")
ORIGINALS = [name for name in names("trajectories") if not name.startswith("paper")]
EAGER_TOO = [name for name in ORIGINALS if name.startswith(("adamw", "lars"))]


@pytest.mark.parametrize(
    ("name", "eagerly"), [(name, False) for name in ORIGINALS] + [(name, True) for name in EAGER_TOO]
)
def test_follows_its_recording(name, eagerly):
    case = Trajectory(name)
    with contextlib.nullcontext() if eagerly else legacy_opt.graph_mode():
        optimizer = legacy.make(case.spec["optimizer"])
        case.assert_followed(
            legacy.run_legacy(
                optimizer, legacy.variables_for(case.names, case.start), case.gradients, case.halve_before
            )
        )
        assert K.get_value(optimizer.iterations) == case.spec["iterations"]


@pytest.mark.parametrize("name", SIX)
def test_fits_with_a_callback_saves_resumes_and_converts(name, tmp_path, out):
    import migration

    with legacy_opt.graph_mode():
        model = network()
        model.compile(SIX[name](), "mse")
        model.fit(X, T, epochs=2, verbose=0, callbacks=[tf_keras.callbacks.LearningRateScheduler(lambda epoch: 0.004)])
        assert K.get_value(model.optimizer.lr) == pytest.approx(0.004)
        model.save(tmp_path / "model.h5")
        wanted = [model.train_on_batch(X, T) for _ in range(4)]
        resumed = legacy_opt.load_model(tmp_path / "model.h5")  # Into a used graph, which renames variables.
        resumed.save(tmp_path / "again.h5")
        np.testing.assert_allclose([resumed.train_on_batch(X, T) for _ in range(4)], wanted, rtol=1e-6)
    assert wanted[-1] != wanted[0]
    assert migration.convert(tmp_path / "again.h5", out).status == "verified"


@pytest.mark.parametrize("name", ["adamw", "SGDW", "Lookahead"])
def test_an_optimizer_v2_takes_the_same_steps_in_a_graph_as_eagerly(name):
    def losses():
        model = network()
        model.compile(legacy.OPTIMIZERS[name](), "mse")
        return [model.train_on_batch(X, T) for _ in range(30)]

    with legacy_opt.graph_mode():
        in_a_graph = losses()
    np.testing.assert_allclose(in_a_graph, losses(), rtol=1e-5)


class Swap(legacy_opt.Optimizer):
    """Two writes that each need the other's old value, and a read that asks for a new one."""

    def get_updates(self, loss, params):
        a, b, seen = params
        first = K.update(a, b + 0)
        K.get_value(a)  # A session that has seen an operation ignores changes to it.
        second = (b, K.switch(K.constant(True, "bool"), lambda: a + 0, lambda: a - 1))
        with tf.control_dependencies([first]):
            return [first, second, None, K.update(seen, a + 0)]


def test_reads_see_old_values_unless_they_ask_for_new_ones():
    with legacy_opt.graph_mode():
        params = [K.variable(value) for value in (1.0, 2.0, 0.0)]
        loss = K.constant(0.0)
        step = K.function([], [loss], updates=Swap().get_updates(loss, params))
        for index in range(200):
            step([])
            assert K.batch_get_value(params) == ([1, 2, 1] if index % 2 else [2, 1, 2])


@pytest.mark.parametrize("name", ["SGD", "RMSprop", "Adagrad", "Adadelta", "Adam", "Adamax", "Nadam"])
def test_built_ins_update_through_the_patchable_backend(name, monkeypatch):
    written = []
    with legacy_opt.graph_mode():
        optimizer, w = getattr(legacy_opt, name)(), K.variable([1.0])
        monkeypatch.setattr(K, "update", lambda x, new: written.append(x))
        optimizer.get_updates(K.sum(w), [w])
    assert any(variable is w for variable in written)


def test_configs_have_the_original_keys():
    assert set(legacy_opt.AdaBound().get_config()) == {
        "lr",
        "beta1",
        "beta2",
        "final_lr",
        "gamma",
        "epsilon",
        "weight_decay",
        "amsbound",
        "initial_lr",
    }
    config = legacy_opt.ClippedOptimizer("adam").get_config()
    assert (set(config), config["optimizer_name"]) == (
        {"optimizer_name", "optimizer_config", "normalization", "clipnorm"},
        "adam",
    )


def test_bad_arguments_are_refused():
    with pytest.raises(ValueError, match="avg_l1"):
        legacy_opt.NormalizedOptimizer("sgd", "l3")
    with pytest.raises(NotImplementedError):
        legacy_opt.NormalizedOptimizer(tf.compat.v1.train.AdamOptimizer())
    with pytest.raises(ValueError, match="momentum"):
        legacy_opt.LARSOptimizer(0.1, momentum=-1)
    with pytest.warns(UserWarning, match="ignores `decay`"):
        legacy_opt.LARSOptimizer(0.1, decay=0.1)
    with pytest.raises(legacy_opt.MigrationError, match="graph_mode"):
        legacy_opt.SGD().get_updates(tf.constant(0.0), [])


def test_an_eager_model_still_trains_after_graph_mode():
    model = network()
    with legacy_opt.graph_mode():
        network()
    model.compile(tf_keras.optimizers.SGD(0.1), "mse")
    assert tf.executing_eagerly()
    assert model.train_on_batch(X, T) > model.train_on_batch(X, T)


def test_code_that_builds_its_own_train_function_finds_what_it_used():
    """The function that takes the place of Keras's halves each step, as Lookahead's `inject` could."""
    with legacy_opt.graph_mode():
        model = tf_keras.Sequential([tf_keras.layers.Dense(1, use_bias=False, kernel_initializer="ones", input_dim=1)])
        model.compile(legacy_opt.SGD(0.25), "mse", ["mae"])
        model._check_trainable_weights_consistency()
        inputs = model._feed_inputs + model._feed_targets + model._feed_sample_weights
        if model._uses_dynamic_learning_phase():
            inputs += [K.learning_phase()]
        (fast,) = model._collected_trainable_weights
        slow = K.variable(fast)
        updates = model.updates + model.optimizer.get_updates(params=[fast], loss=model.total_loss)
        outputs = [model.total_loss, *model.metrics_tensors]
        step = K.function(inputs, outputs, updates=updates + model.metrics_updates, **model._function_kwargs)
        halve = K.update(fast, (fast + slow) / 2)
        model.train_function = lambda batch: (step(batch), K.batch_get_value([halve]))[0]
        assert model.train_on_batch(np.ones((1, 1)), np.zeros((1, 1))) == [1, 1]
        assert K.get_value(fast) == 0.75
