"""Rates that rise and fall in triangles (arXiv:1506.01186)."""

import tensorflow as tf
import tf_keras

from legacy_opt.addons.common import register


@register
class TriangularCyclicalLearningRate(tf_keras.optimizers.schedules.LearningRateSchedule):
    def __init__(
        self,
        initial_learning_rate: float,
        maximal_learning_rate: float,
        step_size: float,
        scale_mode: str = "cycle",
        name: str | None = None,
    ) -> None:
        self.initial_learning_rate, self.maximal_learning_rate = initial_learning_rate, maximal_learning_rate
        self.step_size, self.scale_mode = step_size, scale_mode

    def height(self, count: tf.Tensor) -> tf.Tensor | float:
        return 1.0

    def __call__(self, step: tf.Tensor) -> tf.Tensor:
        step = tf.cast(step, tf.float32)
        cycle = tf.floor(1 + step / (2 * self.step_size))
        share = tf.maximum(0.0, 1 - tf.abs(step / self.step_size - 2 * cycle + 1))
        span = self.maximal_learning_rate - self.initial_learning_rate
        return self.initial_learning_rate + span * share * self.height(cycle if self.scale_mode == "cycle" else step)

    def get_config(self) -> dict[str, object]:
        return dict(vars(self))


@register
class Triangular2CyclicalLearningRate(TriangularCyclicalLearningRate):
    def height(self, count: tf.Tensor) -> tf.Tensor:
        return 0.5 ** (count - 1)


@register
class ExponentialCyclicalLearningRate(TriangularCyclicalLearningRate):
    def __init__(
        self,
        initial_learning_rate: float,
        maximal_learning_rate: float,
        step_size: float,
        scale_mode: str = "iterations",
        gamma: float = 1.0,
        name: str | None = None,
    ) -> None:
        super().__init__(initial_learning_rate, maximal_learning_rate, step_size, scale_mode)
        self.gamma = gamma

    def height(self, count: tf.Tensor) -> tf.Tensor:
        return self.gamma**count
