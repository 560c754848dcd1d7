"""The draws in training, for the Keras 3 layers and for those of `legacy_opt`. Recordings cover inference."""

import keras
import numpy as np
import pytest
import tf_keras

from legacy_opt.loading import preprocessing
from modern_opt import compat

IMAGES = np.tile(np.array([-1.0, 1.0], "float32").reshape(1, 2, 1, 1), (500, 1, 1, 1))
RAMPS = np.tile(np.arange(12, dtype="float32").reshape(1, 3, 4, 1), (500, 1, 1, 1))


def trained(layer, x):
    keras.utils.set_random_seed(0)
    return np.asarray(layer(x, training=True))


def test_contrast_goes_both_ways_for_each_image():
    factors = trained(compat.RandomContrast((0.2, 0.6), each_image=True), IMAGES)[:, 1]
    np.testing.assert_allclose([factors.min(), factors.max()], [0.8, 1.6], atol=0.03)


@pytest.mark.parametrize("cls", [compat.RandomContrast, preprocessing.RandomContrast])
def test_early_contrast_has_one_factor_and_keeps_negative_values(cls):
    changed = trained(cls(0.3), IMAGES)
    assert np.ptp(changed[:, 0]) == 0
    assert -1.3 <= changed.min() <= -0.7


def test_later_contrast_clips():
    assert trained(compat.RandomContrast(0.3, clip=True), IMAGES).min() == 0


@pytest.mark.parametrize(
    "make",
    [
        lambda: compat.RandomCrop(2, 2, each_image=True),
        lambda: preprocessing.image_by_image(tf_keras.layers.RandomCrop)(2, 2),
    ],
)
def test_crops_are_windows_at_every_place(make):
    crops = trained(make(), RAMPS).reshape(-1, 4)
    assert set(crops[:, 0]) == {0, 1, 2, 4, 5, 6}
    assert (crops - crops[:, :1] == [0, 1, 4, 5]).all()


def test_a_crop_takes_images_of_unknown_size():
    inputs = keras.Input((None, None, 1))
    model = keras.Model(inputs, compat.RandomCrop(2, 2)(inputs, training=True))
    crops = model.predict_on_batch(RAMPS).reshape(-1, 4)
    assert (crops - crops[0, 0] == [0, 1, 4, 5]).all()
