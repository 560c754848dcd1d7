"""Relatives of `Dense` that Keras dropped."""

import itertools
import math
from typing import Any

import keras
import numpy as np
from keras import ops

from modern_opt.compat.registry import register
from modern_opt.core.types import Tensor

_PARTS = {"initializer": keras.initializers, "regularizer": keras.regularizers, "constraint": keras.constraints}


class _KernelAndBias(keras.layers.Layer):
    """Takes `activation`, `use_bias`, and the initializer, regularizer and constraint of `kernel` and `bias`."""

    own_keys: tuple[str, ...] = ()

    def __init__(self, activation: Any = None, use_bias: bool = True, **kwargs: Any) -> None:
        given = {"kernel_initializer": "glorot_uniform", "bias_initializer": "zeros"} | kwargs
        keys = {f"{weight}_{kind}": module for weight in ("kernel", "bias") for kind, module in _PARTS.items()}
        super().__init__(**{key: value for key, value in kwargs.items() if key not in keys})
        for key, module in keys.items():
            setattr(self, key, module.get(given.get(key)))
        self.activation = keras.activations.get(activation)
        self.use_bias = use_bias

    def add_kernel_and_bias(self, kernel_shape: tuple[int, ...], bias_shape: tuple[int, ...]) -> None:
        shapes = {"kernel": kernel_shape, "bias": bias_shape} if self.use_bias else {"kernel": kernel_shape}
        for name, shape in shapes.items():
            setattr(
                self,
                name,
                self.add_weight(shape, name=name, **{kind: getattr(self, f"{name}_{kind}") for kind in _PARTS}),
            )

    def get_config(self) -> dict[str, Any]:
        parts = {
            f"{weight}_{kind}": getattr(self, f"{weight}_{kind}") for weight in ("kernel", "bias") for kind in _PARTS
        }
        return {
            **super().get_config(),
            **{key: keras.saving.serialize_keras_object(part) for key, part in parts.items()},
            **{key: getattr(self, key) for key in ("use_bias", *self.own_keys)},
            "activation": keras.activations.serialize(self.activation),
        }


@register
class Highway(_KernelAndBias):
    """`t * activation(dense(x)) + (1 - t) * x`, where `t` is a learned sigmoid gate (arXiv:1505.00387)."""

    def build(self, input_shape: Any) -> None:
        size = input_shape[-1]
        self.add_kernel_and_bias((size, size), (size,))
        self.carry_kernel = self.add_weight((size, size), self.kernel_initializer, name="carry_kernel")
        if self.use_bias:
            self.carry_bias = self.add_weight((size,), "ones", name="carry_bias")

    def call(self, inputs: Tensor) -> Tensor:
        gate = ops.sigmoid(ops.matmul(inputs, self.carry_kernel) + (self.carry_bias if self.use_bias else 0))
        transformed = self.activation(ops.matmul(inputs, self.kernel) + (self.bias if self.use_bias else 0))
        return gate * transformed + (1 - gate) * inputs


@register
class MaxoutDense(_KernelAndBias):
    """The maximum of `pieces` linear `Dense` layers (arXiv:1302.4389)."""

    own_keys = ("units", "pieces")

    def __init__(self, units: int, pieces: int = 4, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units = units
        self.pieces = pieces

    def build(self, input_shape: Any) -> None:
        self.add_kernel_and_bias((self.pieces, input_shape[-1], self.units), (self.pieces, self.units))

    def call(self, inputs: Tensor) -> Tensor:
        return ops.max(ops.einsum("bi,piu->bpu", inputs, self.kernel) + (self.bias if self.use_bias else 0), 1)


@register
class LocallyConnected(_KernelAndBias):
    """A 'valid' convolution of any rank with a kernel of its own at each position.

    The kernel has the shape `(positions, window * channels, filters)`.
    """

    own_keys = ("filters", "kernel_size", "strides", "data_format")

    def __init__(
        self, filters: int, kernel_size: Any, strides: Any, data_format: str = "channels_last", **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.filters = filters
        self.kernel_size = tuple(kernel_size)
        self.strides = tuple(strides)
        self.data_format = data_format

    def build(self, input_shape: Any) -> None:
        first = self.data_format == "channels_first"
        sizes, channels = (input_shape[2:], input_shape[1]) if first else (input_shape[1:-1], input_shape[-1])
        starts = [
            range(0, size - window + 1, stride)
            for size, window, stride in zip(sizes, self.kernel_size, self.strides, strict=True)
        ]
        self._grid = tuple(map(len, starts))
        window = math.prod(self.kernel_size) * channels
        self.add_kernel_and_bias((math.prod(self._grid), window, self.filters), (*self._grid, self.filters))
        places = np.arange(math.prod(input_shape[1:])).reshape(input_shape[1:])
        windows = (
            tuple(slice(s, s + k) for s, k in zip(corner, self.kernel_size, strict=True))
            for corner in itertools.product(*starts)
        )
        self._patches = np.stack([places[(slice(None), *window) if first else window].ravel() for window in windows])

    def call(self, inputs: Tensor) -> Tensor:
        patches = ops.take(ops.reshape(inputs, (ops.shape(inputs)[0], -1)), self._patches, 1)
        outputs = ops.reshape(ops.einsum("bpw,pwf->bpf", patches, self.kernel), (-1, *self._grid, self.filters))
        if self.data_format == "channels_first":
            outputs = ops.moveaxis(outputs, -1, 1)
        if self.use_bias:  # Keras 2 reshaped the bias for channels_first, and did not transpose it.
            outputs = outputs + ops.reshape(self.bias, outputs.shape[1:])
        return self.activation(outputs)
