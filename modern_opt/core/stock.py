"""Runs the update of a stock Keras 3 optimizer, on the fast path where its slots are known."""

from collections.abc import Callable
from typing import Any

import keras
from keras import ops

from modern_opt.core import keras_private
from modern_opt.core.execution import for_each_variable, snapshot
from modern_opt.core.rule import bias_correction
from modern_opt.core.types import Kernel, Tensor, Variable

if keras_private.ON_TENSORFLOW:
    from modern_opt.core import fast_path

Transform = Callable[[Tensor], Tensor]


def _fused_kernel(optimizer: Any, rate: Tensor) -> Kernel | None:
    if isinstance(optimizer, keras.optimizers.Adam) and not optimizer.amsgrad:
        t = ops.cast(optimizer.iterations + 1, "float32")
        size = rate * ops.sqrt(bias_correction(optimizer.beta_2, t)) / bias_correction(optimizer.beta_1, t)
        return "adam", {"lr": size, "beta1": optimizer.beta_1, "beta2": optimizer.beta_2, "epsilon": optimizer.epsilon}
    if isinstance(optimizer, keras.optimizers.SGD) and optimizer.momentum:
        return "momentum", {"lr": rate, "momentum": optimizer.momentum, "use_nesterov": optimizer.nesterov}
    return None


def _decay(variable: Variable, optimizer: Any, rate: Tensor) -> None:
    w = ops.convert_to_tensor(variable)
    optimizer.assign(variable, w - w * optimizer.weight_decay * ops.cast(rate, variable.dtype))


def _on_the_fast_path(optimizer: Any, variables: list[Variable], rate: Tensor, transform: Transform | None) -> Any:
    """A stand-in for `optimizer`. With slots as arguments, weights of one shape share one compilation."""

    def rule(terms: dict[str, Any], variable: Variable, gradient: Tensor, slots: dict[str, Variable]) -> None:
        if terms["decays"]:
            _decay(variable, optimizer, terms["rate"])
        gradient = transform(gradient) if transform else gradient
        keras_private.holding_only(optimizer, slots).update_step(gradient, variable, terms["rate"])

    fused = None if transform else _fused_kernel(optimizer, ops.cast(rate, "float32"))
    run = fast_path.accelerate(rule, lambda terms: None if terms["decays"] else fused, variables)

    def update_step(gradient: Tensor, variable: Variable, _: Tensor) -> None:
        terms = {"rate": rate, "decays": keras_private.decays_weight(optimizer, variable)}
        run(terms, variable, ops.cast(gradient, variable.dtype), keras_private.slots_of(optimizer, variable))

    return keras_private.stepping_with(optimizer, update_step)


def update(
    optimizer: Any, grads: list[Tensor], variables: list[Variable], rate: Tensor, transform: Transform | None = None
) -> None:
    """Apply weight decay and dense, clipped gradients, each after `transform`. The counter is left alone."""
    rate = snapshot(rate)
    if keras_private.ON_TENSORFLOW and fast_path.enabled() and keras_private.has_known_slots(optimizer):
        optimizer = _on_the_fast_path(optimizer, variables, rate, transform)
    else:
        grads = [transform(gradient) for gradient in grads] if transform else grads
        if decayed := [variable for variable in variables if keras_private.decays_weight(optimizer, variable)]:
            for_each_variable(lambda v, _, rate: _decay(v, optimizer, rate), decayed, [None] * len(decayed), rate)
    keras_private.update_with_stock(optimizer, grads, variables, rate)
