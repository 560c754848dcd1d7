import numpy as np

from legacy_opt.loading import changed_layers


def test_a_transposed_convolution_of_volumes_takes_its_channels_first_on_a_cpu():
    layer = changed_layers.ON_ANY_DEVICE["Conv3DTranspose"](
        1, (1, 1, 2), kernel_initializer="ones", data_format="channels_first"
    )
    two_channels = np.array([[1, 2], [10, 20]], "float32").reshape(1, 2, 1, 1, 2)
    assert layer(two_channels).numpy().tolist() == [[[[[11, 33, 22]]]]]
