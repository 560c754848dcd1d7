from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from legacy_opt.addons.common import AdamLike, matches, register, weight_decay_now


@register
class LAMB(AdamLike):
    """Adam with a trust ratio for each weight (arXiv:1904.00962)."""

    def __init__(
        self,
        learning_rate: Any = 0.001,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-6,
        weight_decay: float = 0.0,
        exclude_from_weight_decay: Sequence[str] | None = None,
        exclude_from_layer_adaptation: Sequence[str] | None = None,
        name: str = "LAMB",
        **kwargs: Any,
    ) -> None:
        decay = kwargs.pop("weight_decay_rate", weight_decay)
        hyper = {"learning_rate": learning_rate, "beta_1": beta_1, "beta_2": beta_2, "weight_decay": decay}
        settings = {
            "epsilon": epsilon,
            "exclude_from_weight_decay": exclude_from_weight_decay,
            "exclude_from_layer_adaptation": exclude_from_layer_adaptation or exclude_from_weight_decay,
        }
        super().__init__(name, hyper, settings, **kwargs)

    def step(self, grad: tf.Tensor, var: tf.Variable, present: tf.Tensor | float) -> Any:
        dtype = var.dtype.base_dtype
        beta_1, beta_2, t = self.betas(dtype)
        mean, square = self.get_slot(var, "m"), self.get_slot(var, "v")
        m = beta_1 * mean + (1 - beta_1) * grad
        v = beta_2 * square + (1 - beta_2) * grad * grad
        update = m / (1 - beta_1**t) / (tf.sqrt(v / (1 - beta_2**t)) + self.epsilon)
        if not matches(var, self.exclude_from_weight_decay):
            update += weight_decay_now(self, dtype) * var
        rate = self._decayed_lr(dtype)
        if not matches(var, self.exclude_from_layer_adaptation):
            w_norm, u_norm = tf.norm(var), tf.norm(update)
            rate = rate * tf.where((w_norm > 0) & (u_norm > 0), w_norm / u_norm, 1.0)
        return tf.group(mean.assign(m), square.assign(v), var.assign_sub(rate * update))
