from typing import Any

from keras import ops

from modern_opt.core.base import register
from modern_opt.core.rule import RuleOptimizer, Slots, Terms
from modern_opt.core.types import Kernel, Rate, Tensor


@register("modern_opt")
class RMSprop(RuleOptimizer):
    """RMSprop as Keras computed it up to 2.10, with epsilon outside the root.

        v = rho * v + (1 - rho) * g**2          # centered: minus the squared average of g
        m = momentum * m + rate * g / (sqrt(v) + epsilon)
        w = w - m

    `epsilon_under_root` divides by `sqrt(v + epsilon)`, as Keras 3 does. With
    `sparse_rows` and momentum, rows absent from the batch keep all their state.
    See `RuleOptimizer` for the arguments that all rules share.

    Reference: Tieleman and Hinton 2012, "Neural Networks for Machine Learning", lecture 6.5.
    """

    config_keys = ("rho", "momentum", "epsilon", "centered", "epsilon_under_root")

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        rho: float = 0.9,
        momentum: float = 0.0,
        epsilon: float = 1e-7,
        centered: bool = False,
        epsilon_under_root: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate, **kwargs)
        self.rho = rho
        self.momentum = momentum
        self.epsilon = epsilon
        self.centered = centered
        self.epsilon_under_root = epsilon_under_root

    def slot_values(self) -> dict[str, float]:
        wanted = {"velocity": True, "momentum": self.momentum, "average_gradient": self.centered}
        return {name: 0.0 for name, kept in wanted.items() if kept}

    def rule(self, c: Terms, w: Tensor, g: Tensor, slots: Slots) -> Tensor:
        v = slots.velocity = self.rho * slots.velocity + (1 - self.rho) * g * g
        if self.centered:
            slots.average_gradient = self.rho * slots.average_gradient + (1 - self.rho) * g
            v = v - ops.square(slots.average_gradient)
        root = ops.sqrt(v + self.epsilon) if self.epsilon_under_root else ops.sqrt(v) + self.epsilon
        step = c.rate * g / root
        if self.momentum:
            step = slots.momentum = self.momentum * slots.momentum + step
        return w - step

    def skips_absent_rows(self) -> bool:
        return self.sparse_rows and bool(self.momentum)

    def fused_kernel(self, c: Terms) -> Kernel | None:
        if self.momentum or self.centered or self.epsilon_under_root:
            return None
        return "rmsprop", {"lr": c.rate, "rho": self.rho, "epsilon": self.epsilon}
