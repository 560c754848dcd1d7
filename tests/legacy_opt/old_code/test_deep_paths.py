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


def test_the_layout_of_keras_2_9_leads_to_the_classes_of_the_release():
    keras = keras_of("tf-2.10")
    assert keras.layers.normalization.batch_normalization.BatchNormalization is keras.layers.BatchNormalization
    assert issubclass(keras.layers.convolutional.base_conv.Conv, keras.layers.Layer)
    assert not hasattr(keras.layers.convolutional, "no_such_module")


def test_helpers_for_lists_and_shapes():
    helpers = keras_of("keras-2.2").utils.generic_utils
    assert (helpers.to_list((1, 2)), helpers.to_list((1, 2), allow_tuple=True)) == ([(1, 2)], [1, 2])
    assert (helpers.unpack_singleton([1]), helpers.unpack_singleton([1, 2])) == (1, [1, 2])
    assert helpers.transpose_shape((8, 4, 5, 3), "channels_first", (1, 2)) == (8, 3, 4, 5)


def test_the_input_shape_of_an_application():
    obtain = keras_of("keras-2.1").applications.imagenet_utils._obtain_input_shape
    assert obtain(None, 224, 32, "channels_last", True) == (224, 224, 3)


def test_a_dense_product_at_each_step():
    dense = keras_of("keras-2.0").layers.recurrent._time_distributed_dense
    np.testing.assert_array_equal(dense(tf.ones((1, 2, 3)), tf.ones((3, 1)), tf.ones(1)), [[[4], [4]]])
    dropped = dense(tf.ones((50, 2, 1)), tf.ones((1, 1)), dropout=0.5, training=True).numpy()
    assert {tuple(sample.ravel()) for sample in dropped} == {(0, 0), (2, 2)}
