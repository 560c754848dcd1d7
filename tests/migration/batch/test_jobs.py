import shutil

import pytest

from migration import inspection
from migration.batch import discovery, jobs
from migration.options import Options
from migration.reporting.summary import Row, Summary
from tests.support.cases import Case, run_command


@pytest.mark.parametrize(("module", "name"), [(discovery, "_role"), (inspection, "inspect")])
def test_a_bug_on_one_file_does_not_stop_the_inspection_of_a_folder(tree, monkeypatch, module, name):
    real = getattr(module, name)

    def buggy(path, *args, **kwargs):
        return path.shape if path.name == "model.h5" else real(path, *args, **kwargs)

    monkeypatch.setattr(module, name, buggy)
    summary = Summary([Row(jobs.inspect_one(job, Options())) for job in discovery.discover([tree])])
    (failed,) = [report for report in summary.to_dict()["reports"] if report["status"] == "internal_error"]
    assert (len(summary.rows), summary.status.exit_code, failed["blockers"]) == (5, 4, [])
    assert "bug in keras-migrate (AttributeError" in failed["internal_error"]


def convert_with_a_bug(task):
    return task.shape


def test_bugs_in_discovery_and_in_a_worker_are_not_refusals(tmp_path, monkeypatch):
    monkeypatch.setattr(jobs, "convert_one", convert_with_a_bug)
    found = [discovery.Job(tmp_path / "a.h5", None, tmp_path / "a.keras", error) for error in (KeyError(), None)]
    rows = jobs.convert_all(found, None, Options(), verify=True, force=False, jobs=1)
    assert [row.result.status for row in rows] == ["internal_error", "internal_error"]


@pytest.mark.slow
def test_a_tree_converts_past_a_bad_file_and_a_rerun_skips_what_is_done(tree, tmp_path):
    result = run_command("convert", tree, "-o", tmp_path / "new", "--jobs", "2")
    assert (result.returncode, result.stdout.splitlines()[-1]) == (2, "5 models: 4 verified, 1 refused")
    (tmp_path / "new" / "k224-sgd" / "model.keras").unlink()
    result = run_command("convert", tree, "-o", tmp_path / "new")
    assert (result.stdout.count("from an earlier run"), len(list((tmp_path / "new").rglob("*.keras")))) == (3, 4)


def test_an_output_whose_name_just_fits_still_gets_a_receipt(tmp_path, monkeypatch):
    monkeypatch.setattr(jobs, "_forget_models", lambda: None)
    monkeypatch.setenv("KERAS_MIGRATE_DEBUG", "1")  # Otherwise this process would be set up like a worker.
    source = shutil.copyfile(Case("k224-sgd").source, tmp_path / f"{'x' * 249}.h5")
    task = jobs.Task(source, source.with_suffix(".keras"), Options(), verify=False, force=False)
    assert jobs.convert_one(task).status == "unchecked"
    assert jobs._earlier_result(task).output == task.output
