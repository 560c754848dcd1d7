from modern_opt.core.base import register
from modern_opt.core.exclusions import DecayWithExclusions
from modern_opt.core.rule import Slots, Terms
from modern_opt.core.types import Kernel, Tensor
from modern_opt.optimizers.adam import Adam


@register("modern_opt.bert")
class AdamWeightDecay(DecayWithExclusions, Adam):
    """Adam after `w = w - rate * weight_decay * w`.

    `exclude_from_weight_decay` lists regular expressions for weight paths, and is saved.
    The other arguments are those of `modern_opt.Adam`.

    Reference: Devlin et al. 2019, arXiv:1810.04805.
    """

    def rule(self, c: Terms, w: Tensor, g: Tensor, slots: Slots) -> Tensor:
        return super().rule(c, w - c.rate * w * c.weight_decay if c.decays else w, g, slots)

    def fused_kernel(self, c: Terms) -> Kernel | None:
        return None if c.decays else super().fused_kernel(c)
