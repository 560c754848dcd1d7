from collections.abc import Sequence

import keras

from modern_opt.core.types import Tensor

register = keras.saving.register_keras_serializable("modern_opt.applications")


@register
class LayerScale(keras.layers.Layer):
    """A learned factor for each channel, as in ConvNeXt (arXiv:2103.17239)."""

    def __init__(self, init_values: float, projection_dim: int, **kwargs: object) -> None:
        super().__init__(**kwargs)
        self.init_values, self.projection_dim = init_values, projection_dim

    def build(self, input_shape: object) -> None:
        self.gamma = self.add_weight(
            (self.projection_dim,), keras.initializers.Constant(self.init_values), name="gamma"
        )

    def call(self, inputs: Tensor) -> Tensor:
        return inputs * self.gamma

    def get_config(self) -> dict[str, object]:
        return {**super().get_config(), "init_values": self.init_values, "projection_dim": self.projection_dim}


@register
class ScaledResidual(keras.layers.Layer):
    """`shortcut + scale * residual`, which Inception-ResNet calls CustomScaleLayer."""

    def __init__(self, scale: float, **kwargs: object) -> None:
        super().__init__(**kwargs)
        self.scale = scale

    def call(self, inputs: Sequence[Tensor]) -> Tensor:
        return inputs[0] + inputs[1] * self.scale

    def get_config(self) -> dict[str, object]:
        return {**super().get_config(), "scale": self.scale}


@register
class DropPath(keras.layers.Layer):
    """Dropout of whole samples, which ConvNeXt calls StochasticDepth."""

    def __init__(self, rate: float, **kwargs: object) -> None:
        super().__init__(**kwargs)
        self.rate = rate
        self.seed_generator = keras.random.SeedGenerator()

    def call(self, inputs: Tensor, training: bool = False) -> Tensor:
        if not (training and self.rate):
            return inputs
        return keras.random.dropout(inputs, self.rate, (None, *[1] * (len(inputs.shape) - 1)), self.seed_generator)

    def get_config(self) -> dict[str, object]:
        return {**super().get_config(), "rate": self.rate}
