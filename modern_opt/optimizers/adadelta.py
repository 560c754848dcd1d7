from typing import Any

from keras import ops

from modern_opt.core.base import register
from modern_opt.core.rule import RuleOptimizer, Slots, Terms
from modern_opt.core.types import Kernel, Rate, Tensor


@register("modern_opt")
class Adadelta(RuleOptimizer):
    """Adadelta, with the options of Keras 2.

        v = rho * v + (1 - rho) * g**2
        u = g * sqrt(d + epsilon) / sqrt(v + epsilon)
        d = rho * d + (1 - rho) * u**2
        w = w - rate * u

    With `sparse_rows`, rows absent from the batch keep all their state. See
    `RuleOptimizer` for the arguments that all rules share.

    Reference: Zeiler 2012, arXiv:1212.5701.
    """

    config_keys = ("rho", "epsilon")

    def __init__(self, learning_rate: Rate = 0.001, rho: float = 0.95, epsilon: float = 1e-7, **kwargs: Any) -> None:
        super().__init__(learning_rate, **kwargs)
        self.rho = rho
        self.epsilon = epsilon

    def slot_values(self) -> dict[str, float]:
        return {"accumulated_grad": 0.0, "accumulated_delta_var": 0.0}

    def rule(self, c: Terms, w: Tensor, g: Tensor, slots: Slots) -> Tensor:
        v = slots.accumulated_grad = self.rho * slots.accumulated_grad + (1 - self.rho) * g * g
        u = g * ops.sqrt(slots.accumulated_delta_var + self.epsilon) / ops.sqrt(v + self.epsilon)
        slots.accumulated_delta_var = self.rho * slots.accumulated_delta_var + (1 - self.rho) * u * u
        return w - c.rate * u

    def skips_absent_rows(self) -> bool:
        return self.sparse_rows

    def fused_kernel(self, c: Terms) -> Kernel:
        return "adadelta", {"lr": c.rate, "rho": self.rho, "epsilon": self.epsilon}
