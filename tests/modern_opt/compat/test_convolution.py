import numpy as np

from modern_opt import compat


def test_a_dilated_transposed_convolution_takes_channels_first():
    layer = compat.DilatedConv2DTranspose(1, (1, 2), dilation_rate=(1, 2), data_format="channels_first")
    layer.build((None, 1, 1, 2))
    layer.set_weights([np.reshape([1.0, 10.0], (1, 2, 1, 1)), np.array([0.5])])
    np.testing.assert_allclose(layer(np.reshape([1.0, 2.0], (1, 1, 1, 2))), [[[[1.5, 2.5, 10.5, 20.5]]]])
