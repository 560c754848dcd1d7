from keras import ops

from modern_opt.core.base import register
from modern_opt.core.rule import RuleOptimizer, Slots, Terms
from modern_opt.core.types import Rate, Tensor


@register("modern_opt.addons")
class NovoGrad(RuleOptimizer):
    """Momentum on gradients that are divided by a running norm of their whole weight.

        v = beta_2 * v + (1 - beta_2) * sum(g**2)         # in the first step, sum(g**2)
        u = g / (sqrt(v) + epsilon) + weight_decay * w    # grad_averaging: times 1 - beta_1 after the first step
        m = beta_1 * m - rate * u
        w = w + m

    With `sparse_rows`, absent rows keep their weights and momentum.
    See `RuleOptimizer` for the arguments that all rules share.

    Reference: Ginsburg et al. 2019, arXiv:1905.11286.
    """

    config_keys = ("beta_1", "beta_2", "epsilon", "grad_averaging")
    rule_decays_weights = True
    scalar_slots = ("velocity",)

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-07,
        grad_averaging: bool = False,
        **kwargs: object,
    ) -> None:
        super().__init__(learning_rate, **kwargs)  # type: ignore[arg-type]
        self.beta_1 = beta_1
        self.beta_2 = beta_2
        self.epsilon = epsilon
        self.grad_averaging = grad_averaging

    def slot_values(self) -> dict[str, float]:
        return {"momentum": 0.0, "velocity": 0.0}

    def step_terms(self, rate: Tensor, t: Tensor) -> dict[str, Tensor]:
        return {"is_later": ops.minimum(t - 1, 1)}

    def rule(self, c: Terms, w: Tensor, g: Tensor, slots: Slots) -> Tensor:
        slots.velocity = slots.velocity + (ops.sum(g * g) - slots.velocity) * (1 - self.beta_2 * c.is_later)
        u = g / (ops.sqrt(slots.velocity) + self.epsilon)
        if c.decays:
            u = u + c.weight_decay * w
        if self.grad_averaging:
            u = u * (1 - self.beta_1 * c.is_later)
        m = self.beta_1 * slots.momentum - c.rate * u
        slots.momentum = c.present * m + (1 - c.present) * slots.momentum
        return w + c.present * m
