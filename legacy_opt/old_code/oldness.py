"""Which modules are old code, and so see the old libraries."""

import re
import sys
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

from legacy_opt.old_code import source_text

_USES_KERAS = re.compile(r"^\s*(import|from)\s+(keras|tensorflow)\b", re.MULTILINE)
_NEVER_OLD = {
    "legacy_opt", "modern_opt", "migration", "keras", "tensorflow", "tf_keras", "tensorboard", "tqdm", "google", "jax",
    "torch",
}  # fmt: skip


def can_be_old(name: str) -> bool:
    return name not in sys.stdlib_module_names and name not in _NEVER_OLD


def is_old(name: str, place: Path, *, is_users: bool) -> bool:
    """The user's own modules are, and installed ones that import Keras themselves. `place` is a file or a package."""
    files = list(place.glob("*")) if place.is_dir() else [place]
    if any(file.name.endswith(tuple(EXTENSION_SUFFIXES)) for file in files):
        return False
    if is_users or "keras" in name:
        return True
    return any(_USES_KERAS.search(source_text.read(file)) for file in files if file.suffix == ".py")
