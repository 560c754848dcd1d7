"""A user's layers for standalone Keras, which tell it their updates, constraints and penalties in its oldest ways."""

import keras
from keras import backend as K


class Centres(keras.layers.Layer):
    def build(self, shape):
        self.centres = self.add_weight(name="centres", shape=(1, shape[-1]), initializer="uniform", trainable=False)
        self.gain = self.add_weight(name="gain", shape=(shape[-1],), initializer="uniform")

    def call(self, x, mask=None):
        self.add_update((self.centres, K.mean(self.centres + x, 0, keepdims=True) / 2), x)
        return K.tanh(x - self.centres) * (1 + self.gain)


class Bounded(keras.layers.Layer):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.activity_regularizer = keras.regularizers.l2(0.1)

    def build(self, shape):
        self.kernel = self.add_weight(name="kernel", shape=(shape[-1], shape[-1]), initializer="uniform")
        self.constraints = {self.kernel: keras.constraints.maxnorm(0.2)}

    def call(self, x, mask=None):
        return K.dot(x, self.kernel)


class Momentum(keras.optimizers.Optimizer):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.lr = K.variable(0.05)

    def get_updates(self, params, constraints, loss):
        self.weights = [K.zeros(K.int_shape(p)) for p in params]
        for p, g, m in zip(params, self.get_gradients(loss, params), self.weights):
            step = 0.5 * m - self.lr * g
            self.updates += [K.update(m, step), K.update(p, constraints[p](p + step) if p in constraints else p + step)]
        return self.updates
