from keras import ops

from modern_opt.core.base import register
from modern_opt.core.proximal import shrink
from modern_opt.core.rule import RuleOptimizer, Slots, Terms
from modern_opt.core.types import Rate, Tensor


@register("modern_opt.addons")
class ProximalAdagrad(RuleOptimizer):
    """Adagrad, and then a step that shrinks the weights for their penalties. `tf.train` had it too.

        v = v + g**2
        r = rate / sqrt(v)
        u = w - r * g
        w = sign(u) * max(|u| - r * l1, 0) / (1 + r * l2)

    See `RuleOptimizer` for the arguments that all rules share.

    Reference: Duchi and Singer 2009, "Efficient Learning using Forward-Backward Splitting".
    """

    config_keys = ("initial_accumulator_value", "l1_regularization_strength", "l2_regularization_strength")

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        initial_accumulator_value: float = 0.1,
        l1_regularization_strength: float = 0.0,
        l2_regularization_strength: float = 0.0,
        **kwargs: object,
    ) -> None:
        super().__init__(learning_rate, **kwargs)  # type: ignore[arg-type]
        self.initial_accumulator_value = initial_accumulator_value
        self.l1_regularization_strength = l1_regularization_strength
        self.l2_regularization_strength = l2_regularization_strength

    def slot_values(self) -> dict[str, float]:
        return {"accumulator": self.initial_accumulator_value}

    def rule(self, c: Terms, w: Tensor, g: Tensor, slots: Slots) -> Tensor:
        slots.accumulator = slots.accumulator + g * g
        r = c.rate / ops.sqrt(slots.accumulator)
        return shrink(w - r * g, r, self.l1_regularization_strength, self.l2_regularization_strength)

    def skips_absent_rows(self) -> bool:
        return self.sparse_rows
