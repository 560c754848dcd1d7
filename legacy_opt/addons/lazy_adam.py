import tensorflow as tf

from legacy_opt.addons.common import register
from legacy_opt.optimizers.by_formula import ByFormula, Values


@register
class LazyAdam(ByFormula):
    """Adam that leaves the rows alone which a sparse gradient lacks. Its sparse step ignores `amsgrad`."""

    def __init__(
        self,
        learning_rate: object = 0.001,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-07,
        amsgrad: bool = False,
        name: str = "LazyAdam",
        **kwargs: object,
    ) -> None:
        super().__init__(
            name, learning_rate, {"beta_1": beta_1, "beta_2": beta_2, "epsilon": epsilon, "amsgrad": amsgrad}, **kwargs
        )

    def first_values(self) -> dict[str, float]:
        return dict.fromkeys(("m", "v", "vhat") if self.amsgrad else ("m", "v"), 0.0)

    def formula(
        self, rate: tf.Tensor, w: tf.Tensor, g: tf.Tensor, slots: Values, present: tf.Tensor | float
    ) -> tf.Tensor:
        t = tf.cast(self.iterations + 1, w.dtype)
        m = slots["m"] = self.beta_1 * slots["m"] + (1 - self.beta_1) * g
        v = slots["v"] = self.beta_2 * slots["v"] + (1 - self.beta_2) * g * g
        if self.amsgrad and not tf.is_tensor(present):
            v = slots["vhat"] = tf.maximum(slots["vhat"], v)
        return w - rate * tf.sqrt(1 - self.beta_2**t) / (1 - self.beta_1**t) * m / (tf.sqrt(v) + self.epsilon)
