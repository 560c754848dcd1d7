"""Running a step on whichever backend is in use."""

from collections.abc import Callable, Sequence
from typing import Any

from keras import ops

from modern_opt.core.keras_private import ON_TENSORFLOW
from modern_opt.core.types import Tensor, Variable

if ON_TENSORFLOW:
    from modern_opt.core import fast_path


def snapshot(value: Variable | Tensor) -> Tensor:
    """The value as it is now. `convert_to_tensor` alone may return a variable's own storage."""
    return ops.convert_to_tensor(value) + 0


def for_each_variable(
    step: Callable[..., None], variables: Sequence[Variable], values: Sequence[Any], shared: Any
) -> None:
    """Call `step(variable, value, shared)`, which may assign the variable and its slots."""
    if ON_TENSORFLOW:
        fast_path.on_every_replica(step, variables, values, shared)
        return
    for variable, value in zip(variables, values, strict=True):
        step(variable, value, shared)


def compiled(function: Callable[..., Any], variables: Sequence[Variable]) -> Callable[..., Any]:
    """`function`, compiled where the backend would not do that by itself."""
    return fast_path.compiled(function, variables) if ON_TENSORFLOW else function


def once_for_all_replicas(step: Callable[..., None], loss: Tensor, *shared: object) -> None:
    """Call `step(loss, *shared)`, which may assign any variable. Only the loss may differ between replicas."""
    if ON_TENSORFLOW:
        fast_path.across_replicas(step, loss, shared)
    else:
        step(loss, *shared)


def is_distributed() -> bool:
    """Whether a step runs once for each replica, as under `tf.distribute`."""
    return ON_TENSORFLOW and fast_path.is_distributed()
