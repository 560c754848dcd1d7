import keras
import numpy as np
import pytest

from modern_opt import compat


@pytest.mark.parametrize(
    ("pooling", "gradient"),
    [
        (lambda: compat.TiedMaxPooling([2], [2]), 2),
        (lambda: compat.TiedMaxPooling([2], [1]), (2 + 2) / 2),
        (lambda: compat.TiedMaxPooling([2], [1], padding_before=[1]), (1 + 2 + 2) / 3),
        (compat.TiedGlobalMaxPooling, 3),
    ],
)
def test_each_of_three_equal_steps_gets_the_whole_gradient_of_its_windows(pooling, gradient):
    scale = keras.layers.Dense(1, use_bias=False, kernel_initializer="ones")
    model = keras.Sequential([keras.Input((None, 1)), scale, pooling()])
    model.compile(keras.optimizers.SGD(1.0), "mae")
    x = np.ones((1, 3, 1), "float32")
    prediction = model.predict_on_batch(x)
    np.testing.assert_array_equal(prediction, 1)
    model.train_on_batch(x, np.zeros_like(prediction))
    np.testing.assert_allclose(scale.get_weights()[0], 1 - gradient, rtol=1e-6)
