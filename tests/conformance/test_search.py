"""The search itself, with today's tf_keras standing in for an old stack."""

import json
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import migration
from conformance import old_stack
from conformance.design import Beginning, Container, Design, Form, Input, Output, Step
from conformance.judging import Checking, judge
from conformance.replaying import has_overflowed
from conformance.verdict import Result
from legacy_opt.stacks import install, table

VECTOR = Input(Form.VECTOR)
STEPS = Step("a", "L.Dense(4)", (VECTOR.name,)), Step("b", "L.NoSuchLayer()", ("a",))
DESIGN = Design((VECTOR,), STEPS, (Output("b", metrics=("'mae'",)),))


@pytest.fixture
def stack(monkeypatch):
    stack = table.named("tf222")
    monkeypatch.setattr(install, "set_up", lambda stack: install.Installed(stack, Path(sys.prefix)))
    monkeypatch.setattr(install.Installed, "environment", lambda self: install.inherited_variables() | stack.variables)
    return stack


@pytest.mark.slow
def test_right_numbers_pass_and_a_changed_one_is_a_wrong_verified(stack, tmp_path):
    old = old_stack.OldStack(stack, tmp_path)
    assert old.known(["L.Dense(1)", "L.NoSuchLayer()"]) == {"L.Dense(1)"}
    recording = old.record(DESIGN)
    old.close()
    assert "NoSuchLayer" not in (recording.folder / "model.py").read_text()
    verdict = judge(recording, stack.origin, Checking.IF_WRONG)
    assert verdict.is_flawless, verdict

    numbers = dict(np.load(recording.folder / "numbers.npz"))
    for run in ("number", "nudged"):
        numbers[f"{run}/step 4/mae"] *= 1.001
    np.savez(recording.folder / "numbers.npz", **numbers)
    verdict = judge(replace(recording), stack.origin, Checking.IF_WRONG)
    assert (verdict.status, verdict.convert, verdict.legacy) == ("verified", Result.WRONG, Result.WRONG)
    assert json.loads((recording.folder / "answer.json").read_text()) == old.record(DESIGN).answer


@pytest.mark.slow
def test_a_resumed_model_is_loaded_and_trained_on(stack, tmp_path):
    old = old_stack.OldStack(stack, tmp_path)
    begun = old.record(DESIGN)
    resumed = old.record(replace(DESIGN, container=Container.ARCHIVE, begun=Beginning(stack.name, Container.H5)), begun)
    old.close()
    assert migration.load_model(resumed.folder / "model.keras").optimizer.iterations == 4
    verdict = judge(resumed, stack.origin, Checking.IF_WRONG)
    assert verdict.is_flawless, verdict


@pytest.mark.parametrize(
    ("got", "is_alike"), [([np.inf, -np.inf], True), ([np.inf, 1.0], False), ([np.inf], False), ([1.0, 1.0], False)]
)
def test_only_an_output_without_any_finite_value_has_overflowed(got, is_alike):
    assert has_overflowed(np.array(got), np.array([np.nan, np.nan])) is is_alike
