import keras
import numpy as np
import pytest

from modern_opt import compat


@pytest.mark.parametrize("jit_compile", [False, True])
@pytest.mark.parametrize("data_format", ["channels_last", "channels_first"])
def test_new_pixels_lie_between_a_pixel_and_the_next(data_format, jit_compile):
    axis = -1 if data_format == "channels_last" else 1
    x = np.expand_dims(np.array([[[0, 3], [6, 9]]], "float32"), axis)
    layer = compat.CornerUpSampling2D((2, 3), data_format, "bilinear")
    model = keras.Sequential([keras.Input([None if size == 2 else 1 for size in x.shape[1:]]), layer])
    model.compile(jit_compile=jit_compile)
    wanted = np.add.outer([0, 3, 6, 6], [0, 1, 2, 3, 3, 3])
    np.testing.assert_allclose(model.predict_on_batch(x).squeeze(), wanted, atol=1e-5)
