"""A user's losses and optimizers for TensorFlow 2, which build on those of Keras."""

import tensorflow as tf
from tensorflow import keras


def binary(y_true, y_pred):
    return tf.reduce_mean(keras.backend.binary_crossentropy(y_true, y_pred), -1)


def categorical_and_huber(y_true, y_pred):
    by_column = keras.losses.Huber(0.2, "none")(y_true, y_pred) * [1.0, 3.0]
    return keras.losses.categorical_crossentropy(y_true, y_pred) + tf.reduce_sum(by_column, -1)


class Doubled(keras.losses.CategoricalCrossentropy):
    def call(self, y_true, y_pred):
        return 2 * super().call(y_true, y_pred)


class Centred(keras.optimizers.SGD):
    def apply_gradients(self, pairs, name=None, **kwargs):
        pairs = [(g - tf.reduce_mean(g, 0) if g.shape.rank > 1 else g, weight) for g, weight in pairs]
        return super().apply_gradients(pairs, name, **kwargs)
