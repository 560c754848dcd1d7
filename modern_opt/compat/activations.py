from keras import ops

from modern_opt.compat.registry import register
from modern_opt.core.types import Tensor


@register
def hard_sigmoid(x: Tensor) -> Tensor:
    """Keras 2's `clip(0.2 * x + 0.5, 0, 1)`. Keras 3's has the slope 1/6."""
    return ops.clip(0.2 * x + 0.5, 0.0, 1.0)
