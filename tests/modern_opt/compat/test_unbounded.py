import keras
import numpy as np
import pytest

from modern_opt import compat


def test_strong_noise_has_its_spread_after_saving():
    layer = compat.StrongGaussianNoise.from_config(compat.StrongGaussianNoise(20.0, seed=1).get_config())
    noise = keras.ops.convert_to_numpy(layer(np.zeros((100, 100), "float32"), training=True))
    assert noise.std() == pytest.approx(20, rel=0.05)


def test_a_slope_of_minus_one_is_the_absolute_value():
    found = compat.ReflectingReLU(-1.0)(np.array([[-2, 0, 3]], "float32"))
    np.testing.assert_array_equal(keras.ops.convert_to_numpy(found), [[2, 0, 3]])


def test_each_feature_has_its_own_spread():
    layer = compat.StrongGaussianNoise([0.1, 3], seed=1)
    noise = keras.ops.convert_to_numpy(layer(np.zeros((5000, 2), "float32"), training=True))
    assert noise.std(axis=0) == pytest.approx([0.1, 3], rel=0.05)
