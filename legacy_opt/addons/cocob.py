import tensorflow as tf

from legacy_opt.addons.common import register
from legacy_opt.optimizers.by_formula import ByFormula, Values


@register
class COCOB(ByFormula):
    """Coin betting, which needs no rate (arXiv:1705.07795). A rate, which Addons lacked, scales each step."""

    def __init__(
        self, alpha: float = 100.0, *, learning_rate: object = 1.0, name: str = "COCOB", **kwargs: object
    ) -> None:
        super().__init__(name, learning_rate, {"alpha": alpha}, **kwargs)

    def first_values(self) -> dict[str, float]:
        return {"lr": 1e-8, "grad_norm_sum": 0.0, "gradients_sum": 0.0, "tilde_w": 0.0, "reward": 0.0}

    def formula(
        self, rate: tf.Tensor, w: tf.Tensor, g: tf.Tensor, slots: Values, present: tf.Tensor | float
    ) -> tf.Tensor:
        largest, bet = tf.maximum(slots["lr"], tf.abs(g)), slots["tilde_w"]
        sizes, total = slots["grad_norm_sum"] + tf.abs(g), slots["gradients_sum"] + g
        reward = tf.maximum(slots["reward"] - g * bet, 0.0)
        new_bet = -total / (largest * tf.maximum(sizes + largest, self.alpha * largest)) * (reward + largest)
        slots.update(lr=largest, grad_norm_sum=sizes, gradients_sum=total, tilde_w=new_bet, reward=reward)
        return w + rate * (new_bet - bet)
