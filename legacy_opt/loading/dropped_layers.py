"""Layers that tf_keras does not have, or has for a GPU only."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf
import tf_keras
from tf_keras import layers

from legacy_opt import tf_private
from legacy_opt.files.config.spellings import LAID_OUT

_BASE_KEYS = ("name", "trainable", "dtype", "batch_input_shape", "activity_regularizer")


class _Configured(layers.Layer):
    """Keeps its settings as they were given."""

    def __init__(self, **config: Any) -> None:
        super().__init__(**{key: config.pop(key) for key in _BASE_KEYS if key in config})
        self.settings = config

    def new_weight(self, name: str, shape: tuple[int, ...], initializer: object = "zeros") -> tf.Variable:
        parts = {kind: self.settings.get(f"{name}_{kind}") for kind in ("regularizer", "constraint")}
        return self.add_weight(
            name,
            shape,
            initializer=_untracked(initializer),
            **{kind: part and _untracked(part) for kind, part in parts.items()},
        )

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), **_untracked(self.settings)}


def _untracked(value: Any) -> Any:
    return {key: _untracked(item) for key, item in value.items()} if isinstance(value, dict) else value


def _stored(value: object) -> object:
    """Code gives a regularizer or the like as an object, where a file gives its config."""
    if hasattr(value, "get_config"):
        return {"class_name": tf_keras.utils.get_registered_name(type(value)), "config": value.get_config()}
    return value


class Highway(_Configured):
    def build(self, input_shape: tf.TensorShape) -> None:
        size = input_shape[-1]
        self.kernel, self.carry_kernel = (self.new_weight(name, (size, size)) for name in ("kernel", "carry_kernel"))
        if self.settings["use_bias"]:
            self.bias, self.carry_bias = (self.new_weight(name, (size,)) for name in ("bias", "carry_bias"))

    def call(self, x: tf.Tensor) -> tf.Tensor:
        gate = tf.sigmoid(x @ self.carry_kernel + getattr(self, "carry_bias", 0.0))
        activation = tf_keras.activations.get(self.settings["activation"])
        return gate * activation(x @ self.kernel + getattr(self, "bias", 0.0)) + (1 - gate) * x


class MaxoutDense(_Configured):
    def build(self, input_shape: tf.TensorShape) -> None:
        pieces, units = self.settings["pieces"], self.settings["units"]
        self.kernel = self.new_weight("kernel", (pieces, input_shape[-1], units))
        if self.settings["use_bias"]:
            self.bias = self.new_weight("bias", (pieces, units))

    def call(self, x: tf.Tensor) -> tf.Tensor:
        return tf.reduce_max(tf.tensordot(x, self.kernel, [[1], [1]]) + getattr(self, "bias", 0.0), axis=1)


@tf_keras.utils.register_keras_serializable("Addons")
class FilterResponseNormalization(_Configured):
    def __init__(self, epsilon: float = 1e-6, axis: Sequence[int] = (1, 2), **config: object) -> None:
        stored = {key: _stored(value) for key, value in config.items()}
        super().__init__(epsilon=epsilon, axis=axis, **stored)

    def build(self, input_shape: tf.TensorShape) -> None:
        if self.settings.get("learned_epsilon"):
            self.eps_learned = self.new_weight("learned_epsilon", (1,), tf_keras.initializers.Constant(1e-4))
        shape = 1, 1, 1, input_shape[-1]
        self.gamma = self.new_weight("gamma", shape, self.settings.get("gamma_initializer", "ones"))
        self.beta = self.new_weight("beta", shape, self.settings.get("beta_initializer", "zeros"))

    def call(self, x: tf.Tensor) -> tf.Tensor:
        epsilon = abs(self.settings["epsilon"]) + tf.abs(getattr(self, "eps_learned", 0.0))
        squares = tf.reduce_mean(tf.square(x), self.settings["axis"], keepdims=True)
        return self.gamma * x * tf.math.rsqrt(squares + epsilon) + self.beta


class _TwoBiasCell(layers.LSTMCell):
    def build(self, input_shape: tf.TensorShape) -> None:
        self.use_bias = False
        super().build(input_shape)
        self.bias = self.add_weight(
            "bias",
            (8 * self.units,),
            initializer="zeros",
            regularizer=self.bias_regularizer,
            constraint=self.bias_constraint,
        )

    def call(self, inputs: tf.Tensor, states: Any, training: Any = None) -> Any:
        of_input, of_state = tf.split(self.bias, 2)
        i, f, g, o = tf.split(inputs @ self.kernel + of_input + states[0] @ self.recurrent_kernel + of_state, 4, 1)
        carry = tf.sigmoid(f) * states[1] + tf.sigmoid(i) * tf.tanh(g)
        output = tf.sigmoid(o) * tf.tanh(carry)
        return output, [output, carry]


class CuDNNLSTM(layers.RNN):
    """cuDNN's LSTM, with its two biases, on any device."""

    def __init__(self, units: int, **kwargs: Any) -> None:
        kwargs.pop(LAID_OUT, None)
        of_cell = {
            key: kwargs.pop(key) for key in list(kwargs) if key.startswith(("kernel", "recurrent", "bias", "unit"))
        }
        super().__init__(_TwoBiasCell(units, **of_cell), **kwargs)
        self._cell_keys = ("units", *of_cell)

    def get_config(self) -> dict[str, Any]:
        config = {key: value for key, value in super().get_config().items() if key != "cell"}
        return {**config, **{key: self.cell.get_config()[key] for key in self._cell_keys}, LAID_OUT: True}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "CuDNNLSTM":
        return cls(**config)


class SpectralNormalization(layers.SpectralNormalization):
    """tf_keras's own sets an `InputSpec` of Keras 3, which it then rejects."""

    input_spec = property(lambda self: None, lambda self, spec: None)


CLASSES = {cls.__name__: cls for cls in (Highway, MaxoutDense, CuDNNLSTM, SpectralNormalization)}
CLASSES |= {
    **{
        name: getattr(tf_private.internal_module("applications.convnext"), name)
        for name in ("LayerScale", "StochasticDepth")
    },
    "CustomScaleLayer": tf_private.internal_module("applications.inception_resnet_v2").CustomScaleLayer,
}
