from keras import ops

from modern_opt.core.base import register
from modern_opt.core.rule import RuleOptimizer, Slots, Terms
from modern_opt.core.types import Rate, Tensor


@register("modern_opt.addons")
class COCOB(RuleOptimizer):
    """Coin betting, which needs no learning rate.

        L = max(L, |g|);  G = G + |g|;  S = S + g
        R = max(R - g * b, 0)
        b_new = -S * (R + L) / (L * max(G + L, alpha * L))
        w = w + rate * (b_new - b)

    The paper has no rate, which is 1 here. See `RuleOptimizer` for the arguments that all rules share.

    Reference: Orabona and Tommasi 2017, arXiv:1705.07795.
    """

    config_keys = ("alpha",)

    def __init__(self, learning_rate: Rate = 1.0, alpha: float = 100.0, **kwargs: object) -> None:
        super().__init__(learning_rate, **kwargs)  # type: ignore[arg-type]
        self.alpha = alpha

    def slot_values(self) -> dict[str, float]:
        return {"largest": 1e-8, "sum_of_sizes": 0.0, "sum": 0.0, "bet": 0.0, "reward": 0.0}

    def rule(self, c: Terms, w: Tensor, g: Tensor, slots: Slots) -> Tensor:
        largest = slots.largest = ops.maximum(slots.largest, ops.abs(g))
        slots.sum_of_sizes, slots.sum = slots.sum_of_sizes + ops.abs(g), slots.sum + g
        slots.reward, before = ops.relu(slots.reward - g * slots.bet), slots.bet
        divisor = largest * ops.maximum(slots.sum_of_sizes + largest, self.alpha * largest)
        slots.bet = -slots.sum / divisor * (slots.reward + largest)
        return w + c.rate * (slots.bet - before)

    def skips_absent_rows(self) -> bool:
        return self.sparse_rows
