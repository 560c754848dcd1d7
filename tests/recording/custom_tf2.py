"""Custom objects as people wrote them for tf.keras 2."""

import tensorflow as tf
from tensorflow import keras


class Net(keras.Model):
    def __init__(self):
        super().__init__()
        self.blocks = [keras.layers.Dense(3, activation="tanh") for _ in range(2)]
        self.head = keras.Sequential([keras.layers.BatchNormalization(), keras.layers.Dense(2)])

    def call(self, x, training=False):
        for block in self.blocks:
            x = x + block(x)
        return self.head(x, training=training)


class Warmup(keras.optimizers.schedules.LearningRateSchedule):
    def __init__(self, peak):
        self.peak = peak

    def __call__(self, step):
        return self.peak * tf.minimum((step + 1) / 4, tf.math.rsqrt(step + 1) * 2)

    def get_config(self):
        return {"peak": self.peak}


class Block(keras.layers.Layer):
    def __init__(self, units, **kwargs):
        super().__init__(**kwargs)
        self.units = units
        self.norm = keras.layers.BatchNormalization()
        self.dense = keras.layers.Dense(units, kernel_regularizer="l2")

    def call(self, x, training=None):
        y = self.dense(self.norm(x, training=training))
        self.add_loss(0.1 * tf.reduce_mean(tf.square(y)))
        return y

    def get_config(self):
        return dict(super().get_config(), units=self.units)


class SignMomentum(keras.optimizers.Optimizer):
    def __init__(self, learning_rate=0.01, name="SignMomentum", **kwargs):
        super().__init__(name, **kwargs)
        self._set_hyper("learning_rate", learning_rate)

    def _create_slots(self, var_list):
        for var in var_list:
            self.add_slot(var, "m")

    def _resource_apply_dense(self, grad, var):
        m = self.get_slot(var, "m")
        m.assign(0.8 * m + grad)
        return var.assign_sub(self._decayed_lr(var.dtype) * tf.tanh(5 * m))

    def get_config(self):
        return dict(super().get_config(), learning_rate=self._serialize_hyperparameter("learning_rate"))


def quartic(y_true, y_pred):
    return tf.reduce_mean((y_true - y_pred) ** 4, axis=-1) / 10


def same_sign(y_true, y_pred):
    return tf.cast(y_true * y_pred > 0, "float32")


class LazyMomentum(SignMomentum):
    """Its sparse step leaves absent rows alone, and so differs from a dense one with zeros there."""

    def _resource_apply_sparse(self, grad, var, indices):
        m = self.get_slot(var, "m")
        rows = 0.8 * tf.gather(m, indices) + grad
        m.scatter_update(tf.IndexedSlices(rows, indices))
        return var.scatter_sub(tf.IndexedSlices(self._decayed_lr(var.dtype) * tf.tanh(5 * rows), indices))
