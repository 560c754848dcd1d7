"""Which modules are old code, and so see the old libraries."""

import re
import sys
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

from legacy_opt.old_code import source_text

_USES_KERAS = re.compile(r"^\s*(import|from)\s+(keras|tensorflow)\b", re.MULTILINE)
_SHARE_OF_MODULES = 0.15
_NEVER_OLD = {
    "legacy_opt", "modern_opt", "migration", "keras", "tensorflow", "tf_keras", "tensorboard", "tqdm", "google", "jax",
    "torch",
}  # fmt: skip


def can_be_old(name: str) -> bool:
    return name not in sys.stdlib_module_names and name not in _NEVER_OLD


def uses_keras(source: str) -> bool:
    return bool(_USES_KERAS.search(source))


def is_old(name: str, place: Path, *, is_users: bool) -> bool:
    """The user's own modules are, and installed ones that import Keras themselves. `place` is a file or a package."""
    files = list(place.glob("*")) if place.is_dir() else [place]
    if any(map(_is_compiled, files)):
        return False
    return is_users or "keras" in name or any(map(_imports_keras, files)) or _is_built_on_keras(place)


def _is_built_on_keras(package: Path) -> bool:
    """Many keep all their layers in a subpackage. A general library that has a callback for Keras stays as it is."""
    files = list(package.rglob("*"))
    if any(map(_is_compiled, files)):
        return False
    modules = [file for file in files if file.suffix == ".py"]
    return bool(modules) and sum(map(_imports_keras, modules)) >= _SHARE_OF_MODULES * len(modules)


def _is_compiled(file: Path) -> bool:
    return file.name.endswith(tuple(EXTENSION_SUFFIXES))


def _imports_keras(file: Path) -> bool:
    return file.suffix == ".py" and file.is_file() and uses_keras(source_text.read(file))
