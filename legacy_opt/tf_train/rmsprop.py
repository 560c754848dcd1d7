import tensorflow as tf

from legacy_opt.optimizers.by_formula import ByFormula, Values


class RMSprop(ByFormula):
    """RMSProp whose mean square starts at 1, with epsilon under the root."""

    def __init__(
        self,
        learning_rate: object = 0.001,
        rho: float = 0.9,
        momentum: float = 0.0,
        epsilon: float = 1e-10,
        centered: bool = False,
        name: str = "RMSprop",
        **kwargs: object,
    ) -> None:
        super().__init__(
            name, learning_rate, {"rho": rho, "momentum": momentum, "epsilon": epsilon, "centered": centered}, **kwargs
        )

    def first_values(self) -> dict[str, float]:
        return {"rms": 1.0, **({"mg": 0.0} if self.centered else {}), "momentum": 0.0}

    def formula(
        self, rate: tf.Tensor, w: tf.Tensor, g: tf.Tensor, slots: Values, present: tf.Tensor | float
    ) -> tf.Tensor:
        square = slots["rms"] = self.rho * slots["rms"] + (1 - self.rho) * g * g
        if self.centered:
            slots["mg"] = self.rho * slots["mg"] + (1 - self.rho) * g
            square -= slots["mg"] * slots["mg"]
        slots["momentum"] = self.momentum * slots["momentum"] + rate * g * tf.math.rsqrt(square + self.epsilon)
        return w - slots["momentum"]
