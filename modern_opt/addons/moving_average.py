from typing import Any

from keras import ops

from modern_opt.addons.trailing import Averaging
from modern_opt.core.base import register
from modern_opt.core.types import Tensor, Variable


@register("modern_opt.addons")
class MovingAverage(Averaging):
    """Keeps an average of the weights that `optimizer` trains.

        average = average_decay * average + (1 - average_decay) * w

    Unlike with `use_ema`, `fit` leaves the weights alone; `assign_average_vars`
    overwrites them. Before `start_step` the average equals the weights.
    `dynamic_decay` caps the decay at `(1 + k) / (10 + k)`, `k` steps after that.

    Reference: Polyak and Juditsky 1992, "Acceleration of Stochastic Approximation by Averaging".
    """

    config_keys = ("average_decay", "start_step", "dynamic_decay")

    def __init__(
        self,
        optimizer: Any,
        average_decay: float = 0.99,
        start_step: int = 0,
        dynamic_decay: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(optimizer, **kwargs)
        self.average_decay = average_decay
        self.start_step = start_step
        self.dynamic_decay = dynamic_decay

    def follow(self, variable: Variable, copy: Variable, done: Tensor) -> None:
        since = ops.cast(done - self.start_step, variable.dtype)
        decay = self.average_decay * ops.ones_like(since)
        if self.dynamic_decay:
            decay = ops.minimum(decay, (1 + since) / (10 + since))
        decay = ops.where(since < 0, ops.zeros_like(decay), decay)
        self.assign(copy, decay * ops.convert_to_tensor(copy) + (1 - decay) * ops.convert_to_tensor(variable))
