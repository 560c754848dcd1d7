from collections.abc import Sequence
from typing import Any

from keras import ops

from modern_opt.core import names
from modern_opt.core.base import register
from modern_opt.core.exclusions import DecayWithExclusions
from modern_opt.core.gradients import euclidean_norm
from modern_opt.core.rule import Slots, Terms
from modern_opt.core.types import Rate, Tensor, Variable
from modern_opt.optimizers.adam import MomentOptimizer


@register("modern_opt.addons")
class LAMB(DecayWithExclusions, MomentOptimizer):
    """Adam with a rate for each layer, for large batches.

    With Adam's bias-corrected moments `m` and `v`:

        u = m / (sqrt(v) + epsilon) + weight_decay * w
        w = w - rate * |w| / |u| * u                      # the ratio is 1 if a norm is 0

    `exclude_from_weight_decay` and `exclude_from_layer_adaptation` list regular
    expressions for weight paths. The second defaults to the first. See
    `RuleOptimizer` for the arguments that all rules share.

    Reference: You et al. 2020, arXiv:1904.00962.
    """

    config_keys = ("exclude_from_layer_adaptation",)

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-6,
        *,
        exclude_from_layer_adaptation: Sequence[str] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate, beta_1, beta_2, epsilon, **kwargs)
        if exclude_from_layer_adaptation is None:
            exclude_from_layer_adaptation = self.decay_exclusions
        self.exclude_from_layer_adaptation = list(exclude_from_layer_adaptation)

    def build(self, variables: Sequence[Variable]) -> None:
        own = [key for key in self.exclude_from_layer_adaptation if key not in self.decay_exclusions]
        names.warn_of_unused("exclude_from_layer_adaptation", own, variables, names.matches_pattern)
        super().build(variables)

    def weight_terms(self, variable: Variable) -> dict[str, Any]:
        excluded = names.first_match(self.exclude_from_layer_adaptation, variable, names.matches_pattern)
        return super().weight_terms(variable) | {"adapts": excluded is None}

    def rule(self, c: Terms, w: Tensor, g: Tensor, slots: Slots) -> Tensor:
        m, v = self.advance_moments(g, slots)
        u = m / c.correction_1 / (ops.sqrt(v / c.correction_2) + self.epsilon)
        if c.decays:
            u = u + c.weight_decay * w
        if not c.adapts:
            return w - c.rate * u
        w_norm, u_norm = euclidean_norm(w), euclidean_norm(u)
        ratio = ops.where(ops.logical_and(w_norm > 0, u_norm > 0), w_norm / u_norm, ops.ones_like(w_norm))
        return w - c.rate * ratio * u
