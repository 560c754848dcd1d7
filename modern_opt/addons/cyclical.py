import keras
from keras import ops

from modern_opt.addons.registry import register
from modern_opt.core.types import Tensor


@register
class CyclicalLearningRate(keras.optimizers.schedules.LearningRateSchedule):
    """A rate that rises for `step_size` steps, falls for as many, and starts again.

    Each triangle is `height * gamma**n` times as high as the span of the two rates. `n` counts the cycles from 1,
    or with `scale_mode="iterations"` the steps.

    Reference: Smith 2017, arXiv:1506.01186.
    """

    def __init__(
        self,
        initial_learning_rate: float,
        maximal_learning_rate: float,
        step_size: float,
        scale_mode: str = "cycle",
        gamma: float = 1.0,
        height: float = 1.0,
    ) -> None:
        self.initial_learning_rate, self.maximal_learning_rate = initial_learning_rate, maximal_learning_rate
        self.step_size, self.scale_mode, self.gamma, self.height = step_size, scale_mode, gamma, height

    def __call__(self, step: Tensor) -> Tensor:
        step = ops.cast(step, "float32")
        cycle = ops.floor(1 + step / (2 * self.step_size))
        share = ops.relu(1 - ops.abs(step / self.step_size - 2 * cycle + 1))
        height = self.height * ops.power(self.gamma, cycle if self.scale_mode == "cycle" else step)
        return self.initial_learning_rate + (self.maximal_learning_rate - self.initial_learning_rate) * share * height

    def get_config(self) -> dict[str, object]:
        return dict(vars(self))
