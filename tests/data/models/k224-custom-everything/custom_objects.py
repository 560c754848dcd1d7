"""Custom objects as people wrote them for Keras 2.2."""

import keras.backend as K
import numpy as np
from keras.constraints import Constraint
from keras.engine.topology import Layer
from keras.regularizers import Regularizer


def soft_clip(x):
    return x / (1.0 + K.abs(x))


def repeat_tanh(x):
    for _ in range(2):
        x = K.tanh(2 * x)
    return x


class Spread(Regularizer):
    def __init__(self, strength):
        self.strength = strength

    def __call__(self, w):
        return self.strength * K.var(w)

    def get_config(self):
        return {"strength": self.strength}


class Box(Constraint):
    def __init__(self, limit):
        self.limit = limit

    def __call__(self, w):
        return K.clip(w, -self.limit, self.limit)

    def get_config(self):
        return {"limit": self.limit}


class Scale(Layer):
    def __init__(self, **kwargs):
        super(Scale, self).__init__(**kwargs)
        self.supports_masking = True

    def build(self, input_shape):
        self.gamma = K.variable(np.ones(input_shape[-1:]), name="gamma")
        self.beta = K.zeros(input_shape[-1:], name="beta")
        self.trainable_weights = [self.beta, self.gamma]

    def call(self, x, mask=None):
        return (self.gamma * x + self.beta) / x.get_shape()[-1].value * x._keras_shape[-1]


class PlainCell(Layer):
    def __init__(self, units, **kwargs):
        self.units = self.state_size = units
        super(PlainCell, self).__init__(**kwargs)

    def build(self, input_shape):
        self.kernel = self.add_weight(shape=(input_shape[-1], self.units), initializer="uniform", name="kernel")
        self.loop = self.add_weight(shape=(self.units, self.units), initializer="uniform", name="loop")
        self.built = True

    def call(self, inputs, states):
        output = K.tanh(K.dot(inputs, self.kernel) + K.dot(states[0], self.loop))
        return output, [output]

    def get_config(self):
        return dict(super(PlainCell, self).get_config(), units=self.units)
