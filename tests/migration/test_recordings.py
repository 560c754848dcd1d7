"""Every recorded file, through the conversion and through `legacy_opt`, against what its own stack computed."""

import contextlib
import warnings

import keras
import pytest

import legacy_opt
import migration
from tests.support.cases import Case, names

ALL = [name for group in ("resume", "reported", "models") for name in names(group)]
# `make test` takes every eighth, and `make test-slow` the others.
CASES = [pytest.param(name, marks=[pytest.mark.slow] * bool(index % 8)) for index, name in enumerate(ALL)]


@pytest.mark.parametrize("name", CASES)
def test_the_conversion_is_verified_and_right(name, out):
    case = Case(name)
    report = migration.convert(case.source, out, **case.arguments)
    lacks_config = name == "tf24-json-tf-checkpoint-adam"
    assert report.status == ("partial" if case.lacks_state or lacks_config else "verified"), report
    code = case.arguments["code"]
    case.assert_reproduced_by(migration.load_model(out, code=code) if code else keras.saving.load_model(out))
    keras.backend.clear_session()


@pytest.mark.parametrize("name", CASES)
def test_legacy_opt_is_right(name):
    case = Case(name)
    with contextlib.nullcontext() if case.ran_eagerly else legacy_opt.graph_mode(), warnings.catch_warnings():
        warnings.simplefilter("ignore", legacy_opt.IncompleteWarning)
        case.assert_reproduced_by(legacy_opt.load_model(case.source, **case.arguments))


@pytest.mark.parametrize(
    "name",
    [
        "k224-upsampling-bilinear",
        "k231-activity-regularizer",
        "k224-lambda-closure",
        "k122-convolutions",
        "k231-masked-loss",
        "k224-cudnn-lstm-gru",
    ],
)
def test_a_file_that_legacy_opt_saved_again_keeps_its_old_mathematics(name, tmp_path):
    case = Case(name)
    with legacy_opt.graph_mode():
        legacy_opt.load_model(case.source).save(tmp_path / "again.h5")
    case.assert_reproduced_by(migration.load_model(tmp_path / "again.h5"))


def test_a_get_updates_optimizer_also_resumes_outside_graph_mode():
    case = Case("k224-normalized-adam")
    case.assert_reproduced_by(legacy_opt.load_model(case.source))


def test_the_user_can_supply_a_counter_that_the_file_lacks(out):
    case = Case("k224-rmsprop-decay")
    assert migration.convert(case.source, out, optimizer={"iterations": 5}).status == "verified"
    case.lacks_state = False
    case.assert_reproduced_by(keras.saving.load_model(out))
