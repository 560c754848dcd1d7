"""Writes the result so that no file is ever lost or left half written."""

import errno
import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from legacy_opt.errors import MigrationError, first_line

_EXTENSIONS = frozenset(
    ".h5 .hdf5 .hd5 .hdf .he5 .h5py .keras .kerasmodel .krs .model .mdl .mod .net .nn .json .yaml .yml .txt .zip "
    ".pb .tf .ckpt .chkpt .checkpoint .weights .wts .bin .dat .sav .pkl .tar .tgz .gz .bz2 .xz".split()
)
_STAGING_PREFIX = ".keras-migrate-"
_OR_ELSEWHERE = "or choose another output with -o."
_REMEDIES = {
    errno.ENOSPC: f"Free some space, {_OR_ELSEWHERE}",
    errno.EDQUOT: f"Free some space, {_OR_ELSEWHERE}",
    errno.EACCES: f"Check the folder's permissions, {_OR_ELSEWHERE}",
    errno.EPERM: f"Check the folder's permissions, {_OR_ELSEWHERE}",
    errno.ENAMETOOLONG: "Choose a shorter name with -o.",
}


def stem(path: Path) -> str:
    """The name without its file extension.

    Any other ending tells models apart, as in `ckpt.01-0.53` or `model.v1.2`, and stays.
    A folder or the prefix of a checkpoint has no extension.
    """
    has_extension = path.suffix.lower() in _EXTENSIONS and os.path.isfile(path)
    return path.stem.removesuffix(".tar") if has_extension else path.name


def default_output(source: Path) -> Path:
    source = Path(os.path.abspath(source)) if source.name in ("", "..") else source
    name = f"{stem(source)}.keras"
    return source.with_name(f"{stem(source)}.keras3.keras" if name.lower() == source.name.lower() else name)


def check_output(output: Path, sources: Sequence[Path], *, force: bool) -> None:
    with writing(output):
        exists = _is_taken(output)
    if os.path.exists(output) and any(output.samefile(source) for source in sources):
        raise MigrationError(
            f"{output} is the source itself, which is never overwritten.", "Choose another output with -o."
        )
    if os.path.isdir(output):
        raise MigrationError(f"{output} is a folder.", "Name a .keras file with -o.")
    if output.suffix != ".keras":
        raise MigrationError(
            f"Keras 3 opens only files whose name ends in .keras, and {output} does not.",
            "Choose another output with -o.",
        )
    if exists and not force:
        raise _exists(output)


def check_folder(folder: Path) -> None:
    """Refuse a folder that cannot be written in, or cannot be made. Nothing is left behind."""
    with writing(folder):
        nearest = next(path for path in (folder, *folder.parents) if _is_taken(path))
        os.rmdir(tempfile.mkdtemp(prefix=_STAGING_PREFIX, dir=nearest))


def _is_taken(path: Path) -> bool:
    """Whether something has this name. Unlike `os.path.lexists`, this raises if it is impossible to tell."""
    try:
        path.lstat()
    except FileNotFoundError:
        return False
    return True


def _exists(output: Path) -> MigrationError:
    return MigrationError(f"{output} exists already.", "Pass --force to replace it, or choose another output with -o.")


@contextmanager
def writing(output: Path) -> Iterator[None]:
    """Turn a full disk or a read-only folder into a refusal, with the remedy that fits."""
    try:
        yield
    except (OSError, RuntimeError) as error:  # h5py raises either.
        number = _error_number(error)
        if number is None and isinstance(error, RuntimeError):
            raise  # The file system had no part in it.
        reason = os.strerror(number) if number else first_line(error)
        remedy = _REMEDIES.get(number or 0, "Choose another output with -o.")
        raise MigrationError(f"{output} cannot be written: {reason}.", remedy) from error


def _error_number(error: BaseException | None) -> int | None:
    """The errno behind an error. HDF5 gives it in words, and fails again when it closes the file."""
    while error is not None:
        if isinstance(error, OSError) and error.errno:
            return error.errno
        if match := re.search(r"errno = (\d+)", str(error)):
            return int(match[1])
        error = error.__context__
    return None


@contextmanager
def staging(output: Path) -> Iterator[Path]:
    """A private path on the output's file system. Whatever is still there afterwards is removed."""
    with writing(output):
        output.parent.mkdir(parents=True, exist_ok=True)
        _is_taken(output)  # A name that is too long shows only once its folder exists.
        folder = tempfile.mkdtemp(prefix=_STAGING_PREFIX, dir=output.parent)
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
