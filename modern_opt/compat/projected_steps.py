"""The time loop of a GRU or an LSTM, with all that does not depend on the state done before it.

The stock cells multiply each step's input by itself, and slice their weights anew in each step. On a CPU, TensorFlow
pays for each of those small operations, and keeps each slice for the backward pass.
"""

from collections.abc import Callable, Sequence

import keras
from keras import ops

from modern_opt.core.keras_private import ON_TENSORFLOW
from modern_opt.core.types import Tensor

if ON_TENSORFLOW:
    import tensorflow as tf

Step = Callable[[Tensor, Sequence[Tensor]], list[Tensor]]
"""From a step's projected input and the states, to the next states. The first is the output."""


def _plus(x: Tensor, bias: Tensor | None) -> Tensor:
    return x if bias is None else tf.nn.bias_add(x, bias)


def _projected(sequences: Tensor, kernel: Tensor, bias: Tensor | None) -> Tensor:
    rows = _plus(ops.matmul(ops.reshape(sequences, (-1, kernel.shape[0])), kernel), bias)
    return ops.reshape(rows, (*ops.shape(sequences)[:2], kernel.shape[1]))


def _weights(cell: keras.layers.Layer) -> list[Tensor | None]:
    """Each is read once, and not in every step."""
    weights = (cell.kernel, cell.recurrent_kernel, cell.bias)
    return [None if weight is None else ops.convert_to_tensor(weight) for weight in weights]


def _lstm(cell: keras.layers.LSTMCell, sequences: Tensor) -> tuple[Tensor, Step]:
    kernel, recurrent_kernel, bias = _weights(cell)
    gate = cell.recurrent_activation

    def step(x: Tensor, states: Sequence[Tensor]) -> list[Tensor]:
        write, forget, candidate, read = ops.split(x + ops.matmul(states[0], recurrent_kernel), 4, 1)
        c = gate(forget) * states[1] + gate(write) * cell.activation(candidate)
        return [gate(read) * cell.activation(c), c]

    return _projected(sequences, kernel, bias), step


def _gru_resetting_after(cell: keras.layers.GRUCell, sequences: Tensor) -> tuple[Tensor, Step]:
    kernel, recurrent_kernel, biases = _weights(cell)
    input_bias, recurrent_bias = (None, None) if biases is None else ops.unstack(biases)
    gate = cell.recurrent_activation

    def step(x: Tensor, states: Sequence[Tensor]) -> list[Tensor]:
        x_keep, x_reset, x_new = ops.split(x, 3, 1)
        h_keep, h_reset, h_new = ops.split(_plus(ops.matmul(states[0], recurrent_kernel), recurrent_bias), 3, 1)
        keep, candidate = gate(x_keep + h_keep), cell.activation(x_new + gate(x_reset + h_reset) * h_new)
        return [keep * states[0] + (1 - keep) * candidate]

    return _projected(sequences, kernel, input_bias), step


def _gru_resetting_before(cell: keras.layers.GRUCell, sequences: Tensor) -> tuple[Tensor, Step]:
    kernel, recurrent_kernel, bias = _weights(cell)
    for_gates, for_candidate = ops.split(recurrent_kernel, [2 * cell.units], 1)
    gate = cell.recurrent_activation

    def step(x: Tensor, states: Sequence[Tensor]) -> list[Tensor]:
        x_keep, x_reset, x_new = ops.split(x, 3, 1)
        h_keep, h_reset = ops.split(ops.matmul(states[0], for_gates), 2, 1)
        keep, reset = gate(x_keep + h_keep), gate(x_reset + h_reset)
        candidate = cell.activation(x_new + ops.matmul(reset * states[0], for_candidate))
        return [keep * states[0] + (1 - keep) * candidate]

    return _projected(sequences, kernel, bias), step


def _loop(step: Step, xs: Tensor, states: list[Tensor], mask: Tensor | None) -> tuple[Tensor, list[Tensor]]:
    """The first state after each step, and all after the last. Time is the first axis. A masked step changes none."""
    length = ops.shape(xs)[0]
    inputs = tf.TensorArray(xs.dtype, length).unstack(xs)
    masks = None if mask is None else tf.TensorArray(tf.bool, length).unstack(mask)

    def body(time: Tensor, outputs: Tensor, states: list[Tensor]) -> tuple[Tensor, Tensor, list[Tensor]]:
        following = step(inputs.read(time), states)
        if masks is not None:
            counts = masks.read(time)
            following = [tf.compat.v1.where(counts, new, old) for new, old in zip(following, states, strict=True)]
        return time + 1, outputs.write(time, following[0]), following

    outputs = tf.TensorArray(xs.dtype, length, element_shape=states[0].shape)
    _, outputs, states = tf.while_loop(
        lambda time, *_: time < length, body, (0, outputs, states), maximum_iterations=length, parallel_iterations=32
    )
    return outputs.stack(), states


class ProjectsFirst(keras.layers.Layer):
    """Comes before `GRU` or `LSTM` among the bases. Dropout, unrolling, GPUs and other backends get the stock loop."""

    def _needs_stock_loop(self, training: bool) -> bool:
        has_noise = training and (self.cell.dropout or self.cell.recurrent_dropout)
        if not ON_TENSORFLOW or has_noise or self.unroll or self.use_cudnn is True:
            return True
        return bool(tf.config.get_visible_devices("GPU"))

    def _in_order_of_steps(self, x: Tensor) -> Tensor:
        x = ops.swapaxes(x, 0, 1)
        return ops.flip(x, 0) if self.go_backwards else x

    def inner_loop(
        self, sequences: Tensor, initial_state: Sequence[Tensor], mask: Tensor | None, training: bool = False
    ) -> tuple[Tensor, Tensor, Sequence[Tensor]]:
        if self._needs_stock_loop(training):
            return super().inner_loop(sequences, initial_state, mask, training)
        if (mask := keras.tree.flatten(mask)[0]) is not None:
            mask = self._in_order_of_steps(ops.reshape(ops.cast(mask, "bool"), ops.shape(sequences)[:2]))
        if isinstance(self.cell, keras.layers.LSTMCell):
            split = _lstm
        else:
            split = _gru_resetting_after if self.cell.reset_after else _gru_resetting_before
        projected, step = split(self.cell, self._in_order_of_steps(sequences))
        outputs, states = _loop(step, projected, keras.tree.flatten(initial_state), mask)
        if mask is not None:  # Before its first step, a layer has a state, but no output to repeat.
            shown = mask if self.zero_output_for_mask else ops.cumsum(ops.cast(mask, "int32"), 0) > 0
            outputs = ops.where(shown[..., None], outputs, ops.zeros((), outputs.dtype))
        return outputs[-1], ops.swapaxes(outputs, 0, 1), states
