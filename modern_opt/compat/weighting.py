"""Sample weights, as Keras read them before 2.3."""

from keras import ops

from modern_opt.core.types import Tensor


def with_rank(tensor: Tensor, rank: int) -> Tensor:
    """`tensor`, with axes of size 1 after its own. So a sample's weight applies to all its steps."""
    for _ in range(len(tensor.shape), rank):
        tensor = ops.expand_dims(tensor, -1)
    return tensor


def product(*factors: Tensor | None) -> Tensor | None:
    """The product of values, weights and masks, whose first axes correspond. None if all are absent."""
    present = [factor for factor in factors if factor is not None]
    if not present:
        return None
    rank = max(len(factor.shape) for factor in present)
    result = with_rank(present[0], rank)
    for factor in present[1:]:
        result = result * with_rank(factor, rank)
    return result


def share_of_nonzero(weights: Tensor) -> Tensor:
    return ops.mean(ops.cast(ops.not_equal(weights, 0), weights.dtype))
