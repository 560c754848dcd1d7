from typing import Any

from modern_opt.core.base import register
from modern_opt.core.exclusions import DecayWithExclusions
from modern_opt.core.rule import Slots, Terms
from modern_opt.core.types import Kernel, Rate, Tensor
from modern_opt.optimizers.adam import Adam
from modern_opt.optimizers.sgd import SGD


class _DecaysFirst(DecayWithExclusions):
    def __init__(self, weight_decay: Rate, learning_rate: Rate = 0.001, **kwargs: Any) -> None:
        super().__init__(learning_rate, weight_decay=weight_decay, **kwargs)

    def rule(self, c: Terms, w: Tensor, g: Tensor, slots: Slots) -> Tensor:
        return super().rule(c, w - c.present * c.weight_decay * w if c.decays else w, g, slots)

    def fused_kernel(self, c: Terms) -> Kernel | None:
        return None if c.decays else super().fused_kernel(c)


@register("modern_opt.addons")
class AdamW(_DecaysFirst, Adam):
    """Adam after `w = w - weight_decay * w`.

    Unlike in `keras.optimizers.AdamW`, the decay is not multiplied by the rate; it
    can follow a schedule of its own. `exclude_from_weight_decay` lists regular
    expressions for weight paths. With `sparse_rows`, only the batch's rows decay.
    The other arguments are those of `modern_opt.Adam`.

    Reference: Loshchilov and Hutter 2019, arXiv:1711.05101.
    """


@register("modern_opt.addons")
class SGDW(_DecaysFirst, SGD):
    """SGD after `w = w - weight_decay * w`.

    The decay is that of `modern_opt.addons.AdamW`. The other arguments are those
    of `modern_opt.SGD`.

    Reference: Loshchilov and Hutter 2019, arXiv:1711.05101.
    """

    def skips_absent_rows(self) -> bool:
        return self.sparse_rows
