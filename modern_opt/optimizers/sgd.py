from typing import Any

from modern_opt.core.base import register
from modern_opt.core.rule import RuleOptimizer, Slots, Terms
from modern_opt.core.types import Kernel, Rate, Tensor


@register("modern_opt")
class SGD(RuleOptimizer):
    """Gradient descent with momentum, with the options of Keras 2.

        m = momentum * m - rate * g
        w = w + m                          # Nesterov: w + momentum * m - rate * g

    With `sparse_rows`, rows absent from the batch keep their weights and momentum.
    See `RuleOptimizer` for the arguments that all rules share.

    Reference: Sutskever et al. 2013, "On the importance of initialization and
    momentum in deep learning".
    """

    config_keys = ("momentum", "nesterov")

    def __init__(
        self, learning_rate: Rate = 0.01, momentum: float = 0.0, nesterov: bool = False, **kwargs: Any
    ) -> None:
        super().__init__(learning_rate, **kwargs)
        self.momentum = momentum
        self.nesterov = nesterov

    def slot_values(self) -> dict[str, float]:
        return {"momentum": 0.0} if self.momentum else {}

    def rule(self, c: Terms, w: Tensor, g: Tensor, slots: Slots) -> Tensor:
        if not self.momentum:
            return w - c.rate * g
        slots.momentum = self.momentum * slots.momentum - c.rate * g
        if self.nesterov:
            return w + (self.momentum * slots.momentum - c.rate * g)
        return w + slots.momentum

    def skips_absent_rows(self) -> bool:
        return self.sparse_rows or not self.momentum

    def fused_kernel(self, c: Terms) -> Kernel | None:
        if not self.momentum:
            return None
        return "momentum", {"lr": c.rate, "momentum": self.momentum, "use_nesterov": self.nesterov}
