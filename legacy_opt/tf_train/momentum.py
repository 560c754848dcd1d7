import tensorflow as tf

from legacy_opt.optimizers.by_formula import ByFormula, Values


class Momentum(ByFormula):
    """Momentum whose slot sums plain gradients, and not gradients times the rate."""

    def __init__(
        self,
        learning_rate: object = 0.001,
        momentum: float = 0.0,
        use_nesterov: bool = False,
        name: str = "Momentum",
        **kwargs: object,
    ) -> None:
        super().__init__(name, learning_rate, {"momentum": momentum, "use_nesterov": use_nesterov}, **kwargs)

    def first_values(self) -> dict[str, float]:
        return {"momentum": 0.0}

    def formula(
        self, rate: tf.Tensor, w: tf.Tensor, g: tf.Tensor, slots: Values, present: tf.Tensor | float
    ) -> tf.Tensor:
        total = slots["momentum"] = self.momentum * slots["momentum"] + g
        return w - rate * (g + self.momentum * total if self.use_nesterov else total)
