from typing import Any

from keras import ops

from modern_opt.core.base import register
from modern_opt.core.rule import RuleOptimizer, Slots, Terms
from modern_opt.core.types import Kernel, Rate, Tensor


@register("modern_opt")
class Adagrad(RuleOptimizer):
    """Adagrad as Keras computed it up to 2.10, with epsilon outside the root.

        v = v + g**2
        w = w - rate * g / (sqrt(v) + epsilon)

    `epsilon_under_root` divides by `sqrt(v + epsilon)`, as Keras 3 does. A sparse
    step touches only the batch's rows. See `RuleOptimizer` for the shared arguments.

    Reference: Duchi, Hazan and Singer 2011, JMLR 12.
    """

    config_keys = ("initial_accumulator_value", "epsilon", "epsilon_under_root")

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        initial_accumulator_value: float = 0.1,
        epsilon: float = 1e-7,
        epsilon_under_root: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate, **kwargs)
        self.initial_accumulator_value = initial_accumulator_value
        self.epsilon = epsilon
        self.epsilon_under_root = epsilon_under_root

    def slot_values(self) -> dict[str, float]:
        return {"accumulator": self.initial_accumulator_value}

    def rule(self, c: Terms, w: Tensor, g: Tensor, slots: Slots) -> Tensor:
        v = slots.accumulator = slots.accumulator + g * g
        root = ops.sqrt(v + self.epsilon) if self.epsilon_under_root else ops.sqrt(v) + self.epsilon
        return w - c.rate * g / root

    def skips_absent_rows(self) -> bool:
        return True  # A zero gradient changes nothing.

    def fused_kernel(self, c: Terms) -> Kernel | None:
        return None if self.epsilon_under_root else ("adagrad", {"lr": c.rate, "epsilon": self.epsilon})
