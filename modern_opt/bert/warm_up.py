import keras
from keras import ops
from keras.optimizers import schedules

from modern_opt.core.types import Tensor


@keras.saving.register_keras_serializable("modern_opt.bert")
class WarmUp(schedules.LearningRateSchedule):
    """`initial_learning_rate * (step / warmup_steps) ** power`, and from `warmup_steps` on `decay_schedule_fn`.

    With `restarts_count`, as at Hugging Face, that schedule begins at its step 0. The Model Garden's counted on.
    """

    def __init__(
        self,
        initial_learning_rate: float,
        decay_schedule_fn: schedules.LearningRateSchedule | dict[str, object],
        warmup_steps: int,
        power: float = 1.0,
        restarts_count: bool = True,
    ) -> None:
        if isinstance(decay_schedule_fn, dict):
            decay_schedule_fn = schedules.deserialize(decay_schedule_fn)
        self.initial_learning_rate, self.decay_schedule_fn = initial_learning_rate, decay_schedule_fn
        self.warmup_steps, self.power, self.restarts_count = warmup_steps, power, restarts_count

    def __call__(self, step: Tensor) -> Tensor:
        step = ops.cast(step, "float32")
        later = self.decay_schedule_fn(step - self.warmup_steps if self.restarts_count else step)
        rising = self.initial_learning_rate * ops.power(step / self.warmup_steps, self.power)
        return ops.where(step < self.warmup_steps, rising, later)

    def get_config(self) -> dict[str, object]:
        return vars(self) | {"decay_schedule_fn": schedules.serialize(self.decay_schedule_fn)}
