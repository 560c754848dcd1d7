import keras

from modern_opt.compat.operations.images import resize_by_factor
from modern_opt.compat.registry import register
from modern_opt.core.types import Tensor


@register
class CornerUpSampling2D(keras.layers.UpSampling2D):
    """`UpSampling2D` that samples as TensorFlow 1 did: from each pixel's corner, not its centre."""

    def call(self, inputs: Tensor) -> Tensor:
        return resize_by_factor(inputs, self.size[0], self.size[1], self.data_format, self.interpolation)
