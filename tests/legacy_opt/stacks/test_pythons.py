import json

import pytest

from legacy_opt.stacks.pythons import find_python


@pytest.fixture(autouse=True)
def bare_machine(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{tmp_path / 'first'}:{tmp_path / 'bin'}")
    monkeypatch.setenv("PYENV_ROOT", str(tmp_path / "pyenv"))


def program(path, prints="CPython 3.6", status=0, shell="/bin/sh"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!{shell}\necho '{prints}'\nexit {status}\n")
    path.chmod(0o755)
    return path


def test_the_first_version_that_exists_is_taken(tmp_path):
    program(tmp_path / "bin/python3.6")
    wanted = program(tmp_path / "bin/python3.7", "CPython 3.7")
    assert find_python(["3.8", "3.7", "3.6"]) == wanted
    assert find_python(["3.8"]) is None


@pytest.mark.parametrize("flaw", [{"status": 127}, {"prints": "PyPy 3.6"}, {"prints": "CPython 3.9"}, {"shell": "/no"}])
def test_a_python_that_does_not_fit_is_passed_over(tmp_path, flaw):
    program(tmp_path / "first/python3.6", **flaw)
    wanted = program(tmp_path / "bin/python3.6")
    assert find_python(["3.6"]) == wanted


def test_pyenv(tmp_path):
    wanted = program(tmp_path / "pyenv/versions/3.6.15/bin/python")
    assert find_python(["3.6"]) == wanted


@pytest.mark.parametrize("tool", ["uv", "py"])
def test_a_tool_that_prints_the_path(tmp_path, tool):
    wanted = program(tmp_path / "elsewhere/python")
    program(tmp_path / "bin" / tool, wanted)
    assert find_python(["3.6"]) == wanted


@pytest.mark.parametrize("tool", ["conda", "micromamba"])
def test_conda(tmp_path, tool):
    wanted = program(tmp_path / "envs/old/bin/python")
    program(tmp_path / "envs/old/conda-meta/python-3.6.13-h0.json")
    listing = json.dumps({"envs": [str(tmp_path / "envs/new"), str(tmp_path / "envs/old")]})
    program(tmp_path / "bin" / tool, f"A plug-in warns.\n{listing}")
    assert find_python(["3.6"]) == wanted
