"""No file is ever lost or left half written."""

import errno
import os
import shutil
import signal
from pathlib import Path

import keras
import pytest

import migration
from migration import pipeline
from migration.writing import output
from tests.support.cases import Case, run_python

SOURCE = Case("tf215-adam-keras").source


def test_the_default_output_is_beside_the_source_and_never_the_source(tmp_path):
    source = Path(shutil.copyfile(SOURCE, tmp_path / "model.keras"))
    assert migration.convert(source, verify=False).output == tmp_path / "model.keras3.keras"
    assert source.read_bytes() == SOURCE.read_bytes()


@pytest.mark.parametrize("link", [None, os.link, os.symlink])
def test_the_source_is_never_the_output(tmp_path, out, link):
    source = Path(shutil.copyfile(SOURCE, tmp_path / "model.keras"))
    if link:
        link(source, out)
    with pytest.raises(migration.MigrationError, match="source itself"):
        migration.convert(source, out if link else source, force=True)
    assert source.read_bytes() == SOURCE.read_bytes()


def test_an_existing_output_is_replaced_only_with_force(out):
    out.write_text("precious")
    with pytest.raises(migration.MigrationError, match="--force"):
        migration.convert(SOURCE, out)
    assert out.read_text() == "precious"
    migration.convert(SOURCE, out, verify=False, force=True)
    assert keras.saving.load_model(out).compiled


def test_a_run_that_finishes_second_leaves_the_first_alone(out, monkeypatch):
    monkeypatch.setattr(pipeline, "_check", lambda *args: out.write_text("the other run"))
    with pytest.raises(migration.MigrationError, match="exists already"):
        migration.convert(SOURCE, out)
    assert out.read_text() == "the other run"


@pytest.mark.parametrize(("owner", "name"), [(keras.Model, "save"), (output.os, "fsync"), (output.os, "replace")])
@pytest.mark.parametrize(
    "error", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left on device")], ids=["interrupt", "full disk"]
)
def test_a_failure_at_any_stage_leaves_the_old_file(out, monkeypatch, owner, name, error):
    def fail(*args):
        raise error

    out.write_text("precious")
    monkeypatch.setattr(owner, name, fail)
    with pytest.raises(migration.MigrationError if isinstance(error, OSError) else KeyboardInterrupt):
        migration.convert(SOURCE, out, verify=False, force=True)
    assert [path.read_text() for path in out.parent.iterdir()] == ["precious"]


@pytest.mark.slow
def test_a_kill_leaves_the_old_file(out):
    out.write_text("precious")
    program = """import os, sys, migration
os.fsync = lambda _: os.kill(os.getpid(), 9)
migration.convert(*sys.argv[1:], verify=False, force=True)"""
    assert run_python("-c", program, SOURCE, out).returncode == -signal.SIGKILL
    assert out.read_text() == "precious"


@pytest.mark.parametrize(
    ("name", "wanted"),
    [
        ("ckpt.01-0.53", "ckpt.01-0.53.keras"),
        ("model.v1.2", "model.v1.2.keras"),
        ("model.best", "model.best.keras"),
        ("weights.01-0.53.hdf5", "weights.01-0.53.keras"),
        ("Model.H5", "Model.keras"),
    ],
)
def test_only_a_file_extension_is_dropped(tmp_path, name, wanted):
    (tmp_path / name).touch()
    assert output.default_output(tmp_path / name) == tmp_path / wanted


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (OSError(errno.EROFS, "whatever"), "Read-only file system. Choose another output with -o."),
        (RuntimeError("Can't close (file write failed: errno = 28, ...)"), "No space left on device. Free some space"),
    ],
)
def test_the_remedy_fits_the_error(out, error, message):
    with pytest.raises(migration.MigrationError, match=message), output.writing(out):
        raise error


def test_a_bug_while_saving_is_not_blamed_on_the_disk(out):
    with pytest.raises(NotImplementedError), output.writing(out):
        raise NotImplementedError
