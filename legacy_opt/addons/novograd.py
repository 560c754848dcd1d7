from collections.abc import Sequence

import tensorflow as tf

from legacy_opt.addons.common import register
from legacy_opt.optimizers.by_formula import ByFormula, Values


@register
class NovoGrad(ByFormula):
    """Momentum on gradients that are divided by a running norm of their whole weight (arXiv:1905.11286)."""

    def __init__(
        self,
        learning_rate: object = 0.001,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-07,
        weight_decay: float = 0.0,
        grad_averaging: bool = False,
        name: str = "NovoGrad",
        **kwargs: object,
    ) -> None:
        super().__init__(
            name,
            learning_rate,
            {
                "beta_1": beta_1,
                "beta_2": beta_2,
                "epsilon": epsilon,
                "weight_decay": weight_decay,
                "grad_averaging": grad_averaging,
            },
            **kwargs,
        )

    def _create_slots(self, var_list: Sequence[tf.Variable]) -> None:
        for var in var_list:
            self.add_slot(var, "m")
        for var in var_list:
            self.add_slot(var, "v", shape=())

    def formula(
        self, rate: tf.Tensor, w: tf.Tensor, g: tf.Tensor, slots: Values, present: tf.Tensor | float
    ) -> tf.Tensor:
        is_first, square = tf.equal(self.iterations, 0), tf.reduce_sum(g * g)
        slots["v"] = tf.where(is_first, square, self.beta_2 * slots["v"] + (1 - self.beta_2) * square)
        g = g / (tf.sqrt(slots["v"]) + self.epsilon) + self.weight_decay * w
        if self.grad_averaging:
            g = tf.where(is_first, g, (1 - self.beta_1) * g)
        slots["m"] = self.beta_1 * slots["m"] - rate * g
        return w + slots["m"]
