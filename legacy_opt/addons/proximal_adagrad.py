import tensorflow as tf

from legacy_opt.addons.common import register
from legacy_opt.optimizers.by_formula import ByFormula, Values, shrunk


@register
class ProximalAdagrad(ByFormula):
    """Adagrad without an epsilon, and with a proximal step for L1 and L2 penalties. `tf.train` had it too."""

    def __init__(
        self,
        learning_rate: object = 0.001,
        initial_accumulator_value: float = 0.1,
        l1_regularization_strength: float = 0.0,
        l2_regularization_strength: float = 0.0,
        name: str = "ProximalAdagrad",
        **kwargs: object,
    ) -> None:
        super().__init__(
            name,
            learning_rate,
            {
                "initial_accumulator_value": initial_accumulator_value,
                "l1_regularization_strength": l1_regularization_strength,
                "l2_regularization_strength": l2_regularization_strength,
            },
            **kwargs,
        )

    def first_values(self) -> dict[str, float]:
        return {"accumulator": self.initial_accumulator_value}

    def formula(
        self, rate: tf.Tensor, w: tf.Tensor, g: tf.Tensor, slots: Values, present: tf.Tensor | float
    ) -> tf.Tensor:
        slots["accumulator"] += g * g
        rates = rate * tf.math.rsqrt(slots["accumulator"])
        return shrunk(w - rates * g, rates, self.l1_regularization_strength, self.l2_regularization_strength)
