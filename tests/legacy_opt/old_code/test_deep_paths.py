import numpy as np
import pytest
import tensorflow as tf

from legacy_opt.old_code import era
from legacy_opt.old_code.imitation.deep_paths import MOVED
from legacy_opt.old_code.imitation.package import build_keras


def keras_of(release):
    found = era.named(release)
    return build_keras("keras", found, found.keras, {})


@pytest.mark.parametrize("release", ["keras-2.2", "tf-2.3"])
def test_each_moved_name_is_in_its_old_module_and_not_in_the_package(release):
    keras = keras_of(release)
    for module, names in MOVED.items():
        package = keras.utils if module == "tf_utils" else keras.layers
        assert all(callable(getattr(getattr(package, module), name)) for name in names)
    assert not hasattr(keras.layers, "Conv")


def test_masks_for_the_gates_of_a_cell():
    make, ones = keras_of("keras-2.2").layers.recurrent._generate_dropout_mask, tf.ones((100,))
    first, second = make(ones, 0.5, True, count=2)
    assert set(first.numpy()) == {0, 2}
    assert not np.array_equal(first, second)
    np.testing.assert_array_equal(make(ones, 0.5, False), ones)


def test_the_length_after_a_transposed_convolution():
    length = keras_of("keras-2.2").utils.conv_utils.deconv_length
    assert [length(4, 2, 3, padding, None) for padding in ("valid", "same")] == [9, 8]
