"""Weights that do not fit their architecture."""

import shutil

import h5py
import numpy as np
import pytest

from tests.support.cases import Case
from tests.support.refusals import assert_refused

H5, JSON, CHECKPOINT = Case("k224-adam"), Case("k231-json-functional"), Case("tf210-lars")


def test_weights_of_another_model(out):
    assert_refused(JSON.source, out, "do not fit", weights=H5.source)
    assert_refused(JSON.source, out, "do not fit", weights=CHECKPOINT.arguments["weights"])


@pytest.mark.parametrize(("value", "cause"), [(None, "missing"), (np.zeros((4, 5), "float32"), r"shape \(4, 4\)")])
def test_a_missing_or_misshapen_array(tmp_path, out, value, cause):
    path = shutil.copyfile(H5.source, tmp_path / "model.h5")
    with h5py.File(path, "r+") as file:
        del file["model_weights/second/second/kernel:0"]
        if value is not None:
            file["model_weights/second/second/kernel:0"] = value
    assert_refused(path, out, cause)
