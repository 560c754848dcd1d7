"""Layers that compute as Keras 3's do, and take the values which only its constructors refuse."""

import keras

from modern_opt.compat.registry import register


@register
class StrongGaussianNoise(keras.layers.GaussianNoise):
    """Noise with a `stddev` above 1, as for pixels from 0 to 255."""

    def __init__(self, stddev: float, seed: int | None = None, **kwargs: object) -> None:
        super().__init__(min(stddev, 1.0), seed, **kwargs)
        self.stddev = stddev


@register
class ReflectingReLU(keras.layers.LeakyReLU):
    """A LeakyReLU with a negative slope. At -1, that is the absolute value."""

    def __init__(self, negative_slope: float, **kwargs: object) -> None:
        super().__init__(0.0, **kwargs)
        self.negative_slope = negative_slope
