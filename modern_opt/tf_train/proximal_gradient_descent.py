from modern_opt.core.base import register
from modern_opt.core.proximal import shrink
from modern_opt.core.rule import RuleOptimizer, Slots, Terms
from modern_opt.core.types import Rate, Tensor


@register("modern_opt.tf_train")
class ProximalGradientDescent(RuleOptimizer):
    """Gradient descent, and then a step that shrinks the weights for their penalties.

        u = w - rate * g
        w = sign(u) * max(|u| - rate * l1, 0) / (1 + rate * l2)

    See `RuleOptimizer` for the arguments that all rules share.

    Reference: Duchi and Singer 2009, "Efficient Learning using Forward-Backward Splitting".
    """

    config_keys = ("l1_regularization_strength", "l2_regularization_strength")

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        l1_regularization_strength: float = 0.0,
        l2_regularization_strength: float = 0.0,
        **kwargs: object,
    ) -> None:
        super().__init__(learning_rate, **kwargs)  # type: ignore[arg-type]
        self.l1_regularization_strength = l1_regularization_strength
        self.l2_regularization_strength = l2_regularization_strength

    def rule(self, c: Terms, w: Tensor, g: Tensor, slots: Slots) -> Tensor:
        return shrink(w - c.rate * g, c.rate, self.l1_regularization_strength, self.l2_regularization_strength)

    def skips_absent_rows(self) -> bool:
        return self.sparse_rows
