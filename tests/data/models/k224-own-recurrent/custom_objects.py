"""A user's RNN from before there were cells, in the spelling of Keras 1 and 2 alike."""

import keras
from keras import backend as K
from keras.layers import recurrent


class Leaky(recurrent.Recurrent):
    def __init__(self, width, **kwargs):
        super().__init__(**kwargs)
        self.units = self.output_dim = width

    def build(self, shape):
        self.input_spec = [keras.layers.InputSpec(shape=shape)]
        self.states = [None]
        self.kernel = self.add_weight(name="kernel", shape=(shape[-1], self.units), initializer="uniform")
        self.mixing = self.add_weight(name="mixing", shape=(self.units, self.units), initializer="uniform")
        self.built = True

    def preprocess_input(self, x, training=None):
        return K.dot(x, self.kernel)

    def get_constants(self, x, training=None):
        return [K.tanh(K.mean(K.dot(x, self.kernel), 1))]

    def step(self, x, states):
        state = 0.5 * states[0] + K.tanh(x + K.dot(states[0], self.mixing)) * states[1]
        return state, [state]

    def get_config(self):
        return dict(super().get_config(), width=self.units)
