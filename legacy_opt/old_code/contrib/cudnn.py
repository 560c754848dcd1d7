"""The two kernels behind the real Keras's CuDNNLSTM and CuDNNGRU, in plain operations for any device."""

from collections.abc import Callable, Sequence

import tensorflow as tf

States = tuple[tf.Tensor, ...]


class _Kernel:
    """cuDNN has one flat vector: a (units, inputs) matrix for each gate, the recurrent ones, then two biases."""

    gates: int

    def __init__(self, num_layers: int, num_units: int, input_size: int, input_mode: str = "linear_input") -> None:
        if num_layers != 1 or input_mode != "linear_input":
            raise ValueError("legacy_opt has cuDNN's recurrent kernels only as Keras's layers used them.")
        self._units, self._inputs = num_units, input_size

    def _scan(
        self,
        step: Callable[[Sequence[tf.Tensor], Sequence[tf.Tensor], States], States],
        inputs: tf.Tensor,
        start: States,
        params: tf.Tensor,
    ) -> States:
        """Each state at each step. `step` gets the share of the input and of the last output in each gate."""
        width = self.gates * self._units
        kernel, recurrent, bias, recurrent_bias = tf.split(
            params, [width * self._inputs, width * self._units, width, width]
        )
        kernel, recurrent = tf.reshape(kernel, [width, self._inputs]), tf.reshape(recurrent, [width, self._units])

        def advance(states: States, from_input: tf.Tensor) -> States:
            from_output = tf.matmul(states[0], recurrent, transpose_b=True) + recurrent_bias
            return step(tf.split(from_input, self.gates, 1), tf.split(from_output, self.gates, 1), states)

        first = tuple(tf.reshape(state, [-1, self._units]) for state in start)
        projected = tf.tensordot(inputs, kernel, [[2], [1]]) + bias
        return tf.scan(lambda states, x: tuple(map(self._like, advance(states, x))), projected, first)

    def _like(self, state: tf.Tensor) -> tf.Tensor:
        return tf.ensure_shape(state, [None, self._units])


class CudnnLSTM(_Kernel):
    gates = 4

    def __call__(
        self, inputs: tf.Tensor, input_h: tf.Tensor, input_c: tf.Tensor, params: tf.Tensor, is_training: bool = True
    ) -> States:
        def step(x: Sequence[tf.Tensor], h: Sequence[tf.Tensor], states: States) -> States:
            remember, forget, candidate, show = (a + b for a, b in zip(x, h, strict=True))
            cell = tf.sigmoid(forget) * states[1] + tf.sigmoid(remember) * tf.tanh(candidate)
            return tf.sigmoid(show) * tf.tanh(cell), cell

        outputs, cells = self._scan(step, inputs, (input_h, input_c), params)
        return outputs, outputs[-1:], cells[-1:]


class CudnnGRU(_Kernel):
    gates = 3

    def __call__(self, inputs: tf.Tensor, input_h: tf.Tensor, params: tf.Tensor, is_training: bool = True) -> States:
        def step(x: Sequence[tf.Tensor], h: Sequence[tf.Tensor], states: States) -> States:
            reset, keep = tf.sigmoid(x[0] + h[0]), tf.sigmoid(x[1] + h[1])
            return (keep * states[0] + (1 - keep) * tf.tanh(x[2] + reset * h[2]),)

        (outputs,) = self._scan(step, inputs, (input_h,), params)
        return outputs, outputs[-1:]
