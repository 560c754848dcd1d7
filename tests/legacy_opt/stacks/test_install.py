"""The package index is a folder of wheels that the test makes. Only the slow test runs the real pip."""

import os
import shutil
import subprocess
import sys
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from legacy_opt.files.origin import Origin
from legacy_opt.stacks import install
from legacy_opt.stacks.install import UnavailableError, set_up
from legacy_opt.stacks.table import Stack

THIS_PYTHON = "{}.{}".format(*sys.version_info)
TINY = Stack("tiny", "Tiny 1.0", Origin("2.4.0", (2, 4)), (THIS_PYTHON,), ("tiny==1.0",))


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv(install.CACHE_VARIABLE, str(tmp_path / "cache"))
    return tmp_path / "cache" / "stacks"


def build_at_once(stack, python, folder, base):
    install.python_in(folder).parent.mkdir(parents=True)
    install.python_in(folder).touch()


def wheel(folder, name):
    folder.mkdir(exist_ok=True)
    with zipfile.ZipFile(folder / f"{name}-1.0-py3-none-any.whl", "w") as archive:
        archive.writestr(f"{name}.py", "")
        info = f"{name}-1.0.dist-info"
        archive.writestr(
            f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\nRequires-Dist: absent"
        )
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr(f"{info}/RECORD", "")


@pytest.mark.slow
def test_a_stack_on_a_base_is_installed_whatever_the_pip_config_says(tmp_path, monkeypatch, cache):
    for name in ("tiny", "upper"):
        wheel(tmp_path / "wheels", name)
    (tmp_path / "today.txt").write_text("tiny>=2")
    (tmp_path / "pip.conf").write_text(
        f"[install]\nuser = true\ntarget = {tmp_path / 'elsewhere'}\nconstraint = {tmp_path / 'today.txt'}"
    )
    (tmp_path / "pip.py").write_text("raise SystemExit('the current folder is on the path')")
    monkeypatch.chdir(tmp_path)
    for name, value in {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": "wheels", "PIP_CONFIG_FILE": "pip.conf"}.items():
        monkeypatch.setenv(name, value)
    upper = replace(TINY, name="upper", packages=("upper==1.0",), base=TINY)
    installed = set_up(upper)
    subprocess.run([installed.python, "-c", "import tiny, upper"], env=installed.environment(), check=True)
    assert not (tmp_path / "elsewhere").exists()
    with pytest.raises(UnavailableError, match=r"no wheel of upper==2\.0 for .* this processor"):
        set_up(replace(upper, packages=("upper==2.0",)))
    assert len([path for path in cache.iterdir() if path.is_dir()]) == 2


def test_the_notice_comes_before_the_download_and_only_once(monkeypatch):
    events = []
    monkeypatch.setattr(install, "_build", lambda *arguments: (events.append("built"), build_at_once(*arguments)))
    assert set_up(TINY, events.append) == set_up(TINY, events.append)
    assert [event.partition(",")[0] for event in events] == ["Setting up Tiny 1.0", "built"]


def test_an_interruption_leaves_nothing_that_counts_as_ready(monkeypatch, cache):
    def interrupted(stack, python, folder, base):
        build_at_once(stack, python, folder, base)
        shutil.copytree(folder.parent, cache / f"{install.folder_of(TINY).name}.killed.unfinished")
        raise KeyboardInterrupt

    monkeypatch.setattr(install, "_build", interrupted)
    with pytest.raises(KeyboardInterrupt):
        set_up(TINY)
    assert not install.folder_of(TINY).exists()
    monkeypatch.setattr(install, "_build", build_at_once)
    folder = set_up(TINY).folder
    assert [path for path in cache.iterdir() if path.is_dir()] == [folder]


def test_of_two_at_once_one_builds_and_the_other_waits(monkeypatch):
    waiting, builds = threading.Event(), []

    def build(*arguments):
        builds.append(waiting.wait(30))
        build_at_once(*arguments)

    monkeypatch.setattr(install, "_build", build)
    with ThreadPoolExecutor() as pool:
        both = [pool.submit(set_up, TINY, lambda message: "Waiting" in message and waiting.set()) for _ in range(2)]
    assert both[0].result() == both[1].result()
    assert builds == [True]


def test_a_stack_whose_python_was_removed_is_made_again(monkeypatch):
    monkeypatch.setattr(install, "_build", build_at_once)
    python = set_up(TINY).python
    python.unlink()
    python.symlink_to("removed")
    assert set_up(TINY).python.exists()


def test_other_pins_get_another_folder():
    assert install.folder_of(TINY) != install.folder_of(replace(TINY, packages=("tiny==1.1",)))


def test_a_stack_sees_none_of_todays_settings(monkeypatch, tmp_path):
    monkeypatch.setenv("KERAS_BACKEND", "jax")
    variables = install.Installed(replace(TINY, origin=Origin("2.0.8", None)), tmp_path).environment()
    assert "KERAS_BACKEND" not in variables
    assert variables["HOME"] == str(tmp_path)


def test_a_missing_python_is_named(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", os.devnull)
    monkeypatch.setenv("PYENV_ROOT", str(tmp_path))
    with pytest.raises(UnavailableError, match=r"needs Python 3\.7 or 3\.6 .*`pyenv install 3\.7`"):
        set_up(replace(TINY, pythons=("3.7", "3.6")), pytest.fail)


def test_a_cache_that_cannot_be_written_is_named(cache):
    cache.parent.touch()
    with pytest.raises(UnavailableError, match=r"Not a directory\. Set KERAS_MIGRATE_CACHE"):
        set_up(TINY)


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        (
            "WARNING: Retrying after connection broken by 'NewConnectionError()': /simple/tiny/\n"
            "ERROR: No matching distribution found for tiny==1.0",
            "cannot be reached",
        ),
        ("ERROR: No matching distribution found for tiny==1.0", "no wheel of tiny==1.0"),
        ("ERROR: Hashes are required in --require-hashes mode, but they are missing", "PIP_REQUIRE_HASHES=0"),
        ("Collecting tiny\nERROR: [Errno 28] No space left on device\n\n", "No space left"),
    ],
)
def test_a_failure_of_pip_says_what_is_missing(output, cause):
    assert cause in str(install.explain(TINY, output))
