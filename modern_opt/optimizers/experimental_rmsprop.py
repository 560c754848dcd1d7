from typing import Any

from keras import ops

from modern_opt.core.base import register
from modern_opt.core.rule import Slots, Terms
from modern_opt.core.types import Rate, Tensor
from modern_opt.optimizers.rmsprop import RMSprop


@register("modern_opt")
class ExperimentalRMSprop(RMSprop):
    """RMSprop as `tf.keras.optimizers.experimental` computed it up to TensorFlow 2.10.

        v = rho * v + (1 - rho) * g**2
        m = momentum * m + g / (sqrt(v) + epsilon)
        w = w - rate * m

    Unlike in any other RMSprop, the rate applies after the momentum. `centered`
    departs from the paper: it averages `g**2` in place of `g`, and subtracts the
    square of that average from the stored `v`. The arguments are those of `RMSprop`.

    Reference: Tieleman and Hinton 2012, "Neural Networks for Machine Learning", lecture 6.5.
    """

    def __init__(self, learning_rate: Rate = 0.001, *args: Any, **kwargs: Any) -> None:
        super().__init__(learning_rate, *args, **kwargs)
        if self.epsilon_under_root or self.sparse_rows:
            raise ValueError("ExperimentalRMSprop has neither `epsilon_under_root` nor `sparse_rows`. Use RMSprop.")

    def rule(self, c: Terms, w: Tensor, g: Tensor, slots: Slots) -> Tensor:
        slots.velocity = self.rho * slots.velocity + (1 - self.rho) * g * g
        if self.centered:
            slots.average_gradient = self.rho * slots.average_gradient + (1 - self.rho) * g * g
            slots.velocity = slots.velocity - ops.square(slots.average_gradient)
        direction = g / (ops.sqrt(slots.velocity) + self.epsilon)
        if self.momentum:
            direction = slots.momentum = self.momentum * slots.momentum + direction
        return w - c.rate * direction
