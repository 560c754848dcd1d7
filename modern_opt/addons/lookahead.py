from typing import Any

from keras import ops

from modern_opt.addons.trailing import TrailingWrapper
from modern_opt.core.base import register
from modern_opt.core.types import Tensor, Variable


@register("modern_opt.addons")
class Lookahead(TrailingWrapper):
    """Lets `optimizer` run ahead, and pulls it back every `sync_period` steps.

        slow = slow + slow_step_size * (w - slow)
        w = slow

    Reference: Zhang et al. 2019, arXiv:1907.08610.
    """

    config_keys = ("sync_period", "slow_step_size")
    slot_name = "slow"

    def __init__(self, optimizer: Any, sync_period: int = 6, slow_step_size: float = 0.5, **kwargs: Any) -> None:
        super().__init__(optimizer, **kwargs)
        self.sync_period = int(sync_period)
        self.slow_step_size = slow_step_size

    def follow(self, variable: Variable, copy: Variable, done: Tensor) -> None:
        w, slow = ops.convert_to_tensor(variable), ops.convert_to_tensor(copy)
        synchronize = ops.equal((done + 1) % self.sync_period, 0)
        pulled_back = slow + self.slow_step_size * (w - slow)
        self.assign(copy, ops.where(synchronize, pulled_back, slow))
        self.assign(variable, ops.where(synchronize, pulled_back, w))
