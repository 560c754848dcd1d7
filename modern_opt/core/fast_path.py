"""How update rules run on the TensorFlow backend.

Written as separate operations, a rule passes over the weights a dozen times. So
it runs as one of TensorFlow's fused kernels where one is equal to it, and else
compiled with XLA, once for each shape. JAX compiles the whole step by itself.
Set `MODERN_OPT_FAST_PATH=0` to run the plain operations.
"""

import functools
import math
import os
from collections.abc import Callable, Sequence
from typing import Any

import keras
import tensorflow as tf

from modern_opt.core.types import Tensor, Variable

MIN_PARAMETERS = 100_000
"""Below this, a step takes under a millisecond and compiling does not pay."""
_WITH_WHOLE_COPIES = (
    tf.distribute.MirroredStrategy,
    tf.distribute.MultiWorkerMirroredStrategy,
    tf.distribute.OneDeviceStrategy,
)
"""The strategies that keep each weight and its slots on each device. Others shard them, or compile by themselves."""


def _fused_adam(variable: Variable, gradient: Tensor, slots: dict[str, Variable], **terms: Any) -> None:
    moments = {"m": slots["momentum"].handle, "v": slots["velocity"].handle}
    tf.raw_ops.ResourceApplyAdam(
        var=variable.handle, grad=gradient, beta1_power=0.0, beta2_power=0.0, **moments, **terms
    )


def _fused_adamax(variable: Variable, gradient: Tensor, slots: dict[str, Variable], **terms: Any) -> None:
    moments = {"m": slots["momentum"].handle, "v": slots["norm"].handle}
    tf.raw_ops.ResourceApplyAdaMax(var=variable.handle, grad=gradient, beta1_power=0.0, **moments, **terms)


def _fused_momentum(variable: Variable, gradient: Tensor, slots: dict[str, Variable], **terms: Any) -> None:
    tf.raw_ops.ResourceApplyKerasMomentum(var=variable.handle, accum=slots["momentum"].handle, grad=gradient, **terms)


FUSED_KERNELS = {"adam": _fused_adam, "adamax": _fused_adamax, "momentum": _fused_momentum}
"""The rate that the first two take holds the bias correction already. A rule with another kernel is compiled."""


def _native(variable: Variable) -> Variable:
    return variable.value if isinstance(variable, keras.Variable) else variable


def _beside(variable: Variable, slot: Variable) -> Variable:
    """The copy of `slot` on the device that this copy of `variable` is on."""
    if not is_distributed():
        return _native(slot)
    copies = tf.distribute.get_strategy().experimental_local_results(_native(slot))
    return next(copy for copy in copies if copy.device == variable.device)


def is_distributed() -> bool:
    return bool(tf.distribute.has_strategy())


def enabled() -> bool:
    is_served = not is_distributed() or isinstance(tf.distribute.get_strategy(), _WITH_WHOLE_COPIES)
    return is_served and os.environ.get("MODERN_OPT_FAST_PATH") != "0"


@functools.cache
def _xla_serves(device: str) -> bool:
    try:
        with tf.init_scope(), tf.device(device):
            tf.function(tf.square, jit_compile=True, autograph=False)(tf.constant(1.0))
    except tf.errors.OpError:  # Some builds and device plug-ins come without XLA.
        return False
    return True


def compiled(function: Callable[..., Any], variables: Sequence[Variable]) -> Callable[..., Any]:
    """`function` under XLA, if that speeds up a traced step over `variables`."""
    size = sum(math.prod(variable.shape) for variable in variables)
    if not (enabled() and tf.inside_function() and size >= MIN_PARAMETERS):
        return function
    devices = {_native(variable).device for variable in variables}
    if len(devices) > 1 or not _xla_serves(devices.pop()):
        return function
    # A new function object for each trace, as hyperparameters become constants in it.
    return tf.function(lambda *args: function(*args), jit_compile=True, autograph=False)


def accelerate(
    run_rule: Callable[..., None], find_fused: Callable[..., Any], variables: Sequence[Variable]
) -> Callable[..., None]:
    """A faster equal of `run_rule(terms, variable, gradient, slots)`."""
    if not enabled():
        return run_rule
    compiled_rule = compiled(run_rule, variables)

    def run(terms: dict[str, Any], variable: Variable, gradient: Tensor, slots: dict[str, Variable]) -> None:
        slots = {name: _beside(variable, slot) for name, slot in slots.items()}
        fused = find_fused(terms) if variable.dtype == tf.float32 else None
        if fused and fused[0] in FUSED_KERNELS:
            FUSED_KERNELS[fused[0]](variable, gradient, slots, **fused[1])
        else:
            compiled_rule(terms, variable, gradient, slots)

    return run


def on_rows(
    evaluate: Callable[..., Any],
    terms: dict[str, Any],
    variable: Variable,
    gradient: Tensor,
    slots: dict[str, Variable],
) -> None:
    """Run a rule on the rows that `gradient` lists, none of them twice."""
    rows = gradient.indices
    old = {name: tf.gather(_native(slot), rows) for name, slot in slots.items()}
    new_w, new = evaluate(terms, tf.gather(variable, rows), tf.cast(gradient.values, variable.dtype), old)
    for name, slot in slots.items():
        _native(slot).scatter_update(tf.IndexedSlices(new[name], rows))
    variable.scatter_update(tf.IndexedSlices(new_w, rows))


def on_every_replica(
    step: Callable[..., None], variables: Sequence[Variable], values: Sequence[Any], shared: Any
) -> None:
    """Call `step(variable, value, shared)` on each device's copy of each variable."""
    variables = [_native(variable) for variable in variables]

    def run(strategy: Any, values: Sequence[Any], shared: Any) -> None:
        for variable, value in zip(variables, values, strict=True):
            strategy.extended.update(variable, step, args=(value, shared), group=False)

    if not tf.distribute.has_strategy():
        for variable, value in zip(variables, values, strict=True):
            step(variable, value, shared)
    elif tf.distribute.in_cross_replica_context():
        run(tf.distribute.get_strategy(), values, shared)
    else:
        tf.distribute.get_replica_context().merge_call(run, args=(values, shared))


def across_replicas(step: Callable[..., None], loss: Tensor, shared: Sequence[object]) -> None:
    """Call `step` once, on the sum of the losses and on the first replica's `shared`. Its assignments reach all."""

    def run(strategy: tf.distribute.Strategy, loss: Tensor, shared: Sequence[object]) -> None:
        step(strategy.reduce("sum", loss, None), *strategy.experimental_local_results(shared)[0])

    if tf.distribute.has_strategy() and not tf.distribute.in_cross_replica_context():
        tf.distribute.get_replica_context().merge_call(run, args=(loss, shared))
    else:
        step(loss, *shared)
