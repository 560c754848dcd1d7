import tensorflow as tf

from legacy_opt.addons.common import register
from legacy_opt.optimizers.by_formula import ByFormula, Values, shrunk


@register
class Yogi(ByFormula):
    """Adam whose second moment moves by steps of bounded size (Zaheer et al. 2018)."""

    lazy = False

    def __init__(
        self,
        learning_rate: object = 0.01,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 0.001,
        l1_regularization_strength: float = 0.0,
        l2_regularization_strength: float = 0.0,
        initial_accumulator_value: float = 1e-06,
        activation: str = "sign",
        name: str = "Yogi",
        **kwargs: object,
    ) -> None:
        super().__init__(
            name,
            learning_rate,
            {
                "beta1": beta1,
                "beta2": beta2,
                "epsilon": epsilon,
                "l1_regularization_strength": l1_regularization_strength,
                "l2_regularization_strength": l2_regularization_strength,
                "initial_accumulator_value": initial_accumulator_value,
                "activation": activation,
            },
            **kwargs,
        )

    def first_values(self) -> dict[str, float]:
        return {"v": self.initial_accumulator_value, **({"m": 0.0} if self.beta1 else {})}

    def formula(
        self, rate: tf.Tensor, w: tf.Tensor, g: tf.Tensor, slots: Values, present: tf.Tensor | float
    ) -> tf.Tensor:
        t, m, excess = tf.cast(self.iterations + 1, w.dtype), g, g * g - slots["v"]
        if self.beta1:
            m = slots["m"] = self.beta1 * slots["m"] + (1 - self.beta1) * g
        slots["v"] += (
            (1 - self.beta2) * g * g * (tf.tanh(10 * excess) if self.activation == "tanh" else tf.sign(excess))
        )
        rates = rate * tf.sqrt(1 - self.beta2**t) / (1 - self.beta1**t) / (tf.sqrt(slots["v"]) + self.epsilon)
        new = shrunk(w - rates * m, rates, self.l1_regularization_strength, self.l2_regularization_strength)
        return tf.where(present > 0, new, w)  # The first moment decays in absent rows too.
