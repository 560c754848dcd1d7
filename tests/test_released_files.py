"""What users stored with a release opens whole. The samples are never rewritten."""

import json
import zipfile
from dataclasses import fields

import keras
import numpy as np
import pytest

import legacy_opt
import migration
import migration.custom_code.lifted
import migration.custom_code.steps  # The two register the classes that host old code.
from migration.reporting.comparison import Comparison
from migration.reporting.inspection import Inspection
from tests.support import samples
from tests.support.cases import DATA, Case

RELEASED = DATA / "released"


def each(pattern):
    paths = sorted(RELEASED.glob(f"*/{pattern}"))
    return pytest.mark.parametrize("path", paths, ids=[f"{path.parts[-3]}-{path.stem}" for path in paths])


def test_every_registered_class_has_a_sample():
    configs = "".join(zipfile.Path(path, "config.json").read_text() for path in RELEASED.rglob("*.keras"))
    names = {name for name in keras.saving.get_custom_objects() if name.startswith(("modern_opt", "migration"))}
    assert {name for name in names if f'"{name}"' not in configs} == {"modern_opt>_no_rate_of_its_own"}  # Never saved.


@each("modern_opt/*.keras")
def test_a_modern_optimizer_resumes(path):
    model = keras.saving.load_model(path)
    model.run_eagerly = True
    samples.train(model, 2)
    for got, wanted in zip(
        model.get_weights(), samples.modern_model(path.stem, samples.STEPS + 2).get_weights(), strict=True
    ):
        np.testing.assert_allclose(got, wanted, rtol=1e-4, atol=1e-5)


@pytest.mark.slow
@each("legacy_opt/*.h5")
def test_a_legacy_optimizer_resumes_and_converts(path, out):
    with legacy_opt.graph_mode():
        wanted = samples.train(samples.legacy_model(path.stem, samples.STEPS), 3)
        np.testing.assert_allclose(samples.train(legacy_opt.load_model(path), 3), wanted, rtol=1e-5)
    assert migration.convert(path, out).status == "verified"


@pytest.mark.slow
@each("converted/*.keras")
def test_a_converted_model_keeps_its_numbers(path):
    case = Case(path.stem)
    case.assert_reproduced_by(migration.load_model(path, code=case.arguments["code"]))


@each("without_loss/*.keras")
def test_a_model_without_its_loss_resumes_once_it_has_it(path):
    model = keras.saving.load_model(path)
    model.compile(model.optimizer, "mse")
    Case(path.stem).assert_reproduced_by(model)


@pytest.mark.slow
@each("saved_again/*.h5")
def test_a_model_that_legacy_opt_saved_keeps_its_numbers(path):
    with legacy_opt.graph_mode():
        Case(path.stem).assert_reproduced_by(legacy_opt.load_model(path))


@each("reports/*.json")
def test_a_report_keeps_its_keys(path):
    saved = json.loads(path.read_text())
    if path.stem == "convert":
        assert migration.Report.from_dict(saved).to_dict().items() >= saved.items()
    else:
        cls = {"inspect": Inspection, "compare": Comparison}[path.stem]
        assert saved.keys() <= {"report_version", "verdict", *(field.name for field in fields(cls))}
