from collections.abc import Sequence

import keras
from keras import ops

from modern_opt.addons.registry import register
from modern_opt.core.types import Tensor

Shape = tuple[int | None, ...]


@register
class Maxout(keras.layers.Layer):
    """Cuts `axis` into pieces of `num_units`, and takes their maximum (arXiv:1302.4389)."""

    def __init__(self, num_units: int, axis: int = -1, **kwargs: object) -> None:
        super().__init__(**kwargs)
        self.num_units, self.axis = num_units, axis

    def call(self, inputs: Tensor) -> Tensor:
        return ops.max(ops.stack(ops.split(inputs, inputs.shape[self.axis] // self.num_units, self.axis)), 0)

    def get_config(self) -> dict[str, object]:
        return {**super().get_config(), "num_units": self.num_units, "axis": self.axis}


@register
class EarlyGroupNormalization(keras.layers.GroupNormalization):
    """`GroupNormalization` as Addons had it up to 0.6: it cuts each sample's values, as they lie, into `groups` runs.

    Those are groups of channels only where the channels come first. Its weights follow the runs too.
    """

    def call(self, inputs: Tensor) -> Tensor:
        shape, axis = ops.shape(inputs), self.axis % len(inputs.shape)
        sizes = [size // self.groups if index == axis else size for index, size in enumerate(shape)]
        runs = ops.reshape(inputs, (shape[0], self.groups, *sizes[1:]))
        within = tuple(range(2, len(shape) + 1))
        centered = runs - ops.mean(runs, within, keepdims=True)
        runs = centered * ops.rsqrt(ops.mean(ops.square(centered), within, keepdims=True) + self.epsilon)
        spread = [1, self.groups] + [1] * (len(shape) - 1)
        spread[axis + 1] = -1
        if self.scale:
            runs = runs * ops.reshape(self.gamma, spread)
        if self.center:
            runs = runs + ops.reshape(self.beta, spread)
        return ops.reshape(runs, shape)


@register
class StochasticDepth(keras.layers.Layer):
    """Adds a residual to its shortcut: in training to a whole batch or not at all, and else by its expected share.

    Reference: Huang et al. 2016, arXiv:1603.09382.
    """

    def __init__(self, survival_probability: float = 0.5, **kwargs: object) -> None:
        super().__init__(**kwargs)
        self.survival_probability = survival_probability
        self.seed_generator = keras.random.SeedGenerator()

    def call(self, inputs: Sequence[Tensor], training: bool = False) -> Tensor:
        shortcut, residual = inputs
        if not training:
            return shortcut + self.survival_probability * residual
        survives = keras.random.uniform((), seed=self.seed_generator) < self.survival_probability
        return shortcut + ops.cast(survives, residual.dtype) * residual

    def get_config(self) -> dict[str, object]:
        return {**super().get_config(), "survival_probability": self.survival_probability}


@register
class WeightNormalization(keras.layers.Wrapper):
    """Runs a Dense or a convolution with the kernel `g * v / |v|`, where `v` is the layer's own.

    `copies` names the weights of which Addons kept the first values, as it did with `data_init`. Nothing reads them.

    Reference: Salimans and Kingma 2016, arXiv:1602.07868.
    """

    def __init__(self, layer: keras.layers.Layer, copies: Sequence[str] = (), **kwargs: object) -> None:
        super().__init__(layer, **kwargs)
        self.copies = tuple(copies)

    def build(self, input_shape: Shape) -> None:
        super().build(input_shape)
        self.g = self.add_weight(self.layer.kernel.shape[-1:], "ones", name="g")
        self.initialized = self.add_weight((), "ones", "bool", trainable=False, name="initialized")
        for role in self.copies:
            shape = getattr(self.layer, role).shape
            setattr(self, f"first_{role}", self.add_weight(shape, "zeros", trainable=False, name=f"first_{role}"))

    def call(self, inputs: Tensor) -> Tensor:
        layer, v = self.layer, self.layer.kernel
        squares = ops.sum(ops.square(v), tuple(range(len(v.shape) - 1)))
        kernel = v * self.g * ops.rsqrt(ops.maximum(squares, 1e-12))
        outputs = (
            ops.matmul(inputs, kernel) if isinstance(layer, keras.layers.Dense) else self._convolve(inputs, kernel)
        )
        if layer.use_bias:
            is_first = getattr(layer, "data_format", None) == "channels_first"
            outputs = outputs + (ops.reshape(layer.bias, (-1, *[1] * layer.rank)) if is_first else layer.bias)
        return layer.activation(outputs)

    def _convolve(self, inputs: Tensor, kernel: Tensor) -> Tensor:
        layer, padding = self.layer, self.layer.padding
        if padding == "causal":
            steps, padding = (layer.dilation_rate[0] * (layer.kernel_size[0] - 1), 0), "valid"
            inputs = ops.pad(
                inputs, [(0, 0), steps, (0, 0)] if layer.data_format == "channels_last" else [(0, 0), (0, 0), steps]
            )
        return ops.conv(inputs, kernel, list(layer.strides), padding, layer.data_format, layer.dilation_rate)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return tuple(self.layer.compute_output_shape(input_shape))

    def get_config(self) -> dict[str, object]:
        return {**super().get_config(), "copies": list(self.copies)}
