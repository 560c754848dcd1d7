"""Calls that meant another thing in their release. `observations/signatures.py` asks the real stacks about each."""

import dataclasses

import numpy as np
import pytest
import tf_keras

import legacy_opt
from legacy_opt import running_release
from legacy_opt.loading.host_settings import undoing_changes
from legacy_opt.old_code import era
from legacy_opt.old_code.imitation.package import build_keras

ATTENTION = "L.MultiHeadAttention(1, 1, activity_regularizer='l2')"
ANY_PENALTY = tf_keras.regularizers.serialize(tf_keras.regularizers.L2())


def config_of(call, release):
    found = era.named(release)
    keras = build_keras("keras", found, found.keras if release.startswith("keras") else found.tf_keras, {})
    names = {"keras": keras, "L": keras.layers, "P": keras.layers.experimental.preprocessing, "O": keras.optimizers}
    with undoing_changes(), legacy_opt.graph_mode() if found.is_tf1 else undoing_changes():
        tf_keras.backend.set_image_data_format("channels_first")
        return eval(call, names).get_config()


@pytest.mark.parametrize(
    ("call", "key", "then", "later"),
    [
        ("L.Flatten()", "data_format", ("keras-2.1", "channels_last"), ("keras-2.2", "channels_first")),
        ("P.StringLookup()", "mask_token", ("tf-2.5", ""), ("tf-2.6", None)),
        ("P.IntegerLookup(9)", "mask_token", ("tf-2.3", 0), ("tf-2.6", None)),
        ("P.IntegerLookup(9, 1, -2)", "mask_token", ("tf-2.4", -2), ("tf-2.6", -2)),
        ("P.IntegerLookup(mask_value=None)", "mask_token", ("tf-2.4", None), ("tf-2.6", None)),
        ("P.TextVectorization(9, output_mode='count')", "pad_to_max_tokens", ("tf-2.4", True), ("tf-2.5", False)),
        ("P.TextVectorization(output_mode='count')", "pad_to_max_tokens", ("tf-2.4", False), ("tf-2.5", False)),
        ("P.RandomRotation(0.1)", "fill_mode", ("tf-2.2", "constant"), ("tf-2.3", "reflect")),
        ("P.Hashing(5, 7)", "salt", ("tf-2.4", [7, 7]), ("tf-2.5", None)),
        ("keras.losses.BinaryFocalCrossentropy(1.0)", "gamma", ("tf-2.9", 1.0), ("tf-2.10", 2.0)),
        (ATTENTION, "activity_regularizer", ("tf-2.7", None), ("tf-2.8", ANY_PENALTY)),
        ("O.Adam()", "epsilon", ("keras-2.1.2", 1e-8), ("keras-2.1.3", 1e-7)),
        ("O.get('rmsprop')", "epsilon", ("keras-2.0", 1e-8), ("keras-2.2", 1e-7)),
        ("O.Adagrad(0.1, 1e-3)", "epsilon", ("keras-2.0", 1e-3), ("keras-2.2", 1e-3)),
        ("O.SGD(0.1, 0.9, True)", "nesterov", ("keras-2.2", False), ("keras-2.3", True)),
        ("L.LSTM(2, 'tanh', 'relu')", "recurrent_activation", ("keras-2.2", "relu"), ("tf-2.4", "relu")),
    ],
)
def test_a_call_means_what_it_meant(call, key, then, later):
    for release, value in (then, later):
        assert config_of(call, release)[key] == value


def test_the_focal_function_took_gamma_first():
    found = era.named("tf-2.8")
    focal = build_keras("keras", found, found.tf_keras, {}).losses.binary_focal_crossentropy
    np.testing.assert_allclose(focal([[1.0]], [[0.5]], 3.0), [0.5**3 * np.log(2)], 1e-5)


@pytest.mark.parametrize("call", ["O.SGD(0.1, 0.9, 0.5)", "O.SGD(0.1, 0.9, 0.5, True)"])
def test_a_call_in_the_earlier_order_keeps_its_meaning(call):
    assert config_of(call, "keras-2.3")["decay"] == 0.5


def test_the_guessed_era_of_supplied_code_leaves_an_optimizer_alone():
    guessed = dataclasses.replace(era.named("keras-2.0"), follows_files=True)
    with legacy_opt.graph_mode():
        assert build_keras("keras", guessed, guessed.keras, {}).optimizers.Adam().epsilon == 1e-7


@pytest.mark.parametrize(("release", "sizes"), [("keras-2.2", ((3, 2), (1, 1))), ("tf-2.10", ((3, 3), (2, 2)))])
def test_the_release_of_the_file_decides_what_a_third_number_means_to_conv2d(release, sizes):
    guessed = dataclasses.replace(era.named("keras-2.3"), follows_files=True)
    with running_release.running_as(era.named(release).keras):
        layer = build_keras("keras", guessed, guessed.keras, {}).layers.Conv2D(4, 3, 2)
    assert (layer.kernel_size, layer.strides) == sizes
