"""Opening HDF5 files so that nothing outside them is read."""

import math
from contextlib import ExitStack
from pathlib import Path
from typing import IO

import h5py
import numpy as np

from legacy_opt.errors import MigrationError, first_line
from legacy_opt.files import limits
from legacy_opt.files.containers.contents import MalformedError
from legacy_opt.files.weights.array import Array

# Any other filter would make HDF5 search the disk for a plug-in.
_BUILT_IN_FILTERS = {h5py.h5z.FILTER_DEFLATE, h5py.h5z.FILTER_SHUFFLE, h5py.h5z.FILTER_FLETCHER32, h5py.h5z.FILTER_LZF}


def open_hdf5(source: Path | IO[bytes], size: int, stack: ExitStack) -> h5py.File:
    """Open read-only, after checking every link and dataset."""
    # Through a Python file, HDF5 takes no lock, which a read-only share or another reader could refuse.
    stream = stack.enter_context(source.open("rb")) if isinstance(source, Path) else source
    try:
        file = stack.enter_context(h5py.File(stream, "r"))
    except OSError as error:
        fault = "cut off" if "truncated" in str(error) else f"damaged ({first_line(error)})"
        raise MigrationError(
            f"The HDF5 file is {fault}.", "The save or the download did not finish. Get a fresh copy."
        ) from error
    links: list[tuple[bytes, int]] = []
    file.id.links.visit(lambda name, info: links.append((name, info.type)), info=True)
    limits.enforce(len(links), limits.H5_OBJECTS, "HDF5 objects")
    declared = 0
    for name, kind in links:
        if kind != h5py.h5l.TYPE_HARD:
            raise _reaches_out(name, "a link")
        declared += _checked_bytes(name, h5py.h5o.open(file.id, name))
    limits.enforce_expansion(declared, size)
    return file


def _reaches_out(name: bytes, what: str) -> MigrationError:
    return MigrationError(
        f"{name.decode(errors='replace')!r} in the HDF5 file is {what}, which can lead to other files. "
        "Keras never writes one.",
        "If you trust the file, make it self-contained with `h5repack --merge`.",
    )


def _checked_bytes(name: bytes, item: object) -> int:
    if not isinstance(item, h5py.h5d.DatasetID):
        return 0
    plan = item.get_create_plist()
    if plan.get_external_count():
        raise _reaches_out(name, "external storage")
    if plan.get_layout() == h5py.h5d.VIRTUAL:
        raise _reaches_out(name, "a virtual dataset")
    filters = {plan.get_filter(index)[0] for index in range(plan.get_nfilters())}
    if filters - _BUILT_IN_FILTERS:
        raise _reaches_out(name, "compressed by a plug-in")
    declared = math.prod(item.shape or ()) * item.dtype.itemsize
    held = item.get_storage_size() * (limits.COMPRESSION_RATIO if filters else 1)
    limits.enforce(declared, held, f"bytes for the array {name.decode(errors='replace')!r}")
    return declared


def as_text(value: object) -> str:
    if isinstance(value, np.ndarray) and value.size != 1:
        raise MalformedError("an attribute holds an array in place of text")
    if isinstance(value, np.ndarray | np.void):
        value = value.item() if value.dtype.kind != "V" else value.tobytes()
    return value.decode() if isinstance(value, bytes) else str(value)


def text_attribute(group: h5py.Group, name: str) -> str | None:
    return as_text(group.attrs[name]) if name in group.attrs else None


def name_list(group: h5py.Group, name: str) -> list[str]:
    """A list of names, which very large files split into `name0`, `name1` and so on."""
    chunks = [group.attrs[name]] if name in group.attrs else []
    while name not in group.attrs and f"{name}{len(chunks)}" in group.attrs:
        chunks.append(group.attrs[f"{name}{len(chunks)}"])
    return [as_text(item) for chunk in chunks for item in np.ravel(chunk)]


def lazy_array(group: h5py.Group, key: str, name: str | None = None) -> Array:
    try:
        dataset = h5py.h5o.open(group.id, key.encode())  # Several times quicker than `group[key]`.
    except KeyError:
        dataset = None
    if not isinstance(dataset, h5py.h5d.DatasetID) or dataset.shape is None or dataset.dtype.kind not in "fiub":
        raise MigrationError(
            f"The array {key!r} is missing from {group.name!r}, or holds no numbers.",
            "The file is damaged. Get a fresh copy.",
        )

    def read() -> np.ndarray:
        try:
            return np.asarray(h5py.Dataset(dataset, readonly=True)[()])
        except OSError as error:
            raise MigrationError(f"The array {key!r} is damaged ({first_line(error)}).", "Get a fresh copy.") from error

    return Array(key if name is None else name, tuple(dataset.shape), dataset.dtype, read)
