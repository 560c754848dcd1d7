from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from legacy_opt.backend import K
from legacy_opt.optimizers.builtin import BuiltIn, zeros_like_each


class Adam(BuiltIn):
    """Keras 2.2's Adam.

    Weights: the counter, every `m`, every `v`, then every maximum of `v`, which
    is a dummy of shape (1,) without `amsgrad`.
    """

    def __init__(
        self,
        lr: float = 0.001,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float | None = None,
        decay: float = 0.0,
        amsgrad: bool = False,
        **kwargs: Any,
    ) -> None:
        betas = {"beta_1": beta_1, "beta_2": beta_2}
        super().__init__(lr, decay, betas, {"epsilon": epsilon, "amsgrad": amsgrad}, **kwargs)

    def get_updates(self, loss: tf.Tensor, params: Sequence[tf.Variable]) -> list[Any]:
        grads, rate, t = self.begin_step(loss, params)
        size = rate * (tf.sqrt(1.0 - tf.pow(self.beta_2, t)) / (1.0 - tf.pow(self.beta_1, t)))
        means, squares = zeros_like_each(params), zeros_like_each(params)
        peaks = zeros_like_each(params) if self.amsgrad else [K.zeros(1) for _ in params]
        self.list_weights(means, squares, peaks)
        # Once for all weights, which halves the graph.
        beta_1, beta_2 = tf.convert_to_tensor(self.beta_1), tf.convert_to_tensor(self.beta_2)
        share_1, share_2 = 1.0 - beta_1, 1.0 - beta_2
        for w, g, mean, square, peak in zip(params, grads, means, squares, peaks, strict=True):
            m = beta_1 * mean + share_1 * g
            v = divisor = beta_2 * square + share_2 * tf.square(g)
            if self.amsgrad:
                divisor = tf.maximum(peak, v)
                self.updates.append(K.update(peak, divisor))
            self.updates += [K.update(mean, m), K.update(square, v)]
            self.assign_weight(w, w - size * m / (tf.sqrt(divisor) + self.epsilon))
        return self.updates

    def set_weights(self, weights: Sequence[np.ndarray]) -> None:
        count = len(self.weights) // 3
        if not self.amsgrad and len(weights) != len(self.weights) and len(weights) == 1 + 2 * count:
            weights = [*weights, *[np.zeros(1)] * count]  # Before Keras 2.1.3 there were no dummies.
        elif not self.amsgrad and len(weights) == len(self.weights):
            weights = [*weights[: 1 + 2 * count], *[np.zeros(1)] * count]  # Some releases saved them at full size.
        super().set_weights(weights)
