from typing import Any, ClassVar

from keras import ops

from modern_opt.core.base import register
from modern_opt.core.rule import Slots, Terms
from modern_opt.core.types import Rate, Tensor
from modern_opt.optimizers.adam import Adam


@register("modern_opt.addons")
class RectifiedAdam(Adam):
    """Adam that trusts its second moment only once that has seen enough steps.

    With Adam's bias-corrected moments `m` and `v`, and `L = 2 / (1 - beta_2) - 1`:

        l = L - 2 * t * beta_2**t / (1 - beta_2**t)
        r = sqrt((l - 4) * (l - 2) * L / ((L - 4) * (L - 2) * l))
        u = r * m / (sqrt(v) + epsilon) if l >= sma_threshold else m
        w = w - rate * (u + weight_decay * w)

    Args:
        learning_rate: A float or a schedule.
        sma_threshold: See above.
        total_steps: If positive, the rate rises linearly during the first
            `warmup_proportion` of these steps, then falls linearly to `min_lr`.
        warmup_proportion: See `total_steps`.
        min_lr: See `total_steps`.
        **kwargs: The arguments of `modern_opt.Adam`. With `sparse_rows`, rows
            absent from the batch keep their weights while their moments decay.

    Reference: Liu et al. 2020, arXiv:1908.03265.
    """

    config_keys: ClassVar[tuple[str, ...]] = ("sma_threshold", "total_steps", "warmup_proportion", "min_lr")
    rule_decays_weights = True

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        *,
        sma_threshold: float = 5.0,
        total_steps: int = 0,
        warmup_proportion: float = 0.1,
        min_lr: float = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate, **kwargs)
        self.sma_threshold = sma_threshold
        self.total_steps = total_steps
        self.warmup_proportion = warmup_proportion
        self.min_lr = min_lr

    def _warm_up(self, rate: Tensor, t: Tensor) -> Tensor:
        if self.total_steps <= 0:
            return rate
        rising = self.total_steps * self.warmup_proportion
        falling = max(self.total_steps - rising, 1)
        fallen = rate + (self.min_lr - rate) / falling * ops.minimum(t - rising, falling)
        return ops.where(t <= rising, rate * (t / rising), fallen) if rising else fallen

    def step_terms(self, rate: Tensor, t: Tensor) -> dict[str, Tensor]:
        terms = super().step_terms(rate, t)
        # The length is a small difference of large numbers, so it rounds as in Addons.
        beta_2 = self.beta_2 * ops.ones_like(t)
        power, longest = ops.power(beta_2, t), 2 / (1 - beta_2) - 1
        length = longest - self._lag(t, power)
        squared = (length - 4) * (length - 2) * longest / ((longest - 4) * (longest - 2) * length)
        return terms | {
            "rate": self._warm_up(rate, t),
            "rectifier": ops.sqrt(ops.abs(squared)),
            "rectified": length >= self.sma_threshold,
        }

    def _lag(self, t: Tensor, power: Tensor) -> Tensor:
        return 2 * t * power * (1 / (1 - power))

    def rule(self, c: Terms, w: Tensor, g: Tensor, slots: Slots) -> Tensor:
        return self.rectified_step(c, w, *self.advance_moments(g, slots))

    def rectified_step(self, c: Terms, w: Tensor, m: Tensor, v: Tensor) -> Tensor:
        m = m / c.correction_1
        u = ops.where(c.rectified, c.rectifier * m / (ops.sqrt(v / c.correction_2) + self.epsilon), m)
        return w - c.present * c.rate * (u + c.weight_decay * w if c.decays else u)
