"""Sets an old stack up in the user's cache folder, from the user's own package index."""

import hashlib
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

import filelock
import platformdirs

from legacy_opt.errors import MigrationError
from legacy_opt.stacks.pythons import find_python, python_in
from legacy_opt.stacks.table import Stack

CACHE_VARIABLE = "KERAS_MIGRATE_CACHE"
_PIP = "pip==21.3.1"
"""The last for Python 3.6, whose own pip does not know the wheels of 2019 and later."""
_WHEELS_ONLY = "--only-binary=numpy,scipy,h5py,ml-dtypes,optree"
"""Building one of these from source takes minutes, and then fails."""
# These would point the old Python at today's libraries, or change what they compute.
_NOT_INHERITED = ("PYTHONPATH", "PYTHONHOME", "KERAS_BACKEND", "KERAS_HOME", "TF_USE_LEGACY_KERAS", "TF2_BEHAVIOR")
_OTHER_WAYS = "Or name the `python` of an old environment with --reference PATH."


class UnavailableError(MigrationError):
    """This machine cannot set a stack up."""


@dataclass(frozen=True)
class Installed:
    """A stack that is ready: run `python` with the variables of `environment()`."""

    stack: Stack
    folder: Path

    @property
    def python(self) -> Path:
        return python_in(self.folder)

    @property
    def site_packages(self) -> Path:
        return _site_packages(self.folder)

    def environment(self) -> dict[str, str]:
        # With its own KERAS_HOME, the user's keras.json of today has no say.
        homes = {"KERAS_HOME": str(self.folder / "keras-home")}
        if self.stack.origin.standalone:  # Early releases know only the home folder, and Theano keeps files there too.
            homes |= dict.fromkeys(("HOME", "USERPROFILE"), str(self.folder))
        return {**inherited_variables(), **homes, **self.stack.variables}


def inherited_variables() -> dict[str, str]:
    """This process's environment, for an old Python."""
    return {key: value for key, value in os.environ.items() if key not in _NOT_INHERITED}


def cache_folder() -> Path:
    folder = os.environ.get(CACHE_VARIABLE) or platformdirs.user_cache_path("keras-migrate", False)
    return Path(os.path.expanduser(folder)).absolute()


def folder_of(stack: Stack) -> Path:
    """Other pins get another folder, so that no release finds a stack that it did not ask for."""
    pins = " ".join((*stack.packages, *(stack.base.packages if stack.base else ())))
    return cache_folder() / "stacks" / f"{stack.name}-{hashlib.sha256(pins.encode()).hexdigest()[:8]}"


def _to_stderr(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def set_up(stack: Stack, say: Callable[[str], None] = _to_stderr) -> Installed:
    """The stack, installed if it is not yet. `say` hears of a download before it starts.

    It is built beside its place and renamed into it, so an interruption leaves nothing that counts as ready.
    A second process waits for the first.

    Raises:
        UnavailableError: With what is missing.
    """
    base = set_up(stack.base, say) if stack.base else None
    installed = Installed(stack, folder_of(stack))
    folder = installed.folder
    if os.path.exists(installed.python):  # Unlike the method of `Path`, this does not raise for a closed folder.
        return installed
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with _alone_with(installed, say):
            if installed.python.exists():
                return installed
            python = base.python if base else _python_for(stack)
            say(f"Setting up {stack.title}, once: downloading it from your package index into {folder}")
            for leftover in folder.parent.glob(f"{folder.name}.*.unfinished"):
                shutil.rmtree(leftover)
            with tempfile.TemporaryDirectory(".unfinished", f"{folder.name}.", folder.parent) as staging:
                _build(stack, python, Path(staging, "stack"), base)
                if folder.exists():  # The Python that it was made from has been removed since.
                    shutil.rmtree(folder)
                Path(staging, "stack").rename(folder)
    except OSError as error:
        raise UnavailableError(
            f"{stack.title} cannot be set up in {folder.parent}: {error.strerror}.",
            f"Set {CACHE_VARIABLE} to a folder that you can write to, with 2 GB free.",
        ) from error
    return installed


def _alone_with(installed: Installed, say: Callable[[str], None]) -> AbstractContextManager[object]:
    lock = filelock.FileLock(installed.folder.with_name(f"{installed.folder.name}.lock"))
    try:
        return lock.acquire(blocking=False)
    except filelock.Timeout:
        say(f"Waiting for another process, which is setting up {installed.stack.title}")
        return lock.acquire()


def _python_for(stack: Stack) -> Path:
    if python := find_python(stack.pythons) if stack.pythons else Path(sys.executable):
        return python
    version = stack.pythons[0]
    raise UnavailableError(
        f"{stack.title} needs Python {' or '.join(stack.pythons)} with its `venv` module, and there is none on PATH, "
        "nor in pyenv, uv or conda.",
        f"Install one, as with `pyenv install {version}` or `conda create -n python{version} python={version}`. "
        + _OTHER_WAYS,
    )


def _build(stack: Stack, python: Path, folder: Path, base: Installed | None) -> None:
    new = python_in(folder)
    # The user's pip config may name another place, where old packages would replace theirs.
    # Old pips cut the root off the paths that they record. Without the dot, these would lead into the current folder.
    here = ("--no-user", "--target=", f"--prefix={folder}", f"--root={folder.anchor}.")
    install = ("-m", "pip", "install", "--no-deps", "--no-compile", "--no-input", "--retries=2", _WHEELS_ONLY, *here)
    _run(stack, python, "-m", "venv", *(["--without-pip"] if base else []), str(folder))
    requirements = folder / "requirements.txt"  # Only a file can hold hashes.
    requirements.write_text("\n".join(stack.packages))
    if base:
        # Its own packages come first on the path, and then those of the base, with pip.
        (_site_packages(folder) / "base.pth").write_text(f"{_site_packages(base.folder)}\n")
        _run(stack, new, *install, "--ignore-installed", "-r", str(requirements))
    else:
        if "version = 3.6." in (folder / "pyvenv.cfg").read_text():
            _run(stack, new, *install, _PIP)
        _run(stack, new, *install, "-r", str(requirements))
    # Keras would write it on its first import, and a second process could read half of it.
    for home in ("keras-home", ".keras"):
        (folder / home).mkdir()
        (folder / home / "keras.json").write_text("{}")


def _site_packages(folder: Path) -> Path:
    (found,) = folder.glob("Lib/site-packages" if os.name == "nt" else "lib/python*/site-packages")
    return found


def _run(stack: Stack, python: Path, *arguments: str) -> None:
    # A constraint that suits today's packages would forbid the old ones.
    environment = {**inherited_variables(), "PIP_CONSTRAINT": os.devnull, "PIP_DISABLE_PIP_VERSION_CHECK": "1"}
    result = subprocess.run(
        [python, "-I", *arguments],  # Without -I, `-m` imports from the current folder.
        env=environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    if result.returncode:
        raise explain(stack, result.stderr or result.stdout)


def explain(stack: Stack, output: str) -> UnavailableError:
    """What is missing, from the output of pip."""
    failed = f"{stack.title} cannot be set up:"
    if re.search(r"connection broken by|NewConnectionError|ProxyError|SSLError|Read timed out", output):
        return UnavailableError(
            f"{failed} your package index cannot be reached.",
            f"Check the network and `pip config list`, and try again. {_OTHER_WAYS}",
        )
    if "DO NOT MATCH THE HASHES" in output:
        return UnavailableError(
            f"{failed} your package index sent another file than the one that was published.",
            "Check `pip config list`, and try again.",
        )
    if "--require-hashes" in output:
        return UnavailableError(
            f"{failed} your pip config requires hashes, and the old packages are pinned by version only.",
            f"If your rules allow it, run this once with PIP_REQUIRE_HASHES=0. {_OTHER_WAYS}",
        )
    if missing := re.search(r"No matching distribution found for ([^\s;]+)", output):
        return UnavailableError(
            f"{failed} your package index has no wheel of {missing[1]} "
            f"for {platform.system()} on this processor ({platform.machine()}).",
            f"The old releases all exist on PyPI for Linux on x86-64. {_OTHER_WAYS}",
        )
    last = next((line.strip() for line in reversed(output.splitlines()) if line.strip()), "pip gave no reason")
    return UnavailableError(f"{failed} {last[:300]}", _OTHER_WAYS)
