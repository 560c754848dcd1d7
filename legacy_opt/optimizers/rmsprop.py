from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from legacy_opt.backend import K
from legacy_opt.optimizers.builtin import BuiltIn, zeros_like_each


class RMSprop(BuiltIn):
    """Keras 2.2's RMSprop, with epsilon outside the root. Weights: every mean square."""

    keeps_counter = False

    def __init__(
        self, lr: float = 0.001, rho: float = 0.9, epsilon: float | None = None, decay: float = 0.0, **kwargs: Any
    ) -> None:
        super().__init__(lr, decay, {"rho": rho}, {"epsilon": epsilon}, **kwargs)

    def get_updates(self, loss: tf.Tensor, params: Sequence[tf.Variable]) -> list[Any]:
        grads, rate, _ = self.begin_step(loss, params)
        squares = zeros_like_each(params)
        self.list_weights(squares)
        for w, g, square in zip(params, grads, squares, strict=True):
            v = self.rho * square + (1.0 - self.rho) * tf.square(g)
            self.updates.append(K.update(square, v))
            self.assign_weight(w, w - rate * g / (tf.sqrt(v) + self.epsilon))
        return self.updates
