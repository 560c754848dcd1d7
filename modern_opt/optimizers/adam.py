from typing import Any, ClassVar

from keras import ops

from modern_opt.core.base import register
from modern_opt.core.rule import RuleOptimizer, Slots, Terms, bias_correction
from modern_opt.core.types import Kernel, Rate, Tensor


class MomentOptimizer(RuleOptimizer):
    """What the Adam family shares: averages of the gradient and of its square."""

    config_keys: ClassVar[tuple[str, ...]] = ("beta_1", "beta_2", "epsilon")

    def __init__(self, learning_rate: Rate, beta_1: float, beta_2: float, epsilon: float, **kwargs: Any) -> None:
        super().__init__(learning_rate, **kwargs)
        self.beta_1 = beta_1
        self.beta_2 = beta_2
        self.epsilon = epsilon

    def keeps_maximum(self) -> bool:
        """Whether the step divides by the running maximum of the second moment."""
        return False

    def slot_values(self) -> dict[str, float]:
        return {"momentum": 0.0, "velocity": 0.0} | ({"velocity_hat": 0.0} if self.keeps_maximum() else {})

    def step_terms(self, rate: Tensor, t: Tensor) -> dict[str, Tensor]:
        first, second = bias_correction(self.beta_1, t), bias_correction(self.beta_2, t)
        return {"correction_1": first, "correction_2": second, "step_size": rate * ops.sqrt(second) / first}

    def advance_moments(self, g: Tensor, slots: Slots) -> tuple[Tensor, Tensor]:
        slots.momentum = slots.momentum + (g - slots.momentum) * (1 - self.beta_1)
        slots.velocity = slots.velocity + (g * g - slots.velocity) * (1 - self.beta_2)
        return slots.momentum, self.second_moment(slots)

    def second_moment(self, slots: Slots) -> Tensor:
        if not self.keeps_maximum():
            return slots.velocity
        slots.velocity_hat = ops.maximum(slots.velocity_hat, slots.velocity)
        return slots.velocity_hat


@register("modern_opt")
class Adam(MomentOptimizer):
    """Adam, with the options of Keras 2.

        m = beta_1 * m + (1 - beta_1) * g
        v = beta_2 * v + (1 - beta_2) * g**2       # amsgrad divides by v's running maximum
        w = w - rate * sqrt(1 - beta_2**t) / (1 - beta_1**t) * m / (sqrt(v) + epsilon)

    Unlike the stock class, it sums the repeated rows of a sparse gradient before
    squaring them. See `RuleOptimizer` for the arguments that all rules share.

    Reference: Kingma and Ba 2015, arXiv:1412.6980.
    """

    config_keys: ClassVar[tuple[str, ...]] = ("amsgrad",)

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-7,
        amsgrad: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate, beta_1, beta_2, epsilon, **kwargs)
        self.amsgrad = amsgrad

    def keeps_maximum(self) -> bool:
        return self.amsgrad

    def rule(self, c: Terms, w: Tensor, g: Tensor, slots: Slots) -> Tensor:
        m, v = self.advance_moments(g, slots)
        return w - c.step_size * m / (ops.sqrt(v) + self.epsilon)

    def fused_kernel(self, c: Terms) -> Kernel | None:
        if self.amsgrad:
            return None
        return "adam", {"lr": c.step_size, "beta1": self.beta_1, "beta2": self.beta_2, "epsilon": self.epsilon}
