from modern_opt.core.base import register
from modern_opt.core.rule import RuleOptimizer, Slots, Terms
from modern_opt.core.types import Rate, Tensor


@register("modern_opt.tf_train")
class Momentum(RuleOptimizer):
    """`tf.train.MomentumOptimizer`. Unlike with Keras's SGD, a new rate applies to all of the momentum at once.

        m = momentum * m + g
        w = w - rate * m                    # use_nesterov: rate * (g + momentum * m)

    See `RuleOptimizer` for the arguments that all rules share.
    """

    config_keys = ("momentum", "use_nesterov")

    def __init__(
        self, learning_rate: Rate = 0.001, momentum: float = 0.0, use_nesterov: bool = False, **kwargs: object
    ) -> None:
        super().__init__(learning_rate, **kwargs)  # type: ignore[arg-type]
        self.momentum = momentum
        self.use_nesterov = use_nesterov

    def slot_values(self) -> dict[str, float]:
        return {"momentum": 0.0}

    def rule(self, c: Terms, w: Tensor, g: Tensor, slots: Slots) -> Tensor:
        m = slots.momentum = self.momentum * slots.momentum + g
        return w - c.rate * (g + self.momentum * m if self.use_nesterov else m)

    def skips_absent_rows(self) -> bool:
        return self.sparse_rows
