import tensorflow as tf

from legacy_opt.optimizers.by_formula import ByFormula, Values, shrunk


class ProximalGradientDescent(ByFormula):
    """Gradient descent with a proximal step for L1 and L2 penalties."""

    def __init__(
        self,
        learning_rate: object = 0.001,
        l1_regularization_strength: float = 0.0,
        l2_regularization_strength: float = 0.0,
        name: str = "ProximalGradientDescent",
        **kwargs: object,
    ) -> None:
        super().__init__(
            name,
            learning_rate,
            {
                "l1_regularization_strength": l1_regularization_strength,
                "l2_regularization_strength": l2_regularization_strength,
            },
            **kwargs,
        )

    def formula(
        self, rate: tf.Tensor, w: tf.Tensor, g: tf.Tensor, slots: Values, present: tf.Tensor | float
    ) -> tf.Tensor:
        return shrunk(w - rate * g, rate, self.l1_regularization_strength, self.l2_regularization_strength)
