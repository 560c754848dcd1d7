from keras import ops

from modern_opt.core.base import register
from modern_opt.core.proximal import shrink
from modern_opt.core.rule import RuleOptimizer, Slots, Terms, bias_correction
from modern_opt.core.types import Rate, Tensor


@register("modern_opt.addons")
class Yogi(RuleOptimizer):
    """Adam whose second moment changes by a share of the squared gradient, however large it is itself.

        m = beta1 * m + (1 - beta1) * g
        v = v + (1 - beta2) * sign(g**2 - v) * g**2       # activation="tanh": tanh(10 * ...) for the sign
        r = rate * sqrt(1 - beta2**t) / (1 - beta1**t) / (sqrt(v) + epsilon)
        w = w - r * m                                     # then shrunk for the penalties, at the rate r

    With `sparse_rows`, absent rows keep their weights, though their `m` decays.
    See `RuleOptimizer` for the arguments that all rules share.

    Reference: Zaheer et al. 2018, "Adaptive Methods for Nonconvex Optimization".
    """

    config_keys = (
        "beta1",
        "beta2",
        "epsilon",
        "l1_regularization_strength",
        "l2_regularization_strength",
        "initial_accumulator_value",
        "activation",
    )

    def __init__(
        self,
        learning_rate: Rate = 0.01,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 0.001,
        l1_regularization_strength: float = 0.0,
        l2_regularization_strength: float = 0.0,
        initial_accumulator_value: float = 1e-06,
        activation: str = "sign",
        **kwargs: object,
    ) -> None:
        super().__init__(learning_rate, **kwargs)  # type: ignore[arg-type]
        self.beta1 = beta1
        self.beta2 = beta2
        self.epsilon = epsilon
        self.l1_regularization_strength = l1_regularization_strength
        self.l2_regularization_strength = l2_regularization_strength
        self.initial_accumulator_value = initial_accumulator_value
        self.activation = activation

    def slot_values(self) -> dict[str, float]:
        return {"velocity": self.initial_accumulator_value} | ({"momentum": 0.0} if self.beta1 else {})

    def step_terms(self, rate: Tensor, t: Tensor) -> dict[str, Tensor]:
        return {"step_size": rate * ops.sqrt(bias_correction(self.beta2, t)) / bias_correction(self.beta1, t)}

    def rule(self, c: Terms, w: Tensor, g: Tensor, slots: Slots) -> Tensor:
        m, excess = g, g * g - slots.velocity
        if self.beta1:
            m = slots.momentum = slots.momentum + (g - slots.momentum) * (1 - self.beta1)
        direction = ops.tanh(10 * excess) if self.activation == "tanh" else ops.sign(excess)
        slots.velocity = slots.velocity + (1 - self.beta2) * direction * g * g
        r = c.step_size / (ops.sqrt(slots.velocity) + self.epsilon)
        new = shrink(w - r * m, r, self.l1_regularization_strength, self.l2_regularization_strength)
        return c.present * new + (1 - c.present) * w
