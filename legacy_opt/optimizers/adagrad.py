from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from legacy_opt.backend import K
from legacy_opt.optimizers.builtin import BuiltIn, zeros_like_each


class Adagrad(BuiltIn):
    """Keras 2.2's Adagrad, with epsilon outside the root. Weights: every sum of squares."""

    keeps_counter = False

    def __init__(self, lr: float = 0.01, epsilon: float | None = None, decay: float = 0.0, **kwargs: Any) -> None:
        super().__init__(lr, decay, {}, {"epsilon": epsilon}, **kwargs)

    def get_updates(self, loss: tf.Tensor, params: Sequence[tf.Variable]) -> list[Any]:
        grads, rate, _ = self.begin_step(loss, params)
        sums = zeros_like_each(params)
        self.list_weights(sums)
        for w, g, total in zip(params, grads, sums, strict=True):
            v = total + tf.square(g)
            self.updates.append(K.update(total, v))
            self.assign_weight(w, w - rate * g / (tf.sqrt(v) + self.epsilon))
        return self.updates
