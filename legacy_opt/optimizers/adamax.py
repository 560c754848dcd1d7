from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from legacy_opt.backend import K
from legacy_opt.optimizers.builtin import BuiltIn, zeros_like_each


class Adamax(BuiltIn):
    """Keras 2.2's Adamax. Weights: the counter, every `m`, then every infinity norm."""

    def __init__(
        self,
        lr: float = 0.002,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float | None = None,
        decay: float = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(lr, decay, {"beta_1": beta_1, "beta_2": beta_2}, {"epsilon": epsilon}, **kwargs)

    def get_updates(self, loss: tf.Tensor, params: Sequence[tf.Variable]) -> list[Any]:
        grads, rate, t = self.begin_step(loss, params)
        size = rate / (1.0 - tf.pow(self.beta_1, t))
        means, norms = zeros_like_each(params), zeros_like_each(params)
        self.list_weights(means, norms)
        for w, g, mean, norm in zip(params, grads, means, norms, strict=True):
            m = self.beta_1 * mean + (1.0 - self.beta_1) * g
            u = tf.maximum(self.beta_2 * norm, tf.abs(g))
            self.updates += [K.update(mean, m), K.update(norm, u)]
            self.assign_weight(w, w - size * m / (u + self.epsilon))
        return self.updates
