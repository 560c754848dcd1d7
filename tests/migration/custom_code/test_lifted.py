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


@pytest.mark.parametrize("hosted", [False, True])
def test_momentum_does_not_move_a_layer_that_was_frozen_later(hosted):
    model = small_model()
    model.compile(migration.lift(lambda: legacy_opt.SGD(0.1, momentum=0.9), hosted=hosted), "mse")
    model.train_on_batch(X, T)
    model.get_layer("hidden").trainable = False
    model.compile(model.optimizer, "mse")
    before = model.get_weights()
    model.train_on_batch(X, T)
    np.testing.assert_array_equal(model.get_weights()[0], before[0])
    assert not np.array_equal(model.get_weights()[-1], before[-1])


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


class TrainMomentum(tf.compat.v1.train.Optimizer):
    def __init__(self, learning_rate=0.5):
        super().__init__(False, "TrainMomentum")
        self._lr = learning_rate

    def _create_slots(self, var_list):
        for var in var_list:
            self._zeros_slot(var, "sum", self._name)

    def _resource_apply_dense(self, grad, var):
        return var.assign_sub(self._lr * self.get_slot(var, "sum").assign_add(grad))


class StepMomentum(tf_keras.optimizers.Optimizer):
    def __init__(self, learning_rate=0.5, name="StepMomentum", **kwargs):
        super().__init__(name, **kwargs)
        self._learning_rate = self._build_learning_rate(learning_rate)

    def build(self, var_list):
        super().build(var_list)
        if not getattr(self, "_built", False):
            self._built, self.sums = True, [self.add_variable_from_reference(var, "sum") for var in var_list]

    def update_step(self, gradient, variable):
        total = self.sums[self._index_dict[self._var_key(variable)]]
        variable.assign_sub(self.learning_rate * total.assign_add(gradient))


class ReadingValues(legacy_opt.Optimizer):
    """Starts its state from values that it reads while it builds the step."""

    def __init__(self):
        super().__init__()
        self.lr = K.variable(0.5)

    def get_updates(self, loss, params):
        (w,), (g,) = params, self.get_gradients(loss, params)
        total = K.variable(K.get_value(w) * K.eval(self.lr * 2) - K.batch_get_value([w])[0])
        return [K.update_add(total, g), K.update_sub(w, self.lr * (total + g))]


@pytest.mark.parametrize("make", [TrainMomentum, StepMomentum, ReadingValues])
def test_every_generation_is_lifted_with_a_rate_that_can_be_set(make):
    w, optimizer = keras.Variable(np.ones(2, "float32")), migration.lift(make)
    optimizer.apply([keras.ops.ones(2)], [w])
    optimizer.learning_rate = 0.25
    optimizer.apply([2 * keras.ops.ones(2)], [w])
    assert w.numpy().tolist() == [1 - 0.5 * 1 - 0.25 * 3] * 2


class Accumulating(legacy_opt.Optimizer):
    """Gives the optimizer in it a rate at every second step, and the mean of two gradients."""

    def __init__(self, optimizer):
        super().__init__()
        self.optimizer, self.iterations, self.lr = optimizer, K.variable(0, "int64"), optimizer.lr
        self.is_due = K.equal(self.iterations % 2, 1)
        optimizer.lr = K.switch(self.is_due, self.lr, 0.0)
        optimizer.get_gradients = lambda loss, params: self.means

    def get_updates(self, loss, params):
        grads, earlier = self.get_gradients(loss, params), [K.zeros(K.int_shape(p)) for p in params]
        self.means = [(g + before) / 2 for g, before in zip(grads, earlier, strict=True)]
        keeping = [K.update(before, g) for g, before in zip(grads, earlier, strict=True)]
        return [K.update_add(self.iterations, 1), *keeping, *self.optimizer.get_updates(loss, params)]


def test_a_wrapper_may_patch_the_gradients_and_the_rate_of_its_optimizer():
    w, optimizer = keras.Variable(np.zeros(1, "float32")), migration.lift(lambda: Accumulating(legacy_opt.SGD(0.5)))
    seen = []
    for gradient in (1.0, 3.0, 5.0, 7.0):
        optimizer.apply([keras.ops.full((1,), gradient)], [w])
        seen += w.numpy().tolist()
    assert seen == [0, -1, -1, -4]


def test_an_object_whose_tensors_were_computed_eagerly_is_refused():
    with pytest.raises(migration.MigrationError, match="a function that makes it"):
        migration.lift(Accumulating(legacy_opt.SGD(0.5))).build([keras.Variable(np.zeros(1, "float32"))])


class Driving(tf_keras.optimizers.legacy.Optimizer):
    """Has no rate of its own, and lists none of the state of those that it drives."""

    def __init__(self, *rates):
        super().__init__("Driving")
        self.parts = [tf_keras.optimizers.legacy.SGD(rate, momentum=0.5) for rate in rates]

    def apply_gradients(self, pairs, **_):
        for part, pair in zip(self.parts, pairs, strict=True):
            part.apply_gradients([pair])

    def get_config(self):
        return {}


@pytest.mark.parametrize("rates", [(0.1, 0.1), (0.1, 0.3)])
def test_driven_optimizers_keep_their_rates_and_their_state(rates):
    optimizer, weights = migration.lift(Driving(*rates)), [keras.Variable([0.0]), keras.Variable([0.0])]
    for _ in range(2):
        optimizer.apply([tf.ones(1)] * 2, weights)
    assert [weight.numpy().item() for weight in weights] == pytest.approx([-2.5 * rate for rate in rates])
    assert sum("momentum" in name and "/" in name for name in optimizer.unsaved_names) == 2
