"""Models in the forms that projects keep them in, and with the objects of other libraries,
against what their own stack computed."""

import contextlib
import warnings

import pytest
import tf_keras

import legacy_opt
import migration
from tests.support.cases import OTHER_FORMS, Case, names

QUICK = ("checkpoint-objects", "hub-layer", "multi-gpu", "tf210-own-train-step", "weights-and-builder")
CASES = [
    pytest.param(name, marks=() if name in QUICK else pytest.mark.slow)
    for group in OTHER_FORMS
    for name in names(group)
]


@pytest.mark.parametrize("name", CASES)
def test_the_conversion_is_right(name, out):
    case = Case(name)
    arguments = case.arguments | case.told
    report = migration.convert(case.source, out, **arguments)
    assert report.status == ("partial" if name == "pruned" else "verified"), report
    case.assert_reproduced_by(migration.load_model(out, code=arguments["code"], build=arguments.get("build")))


@pytest.mark.parametrize("name", CASES)
def test_legacy_opt_is_right(name):
    case = Case(name)
    with contextlib.nullcontext() if case.ran_eagerly else legacy_opt.graph_mode(), warnings.catch_warnings():
        warnings.simplefilter("ignore", legacy_opt.IncompleteWarning)
        case.assert_reproduced_by(legacy_opt.load_model(case.source, **case.arguments | case.told))


def test_another_class_under_a_name_of_addons_is_not_used(monkeypatch):
    monkeypatch.setitem(tf_keras.utils.get_custom_objects(), "Addons>WeightNormalization", tf_keras.layers.Dense)
    model = legacy_opt.load_model(Case("tf210-tfa-frozen-spectral").source, compile=False)
    assert legacy_opt.addons.layers.WeightNormalization in map(type, model.submodules)
