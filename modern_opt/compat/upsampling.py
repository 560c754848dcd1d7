import keras

from modern_opt.compat.operations.images import resize_by_factor
from modern_opt.compat.registry import register
from modern_opt.core.keras_private import ON_TENSORFLOW
from modern_opt.core.types import Tensor

if ON_TENSORFLOW:
    import tensorflow as tf


@register
class CornerUpSampling2D(keras.layers.UpSampling2D):
    """`UpSampling2D` that samples as TensorFlow 1 did: from each pixel's corner, not its centre."""

    def call(self, inputs: Tensor) -> Tensor:
        has_kernel = ON_TENSORFLOW and self.interpolation == "bilinear" and self.data_format == "channels_last"
        if has_kernel and inputs.dtype == "float32":  # With its gradient, it takes under half the time.
            size = [length * factor for length, factor in zip(keras.ops.shape(inputs)[1:3], self.size, strict=True)]
            return tf.raw_ops.ResizeBilinear(images=inputs, size=size, half_pixel_centers=False)
        return resize_by_factor(inputs, self.size[0], self.size[1], self.data_format, self.interpolation)
