"""Today's Python with tf_keras lies in the cache in place of each stack, so nothing is downloaded."""

import json
import shutil
import sys

import numpy as np
import pytest

import legacy_opt
import migration
from legacy_opt.errors import MigrationError
from legacy_opt.files.origin import Origin
from legacy_opt.files.reader import open_source
from legacy_opt.stacks import install, table
from migration.checking import measures
from migration.checking.old_stack import rivals
from migration.checking.old_stack.running import Remote
from migration.checking.outcome import Outcome
from migration.checking.recording import Recording
from tests.support.bytecode import disguised_as_relu
from tests.support.cases import Case, edited_h5, run_command


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv(install.CACHE_VARIABLE, str(tmp_path / "cache"))
    monkeypatch.setenv("PIP_NO_INDEX", "1")


def stand_in(name, script=f'TF_USE_LEGACY_KERAS=1 exec "{sys.executable}" "$@"'):
    python = install.python_in(install.folder_of(table.named(name)))
    python.parent.mkdir(parents=True)
    python.write_text(f"#!/bin/sh\n{script}\n")
    python.chmod(0o755)


@pytest.mark.slow
def test_a_file_is_verified_and_nothing_in_it_or_beside_it_runs(tmp_path, out, monkeypatch):
    stand_in("tf215")
    marker = tmp_path / "marker"
    layer = {"class_name": "Lambda", "config": disguised_as_relu(marker)}
    path = edited_h5("tf215-adam", tmp_path, lambda config: config["config"]["layers"].append(layer))
    (tmp_path / "tensorflow.py").write_text(f"open({str(marker)!r}, 'w')")
    monkeypatch.chdir(tmp_path)
    report = migration.convert(path, out, reference="auto")
    assert report.status == "verified", report
    assert report.to_dict()["reference_stack"] == "tf215"
    assert "Checked against the stack tf215" in str(report)
    assert "losses on the old stack" in [check.name for check in report.checks]
    assert not marker.exists()


@pytest.mark.slow
def test_workers_tell_of_a_download_on_standard_error_and_of_its_failure_in_the_json(tmp_path):
    (tmp_path / "bin").mkdir()
    (python := tmp_path / "bin/python3.7").write_text(
        '#!/bin/sh\n[ "$2" = -c ] && echo CPython 3.7 && exit\necho "connection broken by it" >&2; exit 1'
    )
    python.chmod(0o755)
    (tmp_path / "in").mkdir()
    for name in ("k224-adam", "k231-nadam"):
        shutil.copy(Case(name).source, tmp_path / f"in/{name}.h5")
    arguments = ("in", "-o", "out", "--jobs", "2", "--reference", "auto", "--json")
    result = run_command("convert", *arguments, cwd=tmp_path, PATH=f"{python.parent}:/usr/bin:/bin")
    reports = json.loads(result.stdout)["reports"]
    assert ["cannot be reached" in report["problems"][0] for report in reports] == [True, True]
    assert not list(tmp_path.glob("out/*"))
    assert "Setting up TensorFlow 1.15.5" in result.stderr


def test_without_a_python_nothing_is_written(tmp_path, out, monkeypatch):
    monkeypatch.setattr(install, "find_python", lambda versions: None)
    with pytest.raises(MigrationError, match=r"TensorFlow 2\.3\.4 needs Python"):
        migration.convert(Case("tf23-clip-order").source, out, reference="auto", saved_by="tensorflow==2.3")
    assert [path.name for path in tmp_path.iterdir()] == ["cache"]


def test_a_stack_that_dies_is_named(out):
    stand_in("tf215", "kill -ILL $$")
    with pytest.raises(MigrationError, match=r"2\.15\.1 could not run the original: it was killed by SIGILL"):
        migration.convert(Case("tf215-adam").source, out, reference="auto", keep_optimizer=False)
    assert not out.exists()


def test_a_file_that_legacy_opt_saved_has_no_real_stack(tmp_path, out):
    legacy_opt.load_model(Case("tf210-sgd").source).save(tmp_path / "again.h5")
    with pytest.raises(MigrationError, match=r"saved by legacy_opt.* the file that it was loaded from"):
        migration.convert(tmp_path / "again.h5", out, reference="auto")


def test_a_stack_that_is_only_the_nearest_is_noted():
    def stand_in_note(origin):
        return table.stand_in_note(origin, table.stack_for(origin))

    assert "Keras 1.2.2 on TensorFlow 0.12.1 is the nearest" in stand_in_note(Origin("1.1.0", None))
    assert "on TensorFlow 2.8" in stand_in_note(Origin("2.3.1", None, runs_on=(2, 8)))
    assert stand_in_note(Origin("2.0.8", None)) is None


def remote(stack, loss):
    return Remote("", Recording([], predictions=[[np.ones(2)]]), [], [loss], [0.0], False, [], stack)


def test_a_rival_is_run_only_if_it_matters():
    with open_source(Case("tf24-adam-schedule").source) as source:
        assert source.rivals == []
    agreed, disagreed = Outcome(), Outcome()
    with open_source(Case("tf23-clip-order").source) as source:
        rivals.compare(source, remote("tf24", 1.0), lambda origin: remote(table.stack_for(origin).name, 1.0), agreed)
        rivals.compare(source, remote("tf24", 1.0), lambda origin: remote(table.stack_for(origin).name, 1.5), disagreed)
    assert (agreed.unchecked, "tf24 and tf23 agree" in agreed.notes[0]) == ([], True)
    assert "losses differ by 0.5" in disagreed.unchecked[0]
    assert '--saved-by "tensorflow==2.3"' in disagreed.unchecked[0]


@pytest.mark.parametrize(("largest", "fine", "kept"), [(0.5, 1e-28, 1e-28), (0.5, 1e-6, 0), (1e-20, 1e-22, 0)])
def test_only_digits_that_a_sigmoid_loses_come_from_tf_keras(largest, fine, kept):
    coarse = [[np.array([largest])], [np.zeros(1)]]
    assert measures.with_lost_digits(coarse, [coarse[0], [np.array([fine])]])[1][0] == kept


@pytest.mark.slow
def test_a_stack_that_loads_a_shared_layer_twice_takes_no_step(out):
    stand_in("tf22")
    case = Case("tf22-penalty-in-two-holders")
    report = migration.convert(case.source, out, reference="auto", saved_by="tensorflow==2.2")
    assert report.status == "verified", report
    assert "no step: it may load a layer that several models share as several layers" in str(report)


@pytest.mark.slow
def test_a_stack_that_fails_on_its_own_losses_still_gives_its_predictions(out):
    refusing = """if grep -q '"steps": 3' "$2/request.json"; then echo "No such loss" > "$2/error.txt"; exit 1; fi"""
    stand_in("tf215", f'{refusing}\nTF_USE_LEGACY_KERAS=1 exec "{sys.executable}" "$@"')
    report = migration.convert(Case("tf215-adam").source, out, reference="auto")
    assert (report.status, report.to_dict()["reference_stack"]) == ("verified", "tf215")
    assert "losses on the old stack" not in [check.name for check in report.checks]
    assert [note for note in report.notes if "took no step" in note and "No such loss" in note]
