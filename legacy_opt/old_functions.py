"""Functions of `K` and `tf` as earlier releases had them."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import tensorflow as tf

from legacy_opt import tf_private

Branch: TypeAlias = tf.Tensor | Callable[[], tf.Tensor]
States: TypeAlias = Sequence[tf.Tensor]
_rnn = tf_private.backend.rnn


def switch_by_rows(condition: tf.Tensor, then_expression: Branch, else_expression: Branch) -> tf.Tensor:
    """`K.switch` where a vector selects rows. Since then, it runs along the last axis."""
    condition = tf.cast(condition, tf.bool)
    if condition.shape.rank != 1:
        return tf_private.backend.switch(condition, then_expression, else_expression)
    x, y = (value() if callable(value) else value for value in (then_expression, else_expression))
    return tf.compat.v1.where(condition, x, y)


def batch_dot_by_matmul(x: tf.Tensor, y: tf.Tensor, axes: int | Sequence[int] | None = None) -> tf.Tensor:
    """`K.batch_dot` as one matrix product, in which all leading axes are the batch.

    An axis only said whether to transpose, by being the last or not. A negative one never counted as the last.
    """
    x_rank, y_rank = x.shape.rank, y.shape.rank
    rank, extra = max(x_rank, y_rank), abs(x_rank - y_rank)
    x_axis, y_axis = (x_rank - 1, y_rank - 2) if axes is None else (axes, axes) if isinstance(axes, int) else axes
    x, y = (side[(..., *[tf.newaxis] * (rank - side.shape.rank))] for side in (x, y))
    if rank == 2:
        product = tf.reduce_sum((x if x_axis == y_axis else tf.transpose(x)) * y, y_axis)
    else:
        product = tf.matmul(x, y, transpose_a=x_axis != rank - 1, transpose_b=y_axis == rank - 1)
    if extra:
        first = x_rank + y_rank - 3 if x_rank > y_rank else x_rank - 1
        product = tf.squeeze(product, list(range(first, first + extra)))
    return product[:, tf.newaxis] if product.shape.rank == 1 else product


def resize_by_factor(
    x: tf.Tensor, height_factor: int, width_factor: int, data_format: str, interpolation: str = "nearest"
) -> tf.Tensor:
    """`K.resize_images` with TensorFlow 1's sampling."""
    if data_format == "channels_first":
        last = resize_by_factor(
            tf.transpose(x, [0, 2, 3, 1]), height_factor, width_factor, "channels_last", interpolation
        )
        return tf.transpose(last, [0, 3, 1, 2])
    factors = (height_factor, width_factor)
    resized = tf.compat.v1.image.resize(x, tf.shape(x)[1:3] * factors, interpolation)
    sizes = [size and size * factor for size, factor in zip(x.shape[1:3], factors, strict=True)]
    return tf.ensure_shape(resized, [x.shape[0], *sizes, x.shape[3]])


def standardize_in_own_dtype(image: tf.Tensor) -> tf.Tensor:
    """`per_image_standardization` that scales whole numbers to [0, 1] first, and back afterwards."""
    standardized = tf.image.per_image_standardization(tf.image.convert_image_dtype(image, tf.float32))
    return tf.image.convert_image_dtype(standardized, image.dtype, saturate=True)


def max_for_each_tie(x: tf.Tensor, axis: int | Sequence[int] | None = None, keepdims: bool = False) -> tf.Tensor:
    """Theano's `K.max`, whose gradient goes whole to each of the values that tie. TensorFlow's divides it."""
    x = tf.convert_to_tensor(x)
    peak = tf.stop_gradient(tf.reduce_max(x, axis, keepdims=True))
    held = tf.where(tf.equal(x, peak), x, tf.zeros_like(x))
    return tf.reduce_max(peak, axis, keepdims) + tf.reduce_sum(held - tf.stop_gradient(held), axis, keepdims)


def min_for_each_tie(x: tf.Tensor, axis: int | Sequence[int] | None = None, keepdims: bool = False) -> tf.Tensor:
    return -max_for_each_tie(tf.negative(x), axis, keepdims)


def rnn_giving_state(
    step_function: Callable[[tf.Tensor, States], tuple[tf.Tensor, States]],
    inputs: tf.Tensor,
    initial_states: States,
    go_backwards: bool = False,
    mask: tf.Tensor | None = None,
    constants: States | None = None,
    unroll: bool = False,
    input_length: int | None = None,
) -> tuple[tf.Tensor, tf.Tensor, States]:
    """`K.rnn` whose output at a masked step is the first state."""
    if mask is None or unroll:
        return _rnn(step_function, inputs, initial_states, go_backwards, mask, constants, unroll, input_length)

    def step(pair: tuple[tf.Tensor, tf.Tensor], states: States) -> tuple[tf.Tensor, States]:
        x, counts = pair
        output, following = step_function(x, states)
        kept = [tf.compat.v1.where(counts[:, 0], new, old) for new, old in zip(following, states, strict=False)]
        return tf.compat.v1.where(counts[:, 0], output, states[0]), kept

    mask = tf.cast(mask, tf.bool)
    pairs = inputs, mask[..., tf.newaxis] if mask.shape.rank == 2 else mask
    return _rnn(step, pairs, initial_states, go_backwards, constants=constants)
