"""An optimizer as people wrote them for Keras 2.2: quasi-hyperbolic momentum (Ma and Yarats 2019)."""

from keras import backend as K
from keras.legacy import interfaces
from keras.optimizers import Optimizer


class QHM(Optimizer):
    def __init__(self, lr=0.1, beta=0.9, nu=0.7, **kwargs):
        super().__init__(**kwargs)
        self.iterations = K.variable(0, dtype="int64", name="iterations")
        self.lr = K.variable(lr, name="lr")
        self.beta, self.nu = beta, nu

    @interfaces.legacy_get_updates_support
    def get_updates(self, loss, params):
        grads = self.get_gradients(loss, params)
        averages = [K.zeros(K.int_shape(p)) for p in params]
        self.weights = [self.iterations, *averages]
        self.updates = [K.update_add(self.iterations, 1)]
        for p, g, average in zip(params, grads, averages):
            new_average = self.beta * average + (1 - self.beta) * g
            self.updates.append(K.update(average, new_average))
            self.updates.append(K.update(p, p - self.lr * ((1 - self.nu) * g + self.nu * new_average)))
        return self.updates

    def get_config(self):
        return dict(super().get_config(), lr=float(K.get_value(self.lr)), beta=self.beta, nu=self.nu)
