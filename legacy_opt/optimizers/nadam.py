from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from legacy_opt.backend import K
from legacy_opt.optimizers.builtin import BuiltIn, zeros_like_each

_STEPS_TO_UNDERFLOW = 100_000


def momentum_product(steps: int, beta_1: float, schedule_decay: float) -> float:
    """The product of the momenta of the first `steps` steps."""
    t = np.arange(1, min(steps, _STEPS_TO_UNDERFLOW) + 1)
    return float(np.prod(beta_1 * (1 - 0.5 * 0.96 ** (t * schedule_decay))))


class Nadam(BuiltIn):
    """Keras 2.2's Nadam. Weights: the counter, every `m`, then every `v`.

    The product of past momenta follows from the counter, so `set_weights`
    recomputes it. Keras 2.2 restarted it at 1, which jolted a resumed run.
    """

    counter_skips = False
    """Set by a wrapper that makes the counter skip values. The product is then listed after it."""

    def __init__(
        self,
        lr: float = 0.002,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float | None = None,
        schedule_decay: float = 0.004,
        **kwargs: Any,
    ) -> None:
        fixed = {"epsilon": epsilon, "schedule_decay": schedule_decay}
        super().__init__(lr, None, {"beta_1": beta_1, "beta_2": beta_2}, fixed, **kwargs)
        with K.name_scope(type(self).__name__):
            self.m_schedule = K.variable(1.0, name="m_schedule")

    def _lists_product(self) -> bool:
        return self.counter_skips or self._rate_key == "learning_rate"

    def get_updates(self, loss: tf.Tensor, params: Sequence[tf.Variable]) -> list[Any]:
        grads, rate, t = self.begin_step(loss, params)
        mu, next_mu = (self.beta_1 * (1.0 - 0.5 * tf.pow(0.96, s * self.schedule_decay)) for s in (t, t + 1))
        product = self.m_schedule * mu
        self.updates.append(K.update(self.m_schedule, product))
        means, squares = zeros_like_each(params), zeros_like_each(params)
        self.list_weights([self.m_schedule] if self._lists_product() else [], means, squares)
        for w, g, mean, square in zip(params, grads, means, squares, strict=True):
            m = self.beta_1 * mean + (1.0 - self.beta_1) * g
            v = self.beta_2 * square + (1.0 - self.beta_2) * tf.square(g)
            direction = (1.0 - mu) * (g / (1.0 - product)) + next_mu * (m / (1.0 - product * next_mu))
            self.updates += [K.update(mean, m), K.update(square, v)]
            self.assign_weight(w, w - rate * direction / (tf.sqrt(v / (1.0 - tf.pow(self.beta_2, t))) + self.epsilon))
        return self.updates

    def set_weights(self, weights: Sequence[np.ndarray]) -> None:
        steps, *slots = weights
        if len(slots) % 2:
            product, *slots = slots
        else:
            product = np.asarray(momentum_product(int(steps), K.get_value(self.beta_1), self.schedule_decay))
        K.set_value(self.m_schedule, product)
        super().set_weights([steps, product, *slots] if self._lists_product() else [steps, *slots])
