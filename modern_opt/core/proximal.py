from keras import ops

from modern_opt.core.types import Tensor


def shrink(w: Tensor, rate: Tensor, l1: float, l2: float) -> Tensor:
    """The nearest weights to `w` when both penalties count with `rate`."""
    if l1:
        w = ops.sign(w) * ops.relu(ops.abs(w) - rate * l1)
    return w / (1 + rate * l2) if l2 else w
