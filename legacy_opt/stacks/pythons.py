"""Finds an installed Python of an old version. None is ever downloaded."""

import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

_IDENTIFY = "import ensurepip, platform, sys; print(platform.python_implementation(), '%d.%d' % sys.version_info[:2])"


def find_python(versions: Sequence[str]) -> Path | None:
    """A CPython that can make a virtual environment, of the first among `versions` that has one."""
    for version in versions:
        for candidate in _candidates(version):
            if _output_of(candidate, "-I", "-c", _IDENTIFY).split() == ["CPython", version]:
                return candidate
    return None


def python_in(environment: Path) -> Path:
    return environment / "Scripts" / "python.exe" if os.name == "nt" else environment / "bin" / "python"


def _candidates(version: str) -> Iterator[Path]:
    if version == f"{sys.version_info.major}.{sys.version_info.minor}":
        yield Path(sys.executable)
    for folder in os.get_exec_path():
        if found := shutil.which(f"python{version}", path=folder):
            yield Path(found)
    if found := _output_of("py", f"-{version}", "-I", "-c", "import sys; print(sys.executable)"):  # On Windows.
        yield Path(found)
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    yield from sorted(pyenv.glob(f"versions/{version}.*/bin/python"), reverse=True)
    if found := _output_of("uv", "python", "find", "--no-python-downloads", "--system", version):
        yield Path(found)
    for tool in ("conda", "mamba", "micromamba"):
        for environment in _environments_of(tool):
            if any(environment.glob(f"conda-meta/python-{version}.*.json")):
                yield environment / "python.exe" if os.name == "nt" else python_in(environment)


def _environments_of(tool: str) -> list[Path]:
    """Plug-ins of conda print warnings around its JSON."""
    listing = re.search(r'"envs":\s*(\[.*?\])\s*[,}]', _output_of(tool, "env", "list", "--json"), re.DOTALL)
    return [Path(folder) for folder in json.loads(listing[1])] if listing else []


def _output_of(program: str | Path, *arguments: str) -> str:
    """What a program prints, or nothing if it is absent or fails, as pyenv's shim of an inactive version does."""
    if not (found := shutil.which(program)):
        return ""
    try:
        result = subprocess.run(
            [found, *arguments], stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace", check=False
        )
    except OSError:  # Such as a script whose interpreter is gone, or a program for another processor.
        return ""
    return "" if result.returncode else result.stdout.strip()
