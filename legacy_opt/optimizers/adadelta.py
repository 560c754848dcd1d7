from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from legacy_opt.backend import K
from legacy_opt.optimizers.builtin import BuiltIn, zeros_like_each


class Adadelta(BuiltIn):
    """Keras 2.2's Adadelta. Weights: every mean squared gradient, then every mean squared step."""

    keeps_counter = False

    def __init__(
        self, lr: float = 1.0, rho: float = 0.95, epsilon: float | None = None, decay: float = 0.0, **kwargs: Any
    ) -> None:
        super().__init__(lr, decay, {}, {"rho": rho, "epsilon": epsilon}, **kwargs)

    def get_updates(self, loss: tf.Tensor, params: Sequence[tf.Variable]) -> list[Any]:
        grads, rate, _ = self.begin_step(loss, params)
        squares, step_squares = zeros_like_each(params), zeros_like_each(params)
        self.list_weights(squares, step_squares)
        for w, g, square, step_square in zip(params, grads, squares, step_squares, strict=True):
            v = self.rho * square + (1.0 - self.rho) * tf.square(g)
            step = g * tf.sqrt(step_square + self.epsilon) / tf.sqrt(v + self.epsilon)
            self.updates.append(K.update(square, v))
            self.assign_weight(w, w - rate * step)
            self.updates.append(K.update(step_square, self.rho * step_square + (1 - self.rho) * tf.square(step)))
        return self.updates
