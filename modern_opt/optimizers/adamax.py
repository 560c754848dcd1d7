from typing import Any

from keras import ops

from modern_opt.core.base import register
from modern_opt.core.rule import Slots, Terms, bias_correction
from modern_opt.core.types import Kernel, Rate, Tensor
from modern_opt.optimizers.adam import MomentOptimizer


@register("modern_opt")
class Adamax(MomentOptimizer):
    """Adam with the infinity norm, with the options of Keras 2.

        m = beta_1 * m + (1 - beta_1) * g
        u = max(beta_2 * u, |g|)
        w = w - rate / (1 - beta_1**t) * m / (u + epsilon)

    With `sparse_rows`, rows absent from the batch keep all their state. See
    `RuleOptimizer` for the arguments that all rules share.

    Reference: Kingma and Ba 2015, arXiv:1412.6980, section 7.1.
    """

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-7,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate, beta_1, beta_2, epsilon, **kwargs)

    def slot_values(self) -> dict[str, float]:
        return {"momentum": 0.0, "norm": 0.0}

    def step_terms(self, rate: Tensor, t: Tensor) -> dict[str, Tensor]:
        return {"step_size": rate / bias_correction(self.beta_1, t)}

    def rule(self, c: Terms, w: Tensor, g: Tensor, slots: Slots) -> Tensor:
        slots.momentum = slots.momentum + (g - slots.momentum) * (1 - self.beta_1)
        slots.norm = ops.maximum(self.beta_2 * slots.norm, ops.abs(g))
        return w - c.step_size * slots.momentum / (slots.norm + self.epsilon)

    def fused_kernel(self, c: Terms) -> Kernel | None:
        return "adamax", {"lr": c.step_size, "beta1": self.beta_1, "beta2": self.beta_2, "epsilon": self.epsilon}

    def skips_absent_rows(self) -> bool:
        return self.sparse_rows
