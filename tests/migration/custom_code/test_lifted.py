"""`lift`, which runs an old optimizer inside a Keras 3 one."""

import keras
import numpy as np
import pytest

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
