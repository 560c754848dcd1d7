"""Recognises a file by its content, and has it read."""

import re
from contextlib import ExitStack
from pathlib import Path

from legacy_opt.errors import MigrationError
from legacy_opt.files.containers import checkpoint_files, h5, keras3, keras_zip, packed, saved_model, text, tfjs
from legacy_opt.files.containers.contents import Container, Contents, as_damaged_file
from legacy_opt.files.origin import parse_version
from legacy_opt.paths import PathLike

CONTAINERS = (h5.H5, keras_zip.KERAS_ZIP, saved_model.SAVED_MODEL, checkpoint_files.CHECKPOINT, tfjs.TFJS)
"""The kinds of file with a signature. Any other is tried as text."""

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
_GRAPH = re.compile(rb"\n[\x80-\xff]{0,5}[\x01-\x7f]\n[\x01-\x7f][\w./-]+\x12[\x01-\x7f][A-Z]|\s*node\s*{\s*name:")
"""The first node of a GraphDef, with its name and its operation, in binary or as text."""


def read_contents(path: PathLike, stack: ExitStack) -> Contents:
    """What a file or folder holds. It can be read until `stack` is closed."""
    path = Path(path)
    with as_damaged_file(path):
        is_packed = path.is_file() and packed.is_packed(path, _head(path))
    return _read_packed(path, stack) if is_packed else _read(path, stack)


def _read(path: Path, stack: ExitStack) -> Contents:
    with as_damaged_file(path):
        container, proper = detect(path)
        found = container.read(proper, stack)
    if parse_version(found.keras_version or "") >= (3,):
        raise keras3.refusal(path, found.model, is_compiled_h5=found.training is not None)
    found.containers = [container]
    if proper.parent == path:
        found.notes.append(f"The latest in {path} is {proper.name}.")
    return found


def _read_packed(path: Path, stack: ExitStack) -> Contents:
    with as_damaged_file(path):
        copy, inner = packed.unpack(path, stack)
    try:
        found = _read(copy, stack)
    except MigrationError as error:  # The user knows nothing of the copy.
        cause, remedy = (part.replace(str(copy), f"{path}/{inner}") for part in (error.cause, error.remedy))
        raise MigrationError(cause, f"Unpack the archive. {remedy}") from error
    found.archive, found.files = path, [path]
    if inner.name:
        found.notes.append(f"The model in the archive is {inner}.")
    return found


def detect(path: Path) -> tuple[Container, Path]:
    """The kind of container at `path`, and its proper path."""
    with as_damaged_file(path):
        if not path.exists():
            if checkpoint_files.is_prefix(path):
                return checkpoint_files.CHECKPOINT, path
            raise MigrationError(f"{path} does not exist.", "Check the path.")
        head = b"" if path.is_dir() else _head(path)
        for container in CONTAINERS:
            if proper := container.locate(path, head):
                return container, proper
        if path.is_dir() and (latest := h5.latest_in(path)):
            return h5.H5, latest
    if path.is_dir():
        raise MigrationError(f"{path} is a folder without a saved_model.pb or a checkpoint.", "Name one file in it.")
    _refuse_other_formats(path, head)
    return text.ARCHITECTURE, path


def _head(path: Path) -> bytes:
    if not path.is_file():
        raise MigrationError(f"{path} is not a regular file.", "Save the model to a file first.")
    with path.open("rb") as file:
        head = file.read(512)
    if not head:
        raise MigrationError(f"{path} is empty.", "The save or the download did not finish. Get a fresh copy.")
    return head


def _refuse_other_formats(path: Path, head: bytes) -> None:
    for marks, what, remedy in _FOREIGN:
        if head.lower().removeprefix(b"\xef\xbb\xbf").lstrip().startswith(marks):
            raise MigrationError(f"{path} is {what}.", remedy)
    if _GRAPH.match(head):
        raise MigrationError(
            f"{path} is a frozen TensorFlow graph, which has operations and no Keras layers.",
            "Convert the H5 file or the checkpoint that it was frozen from. "
            "For inference only, and if you trust it, `tf.compat.v1.import_graph_def` still runs it.",
        )
    if head[4:8] == b"TFL3":
        raise MigrationError(
            f"{path} is a TensorFlow Lite file, which holds no Keras model.", "Convert the model it was made from."
        )
