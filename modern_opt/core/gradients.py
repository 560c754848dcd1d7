"""Sparse gradients and clipping."""

from collections.abc import Callable, Sequence

from keras import ops

from modern_opt.core.keras_private import ON_TENSORFLOW
from modern_opt.core.types import Tensor

if ON_TENSORFLOW:
    import tensorflow as tf

    class _DivisibleRows(tf.IndexedSlices):
        def __truediv__(self, divisor: float) -> Tensor:
            return tf.IndexedSlices(self.values / divisor, self.indices, self.dense_shape)


def is_sparse(gradient: Tensor) -> bool:
    """Whether `gradient` lists rows, as an Embedding's does on TensorFlow."""
    return ON_TENSORFLOW and isinstance(gradient, tf.IndexedSlices)


def divisible(gradient: Tensor) -> Tensor:
    """`gradient` in a form that takes `/`, which TensorFlow's sparse gradients do not."""
    return _DivisibleRows(gradient.values, gradient.indices, gradient.dense_shape) if is_sparse(gradient) else gradient


def sum_repeated_rows(gradient: Tensor) -> Tensor:
    if not is_sparse(gradient):
        return gradient
    rows, positions = tf.unique(gradient.indices)
    values = tf.math.unsorted_segment_sum(gradient.values, positions, tf.size(rows))
    return tf.IndexedSlices(values, rows, gradient.dense_shape)


def to_dense(gradient: Tensor, shape: Sequence[int]) -> Tensor:
    if not is_sparse(gradient):
        return ops.convert_to_tensor(gradient)
    return tf.math.unsorted_segment_sum(gradient.values, gradient.indices, shape[0])


def rows_present(gradient: Tensor, shape: Sequence[int]) -> Tensor:
    """A mask, broadcastable to `shape`, of the rows that the batch used.

    A dense gradient cannot tell an absent row from one whose gradient is zero.
    """
    if not is_sparse(gradient):
        return ops.any(gradient != 0, axis=tuple(range(1, len(shape))), keepdims=True)
    counts = tf.math.unsorted_segment_sum(tf.ones_like(gradient.indices), gradient.indices, shape[0])
    return tf.reshape(counts > 0, [-1] + [1] * (len(shape) - 1))


def euclidean_norm(tensor: Tensor) -> Tensor:
    return ops.sqrt(ops.sum(ops.square(tensor)))


def _values(gradient: Tensor) -> Tensor:
    return gradient.values if is_sparse(gradient) else ops.convert_to_tensor(gradient)


def _map_values(gradient: Tensor, function: Callable[[Tensor], Tensor]) -> Tensor:
    values = function(_values(gradient))
    if is_sparse(gradient):
        return tf.IndexedSlices(values, gradient.indices, gradient.dense_shape)
    return values


def _shrink(gradient: Tensor, norm: Tensor, limit: float) -> Tensor:
    factor = limit / ops.maximum(norm, limit)
    return _map_values(gradient, lambda values: values * ops.cast(factor, values.dtype))


def _clip_each_norm(grads: list[Tensor], limit: float) -> list[Tensor]:
    return [_shrink(g, euclidean_norm(_values(g)), limit) for g in grads]


def _global_norm(grads: list[Tensor]) -> Tensor:
    return ops.sqrt(sum(ops.cast(ops.sum(ops.square(_values(g))), "float32") for g in grads))


def _clip_global_norm(grads: list[Tensor], limit: float) -> list[Tensor]:
    norm = _global_norm(grads)
    return [_shrink(g, norm, limit) for g in grads]


def _clip_global_norm_of_sums(grads: list[Tensor], limit: float) -> list[Tensor]:
    """Repeated rows count as their sum, and stay apart for the stages that follow."""
    norm = _global_norm([sum_repeated_rows(g) for g in grads])
    return [_shrink(g, norm, limit) for g in grads]


def _clip_values(grads: list[Tensor], limit: float) -> list[Tensor]:
    return [_map_values(g, lambda values: ops.clip(values, -limit, limit)) for g in grads]


CLIPPERS = {
    "clipnorm": _clip_each_norm,
    "global_clipnorm": _clip_global_norm,
    "clipvalue": _clip_values,
}
DEFAULT_CLIP_ORDER = ("sum_rows", *CLIPPERS)
STAGES = {**CLIPPERS, "global_clipnorm_of_sums": _clip_global_norm_of_sums}


def limit_of(stage: str) -> str:
    """The argument that a stage takes its limit from."""
    return "global_clipnorm" if stage == "global_clipnorm_of_sums" else stage
