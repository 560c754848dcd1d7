"""`lift`, which runs an old optimizer inside a Keras 3 one."""

import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras

import legacy_opt
import migration
from legacy_opt.backend import K
from tests.support.optimizers import small_model

X, T = np.random.default_rng(0).normal(size=(2, 8, 3)).astype("float32")
T = T[:, :2]


class LossScaled(legacy_opt.Optimizer):
    """Reads the loss, and leaves its only state out of `weights`."""

    def __init__(self, lr=0.1):
        super().__init__()
        self.lr = K.variable(lr)

    def get_updates(self, loss, params):
        total = K.variable(1.0)
        steps = [
            K.update_sub(p, self.lr * g / total) for p, g in zip(params, self.get_gradients(loss, params), strict=True)
        ]
        return [K.update_add(total, loss), *steps]

    def get_config(self):
        return {"lr": float(K.get_value(self.lr))}


def test_a_lifted_optimizer_reads_the_loss_follows_callbacks_and_saves_hidden_state(out):
    model, plain = small_model(), small_model()
    model.compile(migration.lift(LossScaled()), "mse")
    first = model.fit(X, T, verbose=0).history["loss"][0]
    model.save(out)
    resumed = migration.load_model(out)
    resumed.fit(X, T, verbose=0, callbacks=[keras.callbacks.LearningRateScheduler(lambda epoch: 0.3)])
    plain.compile(keras.optimizers.SGD(), "mse")
    plain.fit(
        X,
        T,
        epochs=2,
        verbose=0,
        callbacks=[keras.callbacks.LearningRateScheduler(lambda epoch: 0.3 / (1 + first) if epoch else 0.1)],
    )
    for got, wanted in zip(resumed.get_weights(), plain.get_weights(), strict=True):
        np.testing.assert_allclose(got, wanted, atol=1e-6)


def test_a_counter_kept_in_python_is_refused():
    class Counting(legacy_opt.Optimizer):
        step = 0

        def __init__(self):
            super().__init__()
            self.step = 0

        def get_updates(self, loss, params):
            self.step += 1
            return [
                K.update_sub(p, g / self.step) for p, g in zip(params, self.get_gradients(loss, params), strict=True)
            ]

    with pytest.raises(migration.MigrationError, match="`step` in Python"):
        migration.lift(Counting).build(small_model().trainable_variables)
    with pytest.raises(migration.MigrationError, match="no get_updates"):
        migration.lift(object)


class RowCounting(legacy_opt.Optimizer):
    """Moves a row by one for each time that a sparse gradient lists it."""

    def get_updates(self, loss, params):
        (table,), (rows,) = params, self.get_gradients(loss, params)
        return [table.scatter_sub(tf.IndexedSlices(tf.ones_like(rows.values), rows.indices))]


class DenseOnly(legacy_opt.Optimizer):
    def get_updates(self, loss, params):
        return [K.update_sub(p, 0.5 * g) for p, g in zip(params, self.get_gradients(loss, params), strict=True)]


class DenseOnlyV2(tf_keras.optimizers.legacy.Optimizer):
    def __init__(self, name="DenseOnlyV2"):
        super().__init__(name)
        self.step_size = tf.constant(0.25) * 2

    def _resource_apply_dense(self, grad, var):
        return var.assign_sub(self.step_size * grad)


def rows(*indices):
    return tf.IndexedSlices(tf.fill((len(indices), 1), 4.0), tf.constant(indices), tf.constant([3, 1]))


@pytest.mark.parametrize(
    ("make", "name", "gradients", "wanted"),
    [
        (RowCounting, "embeddings", [rows(0, 0, 2)], [-2, 0, -1]),
        (RowCounting, "embeddings", [tf.zeros((3, 1))], [-1, -1, -1]),
        (DenseOnly, "embeddings", [rows(0, 0, 2)], [-4, 0, -2]),
        (DenseOnlyV2, "embeddings", [rows(0, 0, 2)], [-4, 0, -2]),
        # Row 0 gets a momentum of -4, which only the dense step applies again.
        (lambda: tf_keras.optimizers.legacy.SGD(1.0, 0.5), "gathered", [rows(0), rows(1)], [-4, -4, 0]),
        (lambda: tf_keras.optimizers.legacy.SGD(1.0, 0.5), "embeddings", [rows(0), tf.zeros((3, 1))], [-6, 0, 0]),
    ],
    ids=["rows", "dense-as-all-rows", "no-sparse-rule", "no-sparse-rule-v2", "lazy-v2", "dense-v2"],
)
def test_a_sparse_gradient_stays_sparse_for_an_optimizer_that_takes_one(make, name, gradients, wanted):
    table, optimizer = keras.Variable(np.zeros((3, 1), "float32"), name=name), migration.lift(make)
    for gradient in gradients:
        optimizer.apply([gradient], [table])
    assert table.numpy().ravel().tolist() == wanted
