"""Imports a real standalone Keras from the cache, as this process's `keras`."""

import importlib
import json
import os
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType

from legacy_opt.files.origin import Origin
from legacy_opt.old_code.real_keras import files, lambdas, repairs, steps
from legacy_opt.stacks import pure
from legacy_opt.stacks.install import set_up


class _Finder:
    """Serves a few packages from `folder`, and nothing else that lies there."""

    def __init__(self, folder: Path, packages: Sequence[str]) -> None:
        self._folder, self._packages = folder, packages

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return PathFinder.find_spec(name, [str(self._folder)]) if name in self._packages else None


def start(wanted: Origin, packages: Sequence[str], own_modules: Callable[[], list[ModuleType]]) -> None:
    """Raises `UnavailableError` if the release is neither in the cache nor in reach."""
    stack = pure.stack_for(wanted)
    installed, origin = set_up(stack), stack.origin
    if origin != wanted:
        warnings.warn(f"{wanted} cannot run here. {origin} is the nearest that can.", stacklevel=1)
    if (backend := os.environ.get("KERAS_BACKEND")) in ("theano", "cntk"):
        warnings.warn(f"Keras runs on TensorFlow, not on {backend}, whose convolutions differed.", stacklevel=1)
    sys.meta_path.insert(0, _Finder(installed.site_packages, packages))
    with _settings_for_tensorflow(), warnings.catch_warnings():
        # Python warns of the old spelling of some literals. That is not the user's to mend.
        warnings.simplefilter("ignore", SyntaxWarning)
        warnings.simplefilter("ignore", DeprecationWarning)
        keras = importlib.import_module("keras")
    repairs.repair(keras)
    steps.make_repeatable(keras)
    lambdas.guard(keras, origin, own_modules)
    files.open_every_container(keras, origin)


@contextmanager
def _settings_for_tensorflow() -> Iterator[None]:
    """Keras reads a copy of the user's `keras.json`. Keras 3 shares that file, and may have named JAX in it."""
    path = Path(os.environ.get("KERAS_HOME") or Path.home() / ".keras", "keras.json")
    settings = json.loads(path.read_bytes()) if path.is_file() else {}
    before = dict(os.environ)
    with tempfile.TemporaryDirectory() as home:
        (folder := Path(home, ".keras")).mkdir()
        (folder / "keras.json").write_text(json.dumps(settings | {"backend": "tensorflow"}))
        changed = {"HOME": home, "USERPROFILE": home, "KERAS_HOME": str(folder), "KERAS_BACKEND": "tensorflow"}
        os.environ.update(changed)
        try:
            yield
        finally:
            for name in changed:
                del os.environ[name]
            os.environ.update({name: before[name] for name in changed if name in before})
