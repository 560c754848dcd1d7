"""Writes the result so that no file is ever lost or left half written."""

import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from legacy_opt.errors import MigrationError, first_line

_EXTENSIONS = frozenset(
    ".h5 .hdf5 .hd5 .hdf .he5 .h5py .keras .kerasmodel .krs .model .mdl .mod .net .nn .json .yaml .yml .txt .zip "
    ".pb .tf .ckpt .chkpt .checkpoint .weights .wts .bin .dat .sav .pkl".split()
)


def stem(path: Path) -> str:
    """The name without its file extension.

    Any other ending tells models apart, as in `ckpt.01-0.53` or `model.v1.2`, and stays.
    A folder or the prefix of a checkpoint has no extension.
    """
    return path.stem if path.suffix.lower() in _EXTENSIONS and os.path.isfile(path) else path.name


def default_output(source: Path) -> Path:
    source = Path(os.path.abspath(source)) if source.name in ("", "..") else source
    name = f"{stem(source)}.keras"
    return source.with_name(f"{stem(source)}.keras3.keras" if name.lower() == source.name.lower() else name)


def check_output(output: Path, sources: Sequence[Path], *, force: bool) -> None:
    if output.exists() and any(output.samefile(source) for source in sources):
        raise MigrationError(
            f"{output} is the source itself, which is never overwritten.", "Choose another output with -o."
        )
    if output.is_dir():
        raise MigrationError(f"{output} is a folder.", "Name a .keras file with -o.")
    if output.suffix != ".keras":
        raise MigrationError(
            f"Keras 3 opens only files whose name ends in .keras, and {output} does not.",
            "Choose another output with -o.",
        )
    if os.path.lexists(output) and not force:
        raise _exists(output)


def _exists(output: Path) -> MigrationError:
    return MigrationError(f"{output} exists already.", "Pass --force to replace it, or choose another output with -o.")


@contextmanager
def writing(output: Path) -> Iterator[None]:
    """Turn a full disk or a read-only folder into a refusal."""
    try:
        yield
    except (OSError, RuntimeError) as error:  # h5py raises either.
        reason = getattr(error, "strerror", None) or first_line(error)
        raise MigrationError(
            f"{output} cannot be written: {reason}.", "Free some space, or choose another output with -o."
        ) from error


@contextmanager
def staging(output: Path) -> Iterator[Path]:
    """A private path on the output's file system. Whatever is still there afterwards is removed."""
    with writing(output):
        output.parent.mkdir(parents=True, exist_ok=True)
        folder = tempfile.mkdtemp(prefix=".keras-migrate-", dir=output.parent)
    try:
        yield Path(folder, "unfinished.keras")
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def publish(staged: Path, output: Path, *, force: bool) -> None:
    """Move the file into place in one step, so that `output` is always either the old file or the whole new one."""
    with writing(output):
        with staged.open("rb+") as file:
            os.fsync(file.fileno())
        if not force:
            try:
                os.link(staged, output)  # Unlike a rename, this fails if another run got there first.
                return
            except OSError:  # Some file systems have no hard links.
                if os.path.lexists(output):
                    raise _exists(output) from None
        os.replace(staged, output)
