from typing import Any

import tensorflow as tf

from legacy_opt.addons.common import register
from legacy_opt.addons.rectified_adam import RectifiedAdam


@register
class AdaBelief(RectifiedAdam):
    """`RectifiedAdam` on the variance of the gradient around its mean (arXiv:2010.07468)."""

    def __init__(
        self,
        learning_rate: Any = 0.001,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-14,
        weight_decay: Any = 0.0,
        amsgrad: bool = False,
        rectify: bool = True,
        *args: Any,
        name: str = "AdaBelief",
        **kwargs: Any,
    ) -> None:
        super().__init__(
            learning_rate, beta_1, beta_2, epsilon, weight_decay, amsgrad, *args, **{"name": name, **kwargs}
        )
        self.rectify = rectify

    def lag(self, t: tf.Tensor, power: tf.Tensor) -> tf.Tensor:
        return 2.0 * t * power / (1.0 - power)

    def new_variance(self, grad: tf.Tensor, m: tf.Tensor, share: tf.Tensor, present: tf.Tensor | float) -> tf.Tensor:
        return present * (share * tf.square(grad - m) + self.epsilon)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "rectify": self.rectify}
