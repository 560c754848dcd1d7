"""A model inside a zip or tar file. Members are copied out under names of ours, and never under their own paths."""

import re
import shutil
import tarfile
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

from legacy_opt.errors import MigrationError
from legacy_opt.files import limits

_PART_OF_SAVED_MODEL = re.compile(
    r"saved_model\.pb|keras_metadata\.pb|assets/saved_model\.json|(variables/)?variables\.(index|data-\d+-of-\d+)"
)
_ONE_FILE = (".h5", ".hdf5", ".keras")
_COMPRESSED = (b"\x1f\x8b", b"BZh", b"\xfd7zXZ")
_TAR_MAGIC = slice(257, 262)


class _Member(NamedTuple):
    name: PurePosixPath
    size: int
    open: Callable[[], IO[bytes] | None]


def is_packed(path: Path, head: bytes) -> bool:
    """A `.keras` archive and a PyTorch file are zip files too, and have their own reader."""
    if head.startswith(b"PK") and zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            return not any(name == "config.json" or name.endswith("data.pkl") for name in archive.namelist())
    return (head.startswith(_COMPRESSED) or head[_TAR_MAGIC] == b"ustar") and tarfile.is_tarfile(path)


def _members(path: Path, stack: ExitStack) -> Iterator[_Member]:
    """The regular files. Links and devices are passed over."""
    if not tarfile.is_tarfile(path):
        archive = stack.enter_context(zipfile.ZipFile(path))
        for info in archive.infolist():
            if not info.is_dir():
                name = PurePosixPath(info.filename.replace("\\", "/"))
                yield _Member(name, info.file_size, lambda info=info: archive.open(info))  # type: ignore[misc]
        return
    tar, declared = stack.enter_context(tarfile.open(path)), 0  # noqa: SIM115
    for count, entry in enumerate(tar):
        declared += entry.size  # Listing a tar file decompresses all of it.
        limits.enforce_expansion(declared, path.stat().st_size)
        limits.enforce(count, limits.H5_OBJECTS, "members")
        if entry.isfile():
            yield _Member(PurePosixPath(entry.name), entry.size, lambda entry=entry: tar.extractfile(entry))  # type: ignore[misc]


def _only_model(path: Path, names: list[PurePosixPath]) -> PurePosixPath:
    """The folder of its SavedModel, in the latest version, or else its one file with a model."""
    found = [name.parent for name in names if name.name == "saved_model.pb"]
    if found and len({folder.parent for folder in found}) == 1 and all(folder.name.isdecimal() for folder in found):
        return max(found, key=lambda folder: int(folder.name))
    found = found or [name for name in names if name.suffix.lower() in _ONE_FILE]
    if not found:
        raise MigrationError(
            f"{path} is an archive without a SavedModel, an H5 file or a .keras file in it.",
            "If it holds a checkpoint or an architecture, unpack it first.",
        )
    if len(found) > 1:
        listing = ", ".join(map(str, found[:5]))
        raise MigrationError(f"{path} holds {len(found)} models: {listing}.", "Unpack it, and convert the folder.")
    return found[0]


def unpack(path: Path, stack: ExitStack) -> tuple[Path, PurePosixPath]:
    """A temporary copy of the model, which lasts until `stack` is closed, and its name in the archive."""
    with ExitStack() as reading:
        # macOS adds a file of attributes for each one.
        members = {member.name: member for member in _members(path, reading) if not member.name.name.startswith("._")}
        inner = _only_model(path, list(members))
        copy = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "model"
        parts = {copy: members[inner]} if inner in members else {}
        for name, member in members.items():
            if name.is_relative_to(inner) and _PART_OF_SAVED_MODEL.fullmatch(part := str(name.relative_to(inner))):
                parts[copy / part] = member
        limits.enforce_expansion(sum(member.size for member in parts.values()), path.stat().st_size)
        for target, member in parts.items():
            target.parent.mkdir(parents=True, exist_ok=True)
            stream = member.open()
            assert stream is not None
            with stream, target.open("wb") as file:
                shutil.copyfileobj(stream, file)
    return copy, inner
