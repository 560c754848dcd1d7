"""Folders in which permissions and the length of names get in the way."""

import json
import shutil
from pathlib import Path

import pytest

from tests.support.cases import Case, run_python

SOURCE = Case("k224-sgd").source
# Root ignores permissions through two capabilities, which a process can give up for the programs that it starts.
# Becoming another user would do too, but that user may not be able to read Python itself.
UNPRIVILEGED = """import ctypes, os, sys
PR_CAPBSET_DROP, CAP_DAC_OVERRIDE, CAP_DAC_READ_SEARCH = 24, 1, 2
for capability in (CAP_DAC_OVERRIDE, CAP_DAC_READ_SEARCH):
    assert os.geteuid() != 0 or ctypes.CDLL(None).prctl(PR_CAPBSET_DROP, capability, 0, 0, 0) == 0
os.execv(sys.executable, [sys.executable, "-m", "migration", *sys.argv[1:]])"""


def run_unprivileged(*arguments):
    return run_python("-c", UNPRIVILEGED, *arguments)


@pytest.fixture
def old(tmp_path):
    (tmp_path / "old").mkdir()
    shutil.copyfile(SOURCE, tmp_path / "old" / "good.h5")
    return tmp_path / "old"


@pytest.fixture
def restrict():
    changed = []

    def chmod(path, mode):
        changed.append(path)
        path.chmod(mode)

    yield chmod
    for path in changed:
        path.chmod(0o700)


def test_what_cannot_be_read_is_reported_and_the_rest_goes_on(old, restrict):
    for name, mode in (("closed", 0), ("listed", 0o400)):
        (old / name).mkdir()
        shutil.copyfile(SOURCE, old / name / "model.h5")
        restrict(old / name, mode)
    restrict(shutil.copyfile(SOURCE, old / "ckpt.01-0.53"), 0)
    result = run_unprivileged("inspect", old, "--json")
    assert (result.returncode, result.stderr) == (2, "")
    assert {report["source"]: report["blockers"] for report in json.loads(result.stdout)["reports"]} == {
        f"{old}/good.h5": [],
        **{
            f"{old}/{name}": [f"{old}/{name} cannot be read: Permission denied."]
            for name in ("closed", "listed/model.h5", "ckpt.01-0.53")
        },
    }


def test_an_unreadable_folder_is_refused(old, restrict):
    restrict(old, 0)
    result = run_unprivileged("convert", old)
    assert result.returncode == 2
    assert "cannot be read: Permission denied. Check its permissions." in result.stdout


def test_weights_do_not_take_another_architecture_when_their_own_is_unreadable(tmp_path, restrict):
    folder = Case("k231-json-functional").folder
    for name in ("a", "b"):
        shutil.copyfile(folder / "model.json", tmp_path / f"{name}.json")
        shutil.copyfile(folder / "weights.h5", tmp_path / f"{name}.h5")
    restrict(tmp_path / "a.json", 0)
    reports = json.loads(run_unprivileged("inspect", tmp_path, "--json").stdout)["reports"]
    assert [(Path(report["source"]).name, report["status"] == "refused") for report in reports] == [
        ("a.h5", True),
        ("a.json", True),
        ("b.json", False),
    ]


@pytest.mark.parametrize("mode", [0, 0o500], ids=["unreadable", "read-only"])
@pytest.mark.parametrize(("source", "refused"), [(".", "new"), ("good.h5", "new/good.keras")], ids=["folder", "file"])
def test_an_output_folder_without_permission_gets_one_message(old, tmp_path, restrict, mode, source, refused):
    (tmp_path / "new").mkdir()
    restrict(tmp_path / "new", mode)
    result = run_unprivileged("convert", old / source, "-o", tmp_path / "new")
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr == (
        f"refused: {tmp_path / refused} cannot be written: Permission denied. "
        "Check the folder's permissions, or choose another output with -o.\n"
    )


def test_an_unreadable_script_is_refused(tmp_path, restrict):
    (tmp_path / "train.py").touch()
    restrict(tmp_path / "train.py", 0)
    result = run_unprivileged("run", tmp_path / "train.py")
    assert result.returncode == 2
    assert "cannot be read: Permission denied." in result.stderr


@pytest.mark.parametrize("in_a_folder", [False, True])
def test_a_name_that_leaves_no_room_for_its_output_is_refused(old, in_a_folder):
    source = (old / "good.h5").rename(old / f"{'x' * 250}.h5")
    result = run_unprivileged("convert", *([old, "-o", old.with_name("new")] if in_a_folder else [source]), "--json")
    assert result.returncode == 2
    assert "cannot be written: File name too long. Choose a shorter name with -o." in result.stdout
