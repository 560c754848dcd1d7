from typing import Any

from keras import ops

from modern_opt.core.base import register
from modern_opt.core.rule import RuleOptimizer, Slots, Terms
from modern_opt.core.types import Rate, Tensor


@register("modern_opt")
class Ftrl(RuleOptimizer):
    """Follow the regularized leader, with the options of Keras 2.

    With `p = -learning_rate_power`:

        z = z + g + 2 * l2_shrinkage * w - ((n + g**2) ** p - n**p) / rate * w
        n = n + g**2
        w = (clip(z, -l1, l1) - z) / ((n**p + beta) / rate + 2 * l2)

    With `scaled_linear`, each term of `z` is stored times its step's rate, and `z` is
    that sum over the current rate. This spares an Embedding without a penalty.

    With `sparse_rows`, rows absent from the batch keep all their state. See
    `RuleOptimizer` for the arguments that all rules share.

    Reference: McMahan et al. 2013, "Ad Click Prediction: a View from the Trenches".
    """

    config_keys = (
        "learning_rate_power",
        "initial_accumulator_value",
        "l1_regularization_strength",
        "l2_regularization_strength",
        "l2_shrinkage_regularization_strength",
        "beta",
        "scaled_linear",
    )

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        learning_rate_power: float = -0.5,
        initial_accumulator_value: float = 0.1,
        l1_regularization_strength: float = 0.0,
        l2_regularization_strength: float = 0.0,
        l2_shrinkage_regularization_strength: float = 0.0,
        beta: float = 0.0,
        *,
        scaled_linear: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate, **kwargs)
        self.learning_rate_power = learning_rate_power
        self.initial_accumulator_value = initial_accumulator_value
        self.l1_regularization_strength = l1_regularization_strength
        self.l2_regularization_strength = l2_regularization_strength
        self.l2_shrinkage_regularization_strength = l2_shrinkage_regularization_strength
        self.beta = beta
        self.scaled_linear = scaled_linear

    def slot_values(self) -> dict[str, float]:
        return {"accumulator": self.initial_accumulator_value, "linear": 0.0}

    def _power(self, n: Tensor) -> Tensor:
        return ops.sqrt(n) if self.learning_rate_power == -0.5 else ops.power(n, -self.learning_rate_power)

    def rule(self, c: Terms, w: Tensor, g: Tensor, slots: Slots) -> Tensor:
        l1, l2 = self.l1_regularization_strength, self.l2_regularization_strength
        before = self._power(slots.accumulator)
        slots.accumulator = slots.accumulator + g * g
        after = self._power(slots.accumulator)
        shrunk = g + 2 * self.l2_shrinkage_regularization_strength * w
        if self.scaled_linear and not c.is_table:
            z = slots.linear = slots.linear + (c.rate * shrunk - (after - before) * w)
            return (ops.clip(z, -l1 * c.rate, l1 * c.rate) - z) / (after + self.beta + 2 * l2 * c.rate)
        z = slots.linear = slots.linear + (shrunk - (after - before) / c.rate * w)
        return (ops.clip(z, -l1, l1) - z) / ((after + self.beta) / c.rate + 2 * l2)

    def skips_absent_rows(self) -> bool:
        return self.sparse_rows
