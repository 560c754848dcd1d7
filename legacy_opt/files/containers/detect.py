"""Recognising a file by its content."""

import os
import stat
from pathlib import Path

import h5py

from legacy_opt.errors import MigrationError

_DOWNLOAD_AGAIN = "Download the file again, from its raw link."
_KERAS_ONLY = "Only models saved by Keras can be converted."
_FOREIGN: tuple[tuple[tuple[bytes, ...], str, str], ...] = (
    ((b"version https://git-lfs",), "a Git LFS pointer, not the model itself", "Run `git lfs pull` in its repository."),
    ((b"<!doctype", b"<html", b"<?xml", b"<head"), "a saved web page, not a model", _DOWNLOAD_AGAIN),
    ((b"\x80\x02\x8a\x0al\xfc\x9cf",), "a PyTorch file", _KERAS_ONLY),
    (
        (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05", b"ccopy_reg\n", b"(dp0\n", b"(lp0\n"),
        "a pickle, which would run code if it were opened",
        "If you trust it, unpickle it in its old environment and call `model.save('model.h5')`.",
    ),
    ((b"\x1f\x8b", b"bzh", b"\xfd7zxz", b"7z\xbc\xaf", b"rar!"), "a compressed archive", "Unpack it first."),
    ((b"\x93numpy",), "a NumPy array", _KERAS_ONLY),
    (tuple(bytes([8, version, 0x12]) for version in range(3, 13)), "an ONNX file", _KERAS_ONLY),
    (tuple(bytes([8, version, 0x3A]) for version in range(3, 13)), "an ONNX file", _KERAS_ONLY),
)
_TABLE_MAGIC = bytes.fromhex("57fb808b247547db")


def sniff(path: Path) -> tuple[str, Path]:
    """The container (`h5`, `archive`, `saved_model`, `checkpoint` or `text`) and its proper path."""
    if path.is_dir():
        return _sniff_folder(path)
    if not path.exists():
        if Path(f"{path}.index").is_file():
            return "checkpoint", path
        raise MigrationError(f"{path} does not exist.", "Check the path.")
    if not stat.S_ISREG(path.stat().st_mode):
        raise MigrationError(f"{path} is not a regular file.", "Save the model to a file first.")
    head, tail = _ends(path)
    if not head:
        raise MigrationError(f"{path} is empty.", "The save or the download did not finish. Get a fresh copy.")
    if h5py.is_hdf5(path):
        return "h5", path
    if head.startswith(b"PK"):
        return "archive", path
    if path.name.lower() in ("saved_model.pb", "keras_metadata.pb", "fingerprint.pb"):
        return "saved_model", path.parent
    if tail == _TABLE_MAGIC or path.suffix == ".index" or path.suffix.startswith(".data-0"):
        return "checkpoint", path.with_suffix("")
    for marks, what, remedy in _FOREIGN:
        if head.lower().removeprefix(b"\xef\xbb\xbf").lstrip().startswith(marks):
            raise MigrationError(f"{path} is {what}.", remedy)
    if head[4:8] == b"TFL3":
        raise MigrationError(
            f"{path} is a TensorFlow Lite file, which holds no Keras model.", "Convert the model it was made from."
        )
    if head.startswith(b"model_checkpoint_path:"):
        return _sniff_folder(path.parent)
    return "text", path


def _ends(path: Path) -> tuple[bytes, bytes]:
    try:
        with path.open("rb") as file:
            head = file.read(512)
            file.seek(max(file.seek(0, os.SEEK_END) - 8, 0))
            return head, file.read()
    except OSError as error:
        raise MigrationError(f"{path} cannot be read: {error.strerror}.", "Check its permissions.") from error


def _sniff_folder(path: Path) -> tuple[str, Path]:
    if (path / "saved_model.pb").exists():
        return "saved_model", path
    indexes = sorted(path.glob("*.index"))
    if len(indexes) == 1:
        return "checkpoint", indexes[0].with_suffix("")
    found = f"holds {len(indexes)} checkpoints" if indexes else "is a folder without a saved_model.pb"
    raise MigrationError(f"{path} {found}.", "Name one file in it.")


def require_part(file: Path, folder: Path) -> Path:
    """Refuse a part of a model that is missing, or is a device or a pipe."""
    if not file.is_file():
        raise MigrationError(f"{file} is missing.", f"Copy all of {folder} from where the model was saved.")
    return file
