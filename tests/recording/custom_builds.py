"""A user's layers for Keras 2.2, which count on being built and called once, in a graph."""

import uuid

import keras
import numpy as np
import tensorflow as tf
from keras import backend as K
from keras.layers.merge import _Merge
from keras.legacy import interfaces


class SlicingCell(keras.layers.Layer):
    state_size = 2

    def build(self, shape):
        kernel = self.add_weight(name="kernel", shape=(shape[-1] + 2, 4), initializer="uniform")
        self.of_input, self.of_state = kernel[:-2], [kernel[-2:, :2], K.transpose(kernel[-2:])[2:]]
        self.built = True

    def call(self, x, states):
        given = K.dot(x, self.of_input)
        h = K.sigmoid(given[:, :2] + K.dot(states[0], self.of_state[0])) * K.tanh(given[:, 2:])
        return h, [h + K.dot(states[0], self.of_state[1])]


class Gated(keras.layers.Layer):
    def build(self, shape):
        signs, gates = (self.add_weight(name=name, shape=(shape[-1], 1), initializer="uniform") for name in "ab")
        self.kernel = K.concatenate([K.tanh(signs) * K.sigmoid(gates), signs]) + K.gather(gates, [0])
        self.built = True

    def call(self, x):
        return K.dot(x, self.kernel)


class LearnedRate(keras.layers.Wrapper):
    """Gives its layer a weight and a penalty."""

    def build(self, shape):
        self.layer.build(shape)
        self.logit = self.layer.add_weight(name="logit", shape=(), initializer="zeros")
        self.rate = K.sigmoid(self.logit)
        self.layer.add_loss(0.1 * K.sum(K.square(self.layer.kernel)) / (1 - self.rate))
        self.built = True

    def call(self, x):
        return self.layer.call(x * (1 - self.rate))


class Causal(keras.layers.Conv1D):
    @interfaces.legacy_conv1d_support
    def __init__(self, filters, kernel_size, **kwargs):
        super().__init__(filters, kernel_size, **kwargs)

    def build(self, shape):
        super().build(shape)
        self.mask = K.variable(np.array([1.0, 0.0])[:, None, None])
        self.kernel = self.kernel * self.mask


class Normalized(keras.layers.Dense):
    def call(self, x):
        self.kernel = K.l2_normalize(self.kernel, 0)
        return super().call(x)


class Reversal(keras.layers.Layer):
    def call(self, x):
        name = "Reversal" + uuid.uuid4().hex
        tf.RegisterGradient(name)(lambda op, gradient: -0.5 * gradient)
        with K.get_session().graph.gradient_override_map({"Identity": name}):
            return tf.identity(x)


class Slope(keras.layers.Layer):
    def call(self, x):
        return K.gradients(K.sum(K.tanh(x)), [x])[0]


class Blend(_Merge):
    def _merge_function(self, inputs):
        return 0.3 * inputs[0] + 0.7 * inputs[1]
