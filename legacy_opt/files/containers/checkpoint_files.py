"""Finds a TF checkpoint from any of its files or from its folder, and tells its two kinds apart."""

import os
import re
from contextlib import ExitStack
from pathlib import Path

from legacy_opt.errors import MigrationError
from legacy_opt.files.containers.checkpoint import Checkpoint
from legacy_opt.files.containers.contents import Container, Contents
from legacy_opt.files.containers.object_graph import GRAPH_KEY
from legacy_opt.files.containers.saver import NamedVariables
from legacy_opt.files.containers.tensor_bundle import TABLE_MAGIC, Bundle

_LATEST = re.compile(rb'model_checkpoint_path: *"(?:[^"\n]*[/\\])?([^"/\\\n]+)"')
"""Only the name counts. The folder is one on the machine that saved it."""
_STATE_BYTES = 2**13


def is_prefix(path: Path) -> bool:
    return os.path.isfile(f"{path}.index")


def _latest_in(folder: Path) -> Path | None:
    prefixes = sorted(path.with_suffix("") for path in folder.iterdir() if path.suffix == ".index")
    if len(prefixes) <= 1:
        return next(iter(prefixes), None)
    if (state := folder / "checkpoint").is_file():
        with state.open("rb") as file:
            found = _LATEST.search(file.read(_STATE_BYTES))
        if found and (latest := folder / os.fsdecode(found[1])) in prefixes:
            return latest
    raise MigrationError(
        f"{folder} holds {len(prefixes)} checkpoints, and does not say which is the latest.",
        f"Name one, such as {prefixes[-1]}.",
    )


def _locate(path: Path, head: bytes) -> Path | None:
    if path.is_dir():
        return _latest_in(path)
    if head.startswith(b"model_checkpoint_path:"):
        return _latest_in(path.parent)
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - len(TABLE_MAGIC), 0))
        is_index = file.read() == TABLE_MAGIC or path.suffix == ".index"
    return path.with_suffix("") if is_index or path.suffix.startswith(".data-0") or _is_meta(path) else None


def _is_meta(path: Path) -> bool:
    return path.suffix == ".meta" and is_prefix(path.with_suffix(""))


def _read(path: Path, stack: ExitStack) -> Contents:
    bundle = Bundle(path)
    return Contents(path, bundle.files, weights=Checkpoint(bundle) if GRAPH_KEY in bundle else NamedVariables(bundle))


CHECKPOINT = Container("TF checkpoint", _locate, _read)
