"""A user's code for TensorFlow 2, whose results depend on what no config shows."""

from typing import ClassVar

import tensorflow as tf
from tensorflow import keras


class Halved(keras.losses.Loss):
    def call(self, y_true, y_pred):
        return tf.reduce_mean(tf.abs(y_true - y_pred), -1) / 2


class Stepping(keras.Model):
    metrics_names: ClassVar = ["loss"]

    def loss_on(self, data, training):
        t, y = data[1], self(data[0], training=training)
        squashed = keras.backend.binary_crossentropy(t, y, from_logits=True)
        return tf.reduce_mean(squashed) + keras.losses.MeanSquaredError()(t, y) + Halved()(t, y)

    def train_step(self, data):
        with tf.GradientTape() as tape:
            loss = self.loss_on(data, True)
        self.optimizer.apply_gradients(zip(tape.gradient(loss, self.trainable_weights), self.trainable_weights))
        return {"loss": loss}

    def test_step(self, data):
        return {"loss": self.loss_on(data, False)}


class Tokens(keras.layers.Layer):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.table, self.relu = keras.layers.Embedding(5, 3, mask_zero=True), keras.layers.Activation("relu")

    def call(self, x):
        return self.relu(self.table(x))


class Standardized(keras.layers.Layer):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.normalization = keras.layers.Normalization()

    def call(self, x):
        return self.normalization(x)


class Squashing(keras.layers.Layer):
    def call(self, x):
        return tf.nn.softmax(x)


CROSSENTROPY = keras.losses.BinaryCrossentropy(from_logits=True)


def doubled(y_true, y_pred):
    return 2 * CROSSENTROPY(y_true, y_pred)


def relayed(y_true, y_pred):
    return Halved()(y_true, y_pred)
