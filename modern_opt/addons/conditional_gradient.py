from keras import ops

from modern_opt.core.base import register
from modern_opt.core.gradients import euclidean_norm
from modern_opt.core.rule import RuleOptimizer, Slots, Terms
from modern_opt.core.types import Rate, Tensor


@register("modern_opt.addons")
class ConditionalGradient(RuleOptimizer):
    """Frank-Wolfe steps, which keep each weight inside a ball of radius `lambda_`.

        s = g / (|g| + epsilon)          # ord="nuclear": the product of g's first singular vectors
        w = rate * w - (1 - rate) * lambda_ * s

    The rate is the share of the weight that stays. See `RuleOptimizer` for the arguments that all rules share.

    Reference: Ravi et al. 2018, arXiv:1803.06453.
    """

    config_keys = ("lambda_", "epsilon", "ord")

    def __init__(
        self,
        learning_rate: Rate = 0.99,
        lambda_: float = 0.01,
        epsilon: float = 1e-07,
        ord: str = "fro",
        **kwargs: object,
    ) -> None:
        super().__init__(learning_rate, **kwargs)  # type: ignore[arg-type]
        self.lambda_ = lambda_
        self.epsilon = epsilon
        self.ord = ord

    def rule(self, c: Terms, w: Tensor, g: Tensor, slots: Slots) -> Tensor:
        if self.ord == "nuclear":
            left, _, right = ops.linalg.svd(g if len(g.shape) == 2 else ops.reshape(g, (1, -1)), full_matrices=False)
            s = ops.reshape(left[:, :1] * right[:1], ops.shape(g))
        else:
            s = g / (euclidean_norm(g) + self.epsilon)
        return c.rate * w - (1 - c.rate) * self.lambda_ * s

    def skips_absent_rows(self) -> bool:
        return self.sparse_rows
