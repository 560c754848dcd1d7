from typing import Any

from keras import ops

from modern_opt.addons.rectified_adam import RectifiedAdam
from modern_opt.core.base import register
from modern_opt.core.rule import Slots, Terms
from modern_opt.core.types import Rate, Tensor


@register("modern_opt.addons")
class AdaBelief(RectifiedAdam):
    """`RectifiedAdam` whose second moment measures surprise.

        v = beta_2 * v + (1 - beta_2) * (g - m)**2 + epsilon

    `rectify=False` takes the plain Adam step with that `v`. The other arguments
    are those of `RectifiedAdam`.

    Reference: Zhuang et al. 2020, arXiv:2010.07468.
    """

    config_keys = ("rectify",)

    def __init__(
        self, learning_rate: Rate = 0.001, *, epsilon: float = 1e-14, rectify: bool = True, **kwargs: Any
    ) -> None:
        super().__init__(learning_rate, epsilon=epsilon, **kwargs)
        self.rectify = rectify

    def step_terms(self, rate: Tensor, t: Tensor) -> dict[str, Tensor]:
        terms = super().step_terms(rate, t)
        return terms if self.rectify else terms | {"rectifier": ops.ones_like(t), "rectified": t > 0}

    def _lag(self, t: Tensor, power: Tensor) -> Tensor:
        return 2 * t * power / (1 - power)

    def rule(self, c: Terms, w: Tensor, g: Tensor, slots: Slots) -> Tensor:
        m = slots.momentum = self.beta_1 * slots.momentum + (1 - self.beta_1) * g
        surprise = (1 - self.beta_2) * ops.square(g - m) + self.epsilon
        slots.velocity = self.beta_2 * slots.velocity + c.present * surprise
        return self.rectified_step(c, w, m, self.second_moment(slots))
