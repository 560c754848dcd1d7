from collections.abc import Sequence
from typing import Any

from keras import ops

from modern_opt.core import names
from modern_opt.core.base import register
from modern_opt.core.gradients import euclidean_norm
from modern_opt.core.rule import RuleOptimizer, Slots, Terms
from modern_opt.core.types import Rate, Tensor, Variable

_USUALLY_EXCLUDED = ("batch_normalization", "bias")


@register("modern_opt")
class LARSOptimizer(RuleOptimizer):
    """Momentum SGD with a rate for each layer, for large batches.

        trust = eeta * |w| / (|g| + weight_decay * |w| + epsilon)     # 1 if a norm is 0
        m = momentum * m + rate * trust * (g + weight_decay * w)
        w = w - m

    Args:
        learning_rate: A float or a schedule.
        momentum: Decay of `m`.
        weight_decay: The L2 coefficient in the formula above.
        eeta: The trust coefficient.
        epsilon: Added to the denominator.
        exclude: A weight whose path contains one of these gets `trust = 1` and
            no weight decay.
        max_trust: A quirk of the original, which capped `trust` at 50.
        gradient_limit: A quirk of the original, which clipped
            `g + weight_decay * w` at 10.
        unscaled_momentum: A quirk of the original: `m` sums raw gradients, and
            the step is `rate * trust * m`.
        **kwargs: See `RuleOptimizer`.

    Reference: You, Gitman and Ginsburg 2017, arXiv:1708.03888.
    """

    config_keys = ("momentum", "eeta", "epsilon", "exclude", "max_trust", "gradient_limit", "unscaled_momentum")
    rule_decays_weights = True

    def __init__(
        self,
        learning_rate: Rate = 0.01,
        momentum: float = 0.9,
        weight_decay: float = 1e-4,
        eeta: float = 1e-3,
        epsilon: float = 1e-5,
        exclude: Sequence[str] = _USUALLY_EXCLUDED,
        max_trust: float | None = None,
        gradient_limit: float | None = None,
        unscaled_momentum: bool = False,
        **kwargs: Any,
    ) -> None:
        for name, value in (("momentum", momentum), ("weight_decay", weight_decay)):
            if value < 0:
                raise ValueError(f"`{name}` must not be negative. Received: {name}={value}")
        super().__init__(learning_rate, weight_decay=weight_decay, **kwargs)
        self.momentum = momentum
        self.eeta = eeta
        self.epsilon = epsilon
        self.exclude = list(exclude)
        self.max_trust = max_trust
        self.gradient_limit = gradient_limit
        self.unscaled_momentum = unscaled_momentum

    def slot_values(self) -> dict[str, float]:
        return {"momentum": 0.0}

    def build(self, variables: Sequence[Variable]) -> None:
        chosen = [key for key in self.exclude if key not in _USUALLY_EXCLUDED]
        names.warn_of_unused("exclude", chosen, variables, names.contains)
        super().build(variables)

    def weight_terms(self, variable: Variable) -> dict[str, Any]:
        return {"adapts": names.first_match(self.exclude, variable, names.contains) is None}

    def rule(self, c: Terms, w: Tensor, g: Tensor, slots: Slots) -> Tensor:
        rate = c.rate
        if c.adapts:
            weight_decay = c.weight_decay if c.decays else 0.0
            rate = rate * self._trust(euclidean_norm(w), euclidean_norm(g), weight_decay)
            g = g + weight_decay * w
        if self.gradient_limit is not None:
            g = ops.clip(g, -self.gradient_limit, self.gradient_limit)
        if self.unscaled_momentum:
            slots.momentum = self.momentum * slots.momentum + g
            return w - rate * slots.momentum
        slots.momentum = self.momentum * slots.momentum + rate * g
        return w - slots.momentum

    def _trust(self, w_norm: Tensor, g_norm: Tensor, weight_decay: Tensor) -> Tensor:
        trust = self.eeta * w_norm / (g_norm + weight_decay * w_norm + self.epsilon)
        if self.max_trust is not None:
            trust = ops.minimum(trust, self.max_trust)
        return ops.where(ops.logical_and(w_norm > 0, g_norm > 0), trust, ops.ones_like(trust))
