import keras
from keras import ops

from modern_opt.addons.trailing import Averaging
from modern_opt.core.base import register
from modern_opt.core.types import Tensor, Variable


@register("modern_opt.addons")
class SWA(Averaging):
    """Keeps the plain mean of the weights, taken every `average_period` steps from `start_averaging` on.

    `fit` leaves the weights alone; `assign_average_vars` overwrites them.

    Reference: Izmailov et al. 2018, arXiv:1803.05407.
    """

    config_keys = ("start_averaging", "average_period")

    def __init__(
        self, optimizer: keras.Optimizer | str, start_averaging: int = 0, average_period: int = 10, **kwargs: object
    ) -> None:
        super().__init__(optimizer, **kwargs)
        self.start_averaging = int(start_averaging)
        self.average_period = int(average_period)

    def follow(self, variable: Variable, copy: Variable, done: Tensor) -> None:
        since, mean = done - self.start_averaging, ops.convert_to_tensor(copy)
        count = ops.cast(ops.maximum(since, 0) // self.average_period + 1, variable.dtype)
        is_due = ops.logical_and(since >= 0, ops.equal(since % self.average_period, 0))
        self.assign(copy, ops.where(is_due, mean + (ops.convert_to_tensor(variable) - mean) / count, mean))
