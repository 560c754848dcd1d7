import math
from collections.abc import Iterator

import keras
from keras import ops

from modern_opt.core import keras_private
from modern_opt.core.base import register
from modern_opt.core.execution import snapshot
from modern_opt.core.types import Tensor

_FLOAT32_EXPONENTS = 128


@register("modern_opt")
class LossScaleOptimizer(keras_private.HookedLossScale):
    """Keras 3's dynamic loss scaling, with the rules of Keras 2 that it dropped.

    A step that is skipped for an overflow still counts in `iterations`, so schedules
    and bias corrections move on. The scale never falls below 1, and never grows to infinity.
    Gradients are multiplied by its reciprocal, and not divided by it.

    Args:
        inner_optimizer: A Keras 3 optimizer.
        initial_scale: The first scale. It halves after each overflow.
        dynamic_growth_steps: The scale doubles after this many steps without one.
        **kwargs: The other arguments of `keras.optimizers.LossScaleOptimizer`.

    Reference: Micikevicius et al. 2018, "Mixed Precision Training", arXiv:1710.03740.
    """

    def __init__(
        self,
        inner_optimizer: keras.Optimizer,
        initial_scale: float = 2.0**15,
        dynamic_growth_steps: int = 2000,
        **kwargs: object,
    ) -> None:
        if inner_optimizer.gradient_accumulation_steps:
            raise ValueError(
                "Counting a skipped step would put `gradient_accumulation_steps` out of phase. "
                "Use `keras.optimizers.LossScaleOptimizer` with it."
            )
        super().__init__(inner_optimizer, initial_scale, dynamic_growth_steps, **kwargs)

    def unscale(self, gradient: Tensor) -> Tensor:
        # The reciprocal of 2**127 is subnormal. A device that flushes it to zero then steps on zero gradients.
        return ops.multiply(gradient, ops.reciprocal(snapshot(self.dynamic_scale)))

    def after_good_step(self) -> None:
        # Doubling changes only the exponent.
        largest = math.ldexp(math.frexp(self.initial_scale)[0], _FLOAT32_EXPONENTS)
        scale = snapshot(self.dynamic_scale)
        self.dynamic_scale.assign(ops.where(ops.isfinite(scale), scale, largest))

    def after_overflow(self) -> None:
        self.dynamic_scale.assign(ops.maximum(snapshot(self.dynamic_scale), 1.0))
        for part in _chain(self.inner_optimizer):
            counter = keras_private.counter_of(part)
            # Step 0 is when these copies take the weights, and an overflow there is common.
            is_first = ops.equal(snapshot(counter), 0)
            for variable, copy in keras_private.copies_of_weights(part):
                copy.assign(ops.where(is_first, snapshot(variable), snapshot(copy)))
            counter.assign_add(1)


def _chain(optimizer: keras.Optimizer | None) -> Iterator[keras.Optimizer]:
    while optimizer is not None:
        yield optimizer
        optimizer = getattr(optimizer, "inner_optimizer", None)
