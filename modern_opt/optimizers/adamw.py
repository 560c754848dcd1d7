from collections.abc import Mapping, Sequence
from typing import Any

from keras import ops

from modern_opt.core import names
from modern_opt.core.base import register
from modern_opt.core.rule import Slots, Terms
from modern_opt.core.types import Kernel, Rate, Tensor, Variable
from modern_opt.optimizers.adam import Adam


@register("modern_opt")
class AdamW(Adam):
    """Adam with decoupled L1 and L2 decay, set for each weight.

    Before the Adam step of a listed weight:

        w = w - rate * (l1 * sign(w) + l2 * w)

    Args:
        learning_rate: A float or a schedule.
        decay_var_list: Maps the name of a weight, such as `"dense/kernel"`, to
            `(l1, l2)`. The name is the end of the weight's path; `:0` is optional.
        undecayed_rate: The original's quirk: the formula above ignores `decay`.
        **kwargs: The arguments of `modern_opt.Adam`.

    Reference: Loshchilov and Hutter 2019, arXiv:1711.05101.
    """

    config_keys = ("decay_var_list", "undecayed_rate")

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        *,
        decay_var_list: Mapping[str, Sequence[float]] | None = None,
        undecayed_rate: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate, **kwargs)
        self.decay_var_list = {name: list(pair) for name, pair in (decay_var_list or {}).items()}
        self.undecayed_rate = undecayed_rate

    def build(self, variables: Sequence[Variable]) -> None:
        names.warn_of_unused("decay_var_list", self.decay_var_list, variables, names.is_named)
        super().build(variables)

    def weight_terms(self, variable: Variable) -> dict[str, Any]:
        name = names.first_match(self.decay_var_list, variable, names.is_named)
        l1, l2 = (0.0, 0.0) if name is None else self.decay_var_list[name]
        return {"l1": float(l1), "l2": float(l2)}

    def rule(self, c: Terms, w: Tensor, g: Tensor, slots: Slots) -> Tensor:
        rate = c.base_rate if self.undecayed_rate else c.rate
        if c.l1:
            w = w - rate * (c.l1 * ops.sign(w) + c.l2 * w)
        elif c.l2:
            w = w - rate * c.l2 * w
        return super().rule(c, w, g, slots)

    def fused_kernel(self, c: Terms) -> Kernel | None:
        return None if c.l1 or c.l2 else super().fused_kernel(c)
