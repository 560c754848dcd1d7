"""A layer for Keras 2.2. Run this file there to make `gated_2018.h5`."""

import keras
import numpy as np
from keras import backend as K


class Gate(keras.layers.Layer):
    def build(self, input_shape):
        self.kernel = self.add_weight("kernel", (input_shape[-1], input_shape[-1]), initializer="glorot_uniform")

    def call(self, x):
        return x * K.sigmoid(K.dot(x, self.kernel))


if __name__ == "__main__":
    x = np.random.RandomState(0).normal(size=(64, 4))
    model = keras.Sequential([Gate(name="gate", input_shape=(4,)), keras.layers.Dense(1, name="head")])
    model.compile("adam", "mse")
    model.fit(x, x[:, :1] * x[:, 1:2], epochs=5, verbose=0)
    model.save("gated_2018.h5")
