from typing import Any

from keras import ops

from modern_opt.core.base import register
from modern_opt.core.rule import Slots, Terms
from modern_opt.core.types import Rate, Tensor
from modern_opt.optimizers.adam import MomentOptimizer


@register("modern_opt")
class AdaBound(MomentOptimizer):
    """Adam whose step sizes are squeezed toward that of SGD as training goes on.

    With Adam's moments `m` and `v`, and its corrected rate `s`:

        f = final_learning_rate * rate / initial_learning_rate
        a = clip(s / (sqrt(v) + epsilon), f * gamma * t / (gamma * t + 1), f * (1 + 1 / (gamma * t)))
        w = w * (1 - weight_decay) - a * m

    Args:
        learning_rate: A float or a schedule.
        beta_1: Decay of the first moment.
        beta_2: Decay of the second moment.
        final_learning_rate: The SGD rate at which both bounds meet.
        gamma: How fast the bounds close.
        epsilon: Added to the denominator.
        weight_decay: The share of each weight removed in a step. It is not
            multiplied by the rate.
        amsbound: Divide by the running maximum of `v`.
        initial_learning_rate: The rate at the start of training, against which
            later changes scale the bounds. Defaults to the first rate.
        ignore_second_moment: The original's quirk: it clips `s` itself, so it
            is momentum SGD on a schedule, and tracks `v` in vain.
        **kwargs: See `RuleOptimizer`.

    Reference: Luo et al. 2019, arXiv:1902.09843.
    """

    config_keys = ("final_learning_rate", "gamma", "amsbound", "initial_learning_rate", "ignore_second_moment")
    rule_decays_weights = True

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        final_learning_rate: float = 0.1,
        gamma: float = 1e-3,
        epsilon: float = 1e-7,
        weight_decay: float | None = None,
        amsbound: bool = False,
        initial_learning_rate: float | None = None,
        ignore_second_moment: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate, beta_1, beta_2, epsilon, weight_decay=weight_decay or None, **kwargs)
        if initial_learning_rate is None:
            initial_learning_rate = float(ops.convert_to_numpy(self.learning_rate))
        if initial_learning_rate <= 0:
            raise ValueError(
                "AdaBound scales its bounds by the initial rate, which must be positive. For a "
                "warm-up schedule, pass its peak as `initial_learning_rate`. "
                f"Received: {initial_learning_rate}"
            )
        self.final_learning_rate = final_learning_rate
        self.gamma = gamma
        self.amsbound = amsbound
        self.initial_learning_rate = initial_learning_rate
        self.ignore_second_moment = ignore_second_moment

    def keeps_maximum(self) -> bool:
        return self.amsbound

    def step_terms(self, rate: Tensor, t: Tensor) -> dict[str, Tensor]:
        final, progress = self.final_learning_rate * rate / self.initial_learning_rate, self.gamma * t
        bounds = {"lower": final * progress / (progress + 1), "upper": final * (progress + 1) / progress}
        return super().step_terms(rate, t) | bounds

    def rule(self, c: Terms, w: Tensor, g: Tensor, slots: Slots) -> Tensor:
        m, v = self.advance_moments(g, slots)
        size = c.step_size if self.ignore_second_moment else c.step_size / (ops.sqrt(v) + self.epsilon)
        if c.decays:
            w = w * (1 - c.weight_decay)
        return w - ops.minimum(ops.maximum(size, c.lower), c.upper) * m
