"""Those that Keras 3 has under no name."""

from keras import ops

from modern_opt.addons.registry import register
from modern_opt.core.types import Tensor


@register
def approximate_gelu(x: Tensor) -> Tensor:
    return ops.gelu(x, approximate=True)


@register
def lisht(x: Tensor) -> Tensor:
    return x * ops.tanh(x)


@register
def snake(x: Tensor) -> Tensor:
    return x + ops.square(ops.sin(x))
