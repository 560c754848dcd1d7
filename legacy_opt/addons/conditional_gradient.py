import tensorflow as tf

from legacy_opt.addons.common import register
from legacy_opt.optimizers.by_formula import ByFormula, Values


@register
class ConditionalGradient(ByFormula):
    """Frank-Wolfe steps inside a ball of radius `lambda_` (arXiv:1803.06453). The rate is the share that stays."""

    def __init__(
        self,
        learning_rate: object = 0.99,
        lambda_: float = 0.01,
        epsilon: float = 1e-07,
        ord: str = "fro",
        name: str = "ConditionalGradient",
        **kwargs: object,
    ) -> None:
        super().__init__(name, learning_rate, {"lambda_": lambda_, "epsilon": epsilon, "ord": ord}, **kwargs)

    def first_values(self) -> dict[str, float]:
        return {"conditional_gradient": 0.0}  # No step reads it.

    def formula(
        self, rate: tf.Tensor, w: tf.Tensor, g: tf.Tensor, slots: Values, present: tf.Tensor | float
    ) -> tf.Tensor:
        if self.ord == "nuclear":
            _, left, right = tf.linalg.svd(g if g.shape.rank == 2 else tf.reshape(g, (1, -1)))
            direction = tf.reshape(left[:, :1] * right[:, 0], tf.shape(g))
        else:
            direction = g / (tf.norm(g) + self.epsilon)
        return rate * w - (1 - rate) * self.lambda_ * direction
