from typing import Any

import tensorflow as tf

from legacy_opt.addons.common import AdamLike, register, weight_decay_now


@register
class RectifiedAdam(AdamLike):
    """Adam with a rectified variance and a built-in warm-up (arXiv:1908.03265)."""

    rectify = True

    def __init__(
        self,
        learning_rate: Any = 0.001,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-7,
        weight_decay: Any = 0.0,
        amsgrad: bool = False,
        sma_threshold: float = 5.0,
        total_steps: int = 0,
        warmup_proportion: float = 0.1,
        min_lr: float = 0.0,
        name: str = "RectifiedAdam",
        **kwargs: Any,
    ) -> None:
        hyper = {"learning_rate": learning_rate, "beta_1": beta_1, "beta_2": beta_2, "weight_decay": weight_decay}
        hyper |= {"sma_threshold": sma_threshold, "warmup_proportion": warmup_proportion, "min_lr": min_lr}
        super().__init__(name, hyper, {"epsilon": epsilon, "amsgrad": amsgrad, "total_steps": total_steps}, **kwargs)

    def _rate(self, t: tf.Tensor) -> tf.Tensor:
        rate = self._decayed_lr(t.dtype)
        if self.total_steps <= 0:
            return rate
        rising = self.total_steps * self._get_hyper("warmup_proportion", t.dtype)
        falling = tf.maximum(self.total_steps - rising, 1)
        slope = (self._get_hyper("min_lr", t.dtype) - rate) / falling
        return tf.where(t <= rising, rate * (t / rising), rate + slope * tf.minimum(t - rising, falling))

    def lag(self, t: tf.Tensor, power: tf.Tensor) -> tf.Tensor:
        """How far the variance's length is from its limit, rounded as in Addons."""
        return 2.0 * t * power * (1.0 / (1.0 - power))

    def new_variance(self, grad: tf.Tensor, m: tf.Tensor, share: tf.Tensor, present: tf.Tensor | float) -> tf.Tensor:
        return share * tf.square(grad)

    def step(self, grad: tf.Tensor, var: tf.Variable, present: tf.Tensor | float) -> Any:
        dtype = var.dtype.base_dtype
        beta_1, beta_2, t = self.betas(dtype)
        mean, square = self.get_slot(var, "m"), self.get_slot(var, "v")
        m = beta_1 * mean + (1.0 - beta_1) * grad
        v = beta_2 * square + self.new_variance(grad, m, 1.0 - beta_2, present)
        writes = [mean.assign(m), square.assign(v)]
        if self.amsgrad:
            v = tf.maximum(self.get_slot(var, "vhat"), v)
            writes.append(self.get_slot(var, "vhat").assign(v))
        m, power = m / (1.0 - beta_1**t), beta_2**t
        update = m / (tf.sqrt(v / (1.0 - power)) + self.epsilon)
        if self.rectify:
            longest = 2.0 / (1.0 - beta_2) - 1.0
            length = longest - self.lag(t, power)
            ratio = (length - 4.0) * (length - 2.0) * longest / ((longest - 4.0) * (longest - 2.0) * length)
            update = tf.where(length >= self._get_hyper("sma_threshold", dtype), tf.sqrt(ratio) * update, m)
        update += weight_decay_now(self, dtype) * var
        return tf.group(*writes, var.assign_sub(present * self._rate(t) * update))
