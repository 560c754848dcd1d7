from collections.abc import Sequence

import tensorflow as tf
from tf_keras import layers

from legacy_opt.addons.common import register


@register
class GELU(layers.Layer):
    def __init__(self, approximate: bool = True, **kwargs: object) -> None:
        super().__init__(**kwargs)
        self.approximate, self.supports_masking = approximate, True

    def call(self, x: tf.Tensor) -> tf.Tensor:
        return tf.nn.gelu(x, self.approximate)

    def get_config(self) -> dict[str, object]:
        return {**super().get_config(), "approximate": self.approximate}


@register
class Maxout(layers.Layer):
    def __init__(self, num_units: int, axis: int = -1, **kwargs: object) -> None:
        super().__init__(**kwargs)
        self.num_units, self.axis = num_units, axis

    def call(self, x: tf.Tensor) -> tf.Tensor:
        return tf.reduce_max(tf.stack(tf.split(x, x.shape[self.axis] // self.num_units, self.axis)), 0)

    def get_config(self) -> dict[str, object]:
        return {**super().get_config(), "num_units": self.num_units, "axis": self.axis}


@register
class EarlyGroupNormalization(layers.GroupNormalization):
    """The group and instance normalizations of Addons up to 0.6, whose reshape put the groups first."""

    def call(self, x: tf.Tensor) -> tf.Tensor:
        runs = tf.reshape(x, (tf.shape(x)[0], self.groups, -1))
        mean, variance = tf.nn.moments(runs, [2], keepdims=True)
        axis, shape = self.axis % x.shape.rank, tf.shape(x)
        sizes = [shape[index] // (self.groups if index == axis else 1) for index in range(1, x.shape.rank)]
        y = tf.reshape((runs - mean) * tf.math.rsqrt(variance + self.epsilon), (shape[0], self.groups, *sizes))
        of_weights = (self.groups, *(-1 if index == axis else 1 for index in range(1, x.shape.rank)))
        if self.scale:
            y *= tf.reshape(self.gamma, of_weights)
        if self.center:
            y += tf.reshape(self.beta, of_weights)
        return tf.ensure_shape(tf.reshape(y, shape), x.shape)


@register
class StochasticDepth(layers.Layer):
    def __init__(self, survival_probability: float = 0.5, **kwargs: object) -> None:
        super().__init__(**kwargs)
        self.survival_probability = survival_probability

    def call(self, inputs: Sequence[tf.Tensor], training: bool | None = None) -> tf.Tensor:
        shortcut, residual = inputs
        drawn = tf.cast(tf.random.uniform(()) < self.survival_probability, residual.dtype)
        return shortcut + residual * tf.where(False if training is None else training, drawn, self.survival_probability)

    def get_config(self) -> dict[str, object]:
        return {**super().get_config(), "survival_probability": self.survival_probability}


@register
class WeightNormalization(layers.Wrapper):
    """With `data_init`, Addons kept a copy of the layer's first weights, which only its first call had read."""

    def __init__(
        self, layer: layers.Layer, data_init: bool = True, copies: Sequence[str] = (), **kwargs: object
    ) -> None:
        super().__init__(layer, **kwargs)
        self.data_init = data_init

    def build(self, input_shape: tf.TensorShape) -> None:
        super().build(input_shape)
        self.g = self.add_weight("g", self.layer.kernel.shape[-1:], initializer="ones")
        self.initialized = self.add_weight("initialized", (), tf.bool, "ones", trainable=False)
        for role in ("kernel", "bias") if self.data_init else ():
            if (weight := getattr(self.layer, role)) is not None:
                setattr(self, f"first_{role}", self.add_weight(f"first_{role}", weight.shape, trainable=False))

    def call(self, x: tf.Tensor) -> tf.Tensor:
        direction = self.layer.kernel
        kernel = self.g * tf.nn.l2_normalize(direction, list(range(direction.shape.rank - 1)))
        # Keras's own `__setattr__` would stop counting the direction among the layer's weights.
        object.__setattr__(self.layer, "kernel", kernel)
        try:
            return self.layer(x)
        finally:
            object.__setattr__(self.layer, "kernel", direction)

    def get_config(self) -> dict[str, object]:
        return {**super().get_config(), "data_init": self.data_init}
