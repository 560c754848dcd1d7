from keras import ops

from modern_opt.core.base import register
from modern_opt.core.rule import RuleOptimizer, Slots, Terms
from modern_opt.core.types import Rate, Tensor


@register("modern_opt.tf_train")
class RMSprop(RuleOptimizer):
    """`tf.train.RMSPropOptimizer`, whose `decay` is `rho` here. Its mean square starts at 1.

        v = rho * v + (1 - rho) * g**2          # centered: minus the squared average of g
        m = momentum * m + rate * g / sqrt(v + epsilon)
        w = w - m

    See `RuleOptimizer` for the arguments that all rules share.
    """

    config_keys = ("rho", "momentum", "epsilon", "centered")

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        rho: float = 0.9,
        momentum: float = 0.0,
        epsilon: float = 1e-10,
        centered: bool = False,
        **kwargs: object,
    ) -> None:
        super().__init__(learning_rate, **kwargs)  # type: ignore[arg-type]
        self.rho = rho
        self.momentum = momentum
        self.epsilon = epsilon
        self.centered = centered

    def slot_values(self) -> dict[str, float]:
        return {"velocity": 1.0, "momentum": 0.0} | ({"average_gradient": 0.0} if self.centered else {})

    def rule(self, c: Terms, w: Tensor, g: Tensor, slots: Slots) -> Tensor:
        v = slots.velocity = slots.velocity + (g * g - slots.velocity) * (1 - self.rho)
        if self.centered:
            mean = slots.average_gradient = slots.average_gradient + (g - slots.average_gradient) * (1 - self.rho)
            v = v - mean * mean
        slots.momentum = self.momentum * slots.momentum + c.rate * g / ops.sqrt(v + self.epsilon)
        return w - slots.momentum

    def skips_absent_rows(self) -> bool:
        return self.sparse_rows
