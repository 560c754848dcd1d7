"""Weights whose names and positions disagree."""

import numpy as np
import pytest
import tf_keras

import migration
from legacy_opt.loading.dropped_layers import SpectralNormalization


def pair(*names, nested=False):
    layers = [tf_keras.layers.Dense(2, name=name) for name in names]
    model = tf_keras.Sequential([tf_keras.Input((2,)), *layers], name="pair")
    return tf_keras.Sequential([tf_keras.Input((2,)), model]) if nested else model


def converted(folder, architecture, trained, **options):
    (folder / "model.json").write_text(architecture.to_json())
    trained.save_weights(folder / "weights.h5")
    return migration.convert(folder / "model.json", weights=folder / "weights.h5", verify=False, **options)


@pytest.mark.parametrize(
    ("names", "saved", "options", "status"),
    [
        (("dense", "dense_1"), ("dense_1", "dense"), {}, "partial"),
        (("dense", "dense_1"), ("dense_1", "dense"), {"by_name": True}, "unchecked"),
        (("dense", "dense_1"), ("dense_1", "dense_2"), {}, "unchecked"),
        (("query", "key"), ("key", "query"), {}, "unchecked"),
    ],
)
def test_automatic_names_in_another_order_are_in_doubt(names, saved, options, status, tmp_path):
    assert converted(tmp_path, pair(*names), pair(*saved), **options).status == status


@pytest.mark.parametrize(("saved", "count"), [("ba", 1), ("ab", 0)])
def test_another_order_in_a_nested_model_gets_a_note(saved, count, tmp_path):
    report = converted(tmp_path, pair(*"ab", nested=True), pair(*saved, nested=True))
    assert sum("In 'pair', the file lists weights" in note for note in report.notes) == count


def test_a_frozen_spectral_normalization_in_a_nested_model(tmp_path):
    layer = SpectralNormalization(tf_keras.layers.Dense(2))
    old = tf_keras.Sequential([tf_keras.Input((2,)), tf_keras.Sequential([tf_keras.Input((2,)), layer])])
    old.layers[0].trainable = False
    old.save(tmp_path / "old.h5")
    x = np.eye(2, dtype="float32")
    np.testing.assert_allclose(migration.load_model(tmp_path / "old.h5")(x), old(x), atol=1e-6)
