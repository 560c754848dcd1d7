"""Runs the update of a stock Keras 3 optimizer, on the fast path where its slots are known."""

from typing import Any

from keras import ops

from modern_opt.core import keras_private
from modern_opt.core.execution import compiled, for_each_variable, native
from modern_opt.core.types import Tensor, Variable


def update(optimizer: Any, grads: list[Tensor], variables: list[Variable], rate: Tensor) -> None:
    """Apply weight decay and dense, clipped gradients. The counter is left alone."""

    def decay(variable: Variable, _: Any, rate: Tensor) -> None:
        w = ops.convert_to_tensor(variable)
        optimizer.assign(variable, w - w * optimizer.weight_decay * ops.cast(rate, variable.dtype))

    def rule(variable: Variable, gradient: Tensor, slots: dict[str, Variable], rate: Tensor, decays: bool) -> None:
        if decays:
            decay(variable, None, rate)
        keras_private.holding_only(optimizer, slots).update_step(gradient, variable, rate)

    # With the slots as arguments, weights of one shape share one compilation.
    fast_rule = compiled(rule, variables)

    def fast_step(gradient: Tensor, variable: Variable, rate: Tensor) -> None:
        slots = {name: native(slot) for name, slot in keras_private.slots_of(optimizer, variable).items()}
        fast_rule(variable, gradient, slots, rate, keras_private.decays_weight(optimizer, variable))

    if fast_rule is not rule and keras_private.has_known_slots(optimizer):
        keras_private.update_with_stock(keras_private.stepping_with(optimizer, fast_step), grads, variables, rate)
        return
    if decayed := [variable for variable in variables if keras_private.decays_weight(optimizer, variable)]:
        for_each_variable(decay, decayed, [None] * len(decayed), rate)
    keras_private.update_with_stock(optimizer, grads, variables, rate)
