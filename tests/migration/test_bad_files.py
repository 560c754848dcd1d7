"""Readable files with something wrong in them, through the whole conversion."""

import contextlib
import shutil

import h5py
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import migration
from tests.support.cases import Case, edited_h5
from tests.support.refusals import assert_refused

H5 = Case("k224-adam")


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"x": np.ones((2, 4))}, "numbered"),
        ({"x0": np.ones((2, 5))}, r"\(2, 5\)"),
        ({"x0": np.array([{}])}, "plain arrays"),
        ({"x0": np.ones((2, 4)), "t0": np.ones((2, 3))}, "does not run"),
    ],
)
def test_wrong_data(tmp_path, out, arrays, cause):
    np.savez(tmp_path / "data.npz", **arrays)
    assert_refused(H5.source, out, cause, data=tmp_path / "data.npz")


def test_a_refusal_lists_every_blocker(tmp_path, out):
    def edit(config):
        config["config"]["layers"][0]["config"]["activation"] = "snake"
        config["config"]["layers"] += [
            {"class_name": name, "config": {"name": name.lower()}} for name in ("Capsule", "RandomWidth")
        ]

    assert_refused(edited_h5("k224-adam", tmp_path, edit), out, r"(?s)snake.*Capsule.*RandomWidth.*--code")


def test_nan_weights_convert_with_a_warning(tmp_path, out):
    path = shutil.copyfile(H5.source, tmp_path / "model.h5")
    with h5py.File(path, "r+") as file:
        file["model_weights/head/head/bias:0"][0] = np.nan
    report = migration.convert(path, out)
    assert out.exists()
    assert any("NaN" in note for note in report.notes)


@settings(max_examples=40)
@given(st.data(), st.sampled_from([None, -1, 0, 2.5, "x", [], {}, [[1]], 10**9, True]))
def test_a_mutated_config_builds_or_is_refused(tmp_path_factory, data, value):
    def edit(config):
        layer = data.draw(st.sampled_from(config["config"]["layers"]))["config"]
        layer[data.draw(st.sampled_from(sorted(layer)))] = value

    path = edited_h5("tf113-cnn-batchnorm", tmp_path_factory.getbasetemp(), edit)
    with contextlib.suppress(migration.MigrationError):
        assert migration.load_model(path).built
