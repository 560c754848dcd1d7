"""A convolution that Keras 2 ran on any device, and Keras 3 does not."""

import keras
from keras import ops

from modern_opt.compat.registry import register
from modern_opt.core.types import Tensor


@register
class DilatedConv2DTranspose(keras.layers.Conv2DTranspose):
    """Dilates its kernel with zeros, and puts channels last. The stock layer needs both done for it on a CPU."""

    def _dilated_kernel(self) -> Tensor:
        (rows, columns), (down, across) = self.kernel_size, self.dilation_rate
        gaps = [(0, 0), (0, down - 1), (0, 0), (0, across - 1), (0, 0), (0, 0)]
        spread = ops.pad(self.kernel[:, None, :, None], gaps)
        spread = ops.reshape(spread, (rows * down, columns * across, *self.kernel.shape[2:]))
        return spread[: (rows - 1) * down + 1, : (columns - 1) * across + 1]

    def call(self, inputs: Tensor) -> Tensor:
        is_first = self.data_format == "channels_first"
        images = ops.moveaxis(inputs, 1, -1) if is_first else inputs
        outputs = ops.conv_transpose(
            images, self._dilated_kernel(), self.strides, self.padding, self.output_padding, "channels_last"
        )
        if self.use_bias:
            outputs = outputs + self.bias
        return self.activation(ops.moveaxis(outputs, -1, 1) if is_first else outputs)
