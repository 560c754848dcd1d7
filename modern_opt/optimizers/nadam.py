from collections.abc import Sequence
from typing import Any

from keras import ops

from modern_opt.core.base import register
from modern_opt.core.rule import Slots, Terms, bias_correction
from modern_opt.core.types import Rate, Tensor, Variable
from modern_opt.optimizers.adam import MomentOptimizer


@register("modern_opt")
class Nadam(MomentOptimizer):
    """Adam with Nesterov momentum, on the momentum schedule of Keras up to 2.10.

    With Adam's moments `m` and `v`:

        mu(t) = beta_1 * (1 - 0.96 ** (schedule_decay * t) / 2)
        P = P * mu(t)
        d = (1 - mu(t)) * g / (1 - P) + mu(t + 1) * m / (1 - P * mu(t + 1))
        w = w - rate * d / (sqrt(v / (1 - beta_2**t)) + epsilon)

    The stock class fixes `schedule_decay` at 1. With `sparse_rows`, rows absent
    from the batch keep their weights while their moments decay. See
    `RuleOptimizer` for the arguments that all rules share.

    Reference: Dozat 2016, "Incorporating Nesterov Momentum into Adam".
    """

    config_keys = ("schedule_decay",)

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-7,
        schedule_decay: float = 0.004,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate, beta_1, beta_2, epsilon, **kwargs)
        self.schedule_decay = schedule_decay

    def build(self, variables: Sequence[Variable]) -> None:
        if self.built:
            return
        super().build(variables)
        self.momentum_product = self.add_variable((), "ones", aggregation="only_first_replica", name="momentum_product")

    def _mu(self, t: Tensor) -> Tensor:
        return self.beta_1 * (1 + bias_correction(0.96, self.schedule_decay * t)) / 2

    def step_terms(self, rate: Tensor, t: Tensor) -> dict[str, Tensor]:
        mu, next_mu = self._mu(t), self._mu(t + 1)
        product = ops.cast(self.momentum_product, t.dtype) * mu
        shares = {"gradient_share": (1 - mu) / (1 - product), "momentum_share": next_mu / (1 - product * next_mu)}
        return super().step_terms(rate, t) | shares

    def rule(self, c: Terms, w: Tensor, g: Tensor, slots: Slots) -> Tensor:
        m, v = self.advance_moments(g, slots)
        direction = c.gradient_share * g + c.momentum_share * m
        return w - c.present * c.rate * direction / (ops.sqrt(v / c.correction_2) + self.epsilon)

    def update(self, grads: list[Tensor], variables: list[Variable], learning_rate: Tensor) -> None:
        super().update(grads, variables, learning_rate)
        t = ops.cast(self.iterations + 1, self.momentum_product.dtype)
        self.momentum_product.assign(self.momentum_product * self._mu(t))
