"""Layers that compute as Keras 3's do, and take the values which only its constructors refuse."""

from collections.abc import Sequence

import keras
from keras import ops

from modern_opt.compat.registry import register
from modern_opt.core.types import Tensor


@register
class StrongGaussianNoise(keras.layers.GaussianNoise):
    """Noise with a `stddev` above 1, as for pixels from 0 to 255, or with one for each feature."""

    def __init__(self, stddev: float | Sequence[float], seed: int | None = None, **kwargs: object) -> None:
        super().__init__(1.0, seed, **kwargs)
        self.stddev = stddev

    def call(self, inputs: Tensor, training: bool = False) -> Tensor:
        if not training:
            return inputs
        noise = keras.random.normal(ops.shape(inputs), dtype=self.compute_dtype, seed=self.seed_generator)
        return inputs + noise * ops.convert_to_tensor(self.stddev, self.compute_dtype)


@register
class ReflectingReLU(keras.layers.LeakyReLU):
    """A LeakyReLU with a negative slope. At -1, that is the absolute value."""

    def __init__(self, negative_slope: float, **kwargs: object) -> None:
        super().__init__(0.0, **kwargs)
        self.negative_slope = negative_slope
