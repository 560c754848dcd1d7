import tensorflow as tf
from tf_keras.optimizers import schedules


class WarmUp(schedules.LearningRateSchedule):
    """Rises to its rate, and then follows another schedule. With `restarts_count`, that one begins at step 0."""

    def __init__(
        self,
        initial_learning_rate: float,
        decay_schedule_fn: schedules.LearningRateSchedule | dict[str, object],
        warmup_steps: int,
        power: float = 1.0,
        name: str | None = None,
        restarts_count: bool = True,
    ) -> None:
        if isinstance(decay_schedule_fn, dict):
            decay_schedule_fn = schedules.deserialize(decay_schedule_fn, use_legacy_format=True)
        self.initial_learning_rate, self.decay_schedule_fn = initial_learning_rate, decay_schedule_fn
        self.warmup_steps, self.power, self.restarts_count = warmup_steps, power, restarts_count

    def __call__(self, step: tf.Tensor) -> tf.Tensor:
        step = tf.cast(step, tf.float32)
        later = self.decay_schedule_fn(step - self.warmup_steps if self.restarts_count else step)
        rising = self.initial_learning_rate * (step / self.warmup_steps) ** self.power
        return tf.where(step < self.warmup_steps, rising, later)

    def get_config(self) -> dict[str, object]:
        return vars(self) | {"decay_schedule_fn": schedules.serialize(self.decay_schedule_fn, use_legacy_format=True)}
