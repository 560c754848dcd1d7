"""The two files of a TensorFlow checkpoint: a sorted table, and the raw arrays that it points to."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import google_crc32c
import numpy as np

from legacy_opt.errors import MigrationError
from legacy_opt.files import limits
from legacy_opt.files.containers.contents import MalformedError, as_damaged_file, require_part
from legacy_opt.files.containers.protobuf import DTYPES, Message, sizes_in, varint
from legacy_opt.files.weights.array import Array

TABLE_MAGIC = bytes.fromhex("57fb808b247547db")
"""The last bytes of an index."""
_FOOTER_BYTES = 48
_UNCOMPRESSED = b"\0"
_MOST_AXES = 32
_BIG_ENDIAN = 1


def _masked_crc(data: bytes) -> int:
    crc = google_crc32c.value(data)
    return int((((crc >> 15) | (crc << 17)) + 0xA282EAD8) & 0xFFFFFFFF)


def _entries(table: bytes, handle: bytes) -> Iterator[tuple[bytes, bytes]]:
    """The keys and values of the block that `handle` points to."""
    start, position = varint(handle, 0)
    end = start + varint(handle, position)[0]
    checksum = int.from_bytes(table[end + 1 : end + 5], "little")
    if table[end : end + 1] != _UNCOMPRESSED or _masked_crc(table[start : end + 1]) != checksum:
        raise MalformedError("the checksum of its index is wrong")
    restarts = int.from_bytes(table[end - 4 : end], "little")
    position, key = start, b""
    while position < end - 4 * (restarts + 1):
        shared, position = varint(table, position)
        fresh, position = varint(table, position)
        length, position = varint(table, position)
        key = key[:shared] + table[position : position + fresh]
        limits.enforce(len(key), 2**14, "bytes in the name of an array")
        position += fresh + length
        yield key, table[position - length : position]


def _table(table: bytes) -> Iterator[tuple[bytes, bytes]]:
    footer = table[-_FOOTER_BYTES:]
    index_handle = footer[varint(footer, varint(footer, 0)[1])[1] :]
    for handle in dict.fromkeys(handle for _, handle in _entries(table, index_handle)):
        yield from _entries(table, handle)


class Bundle:
    """The arrays of a checkpoint, by key."""

    def __init__(self, prefix: Path) -> None:
        index = require_part(Path(f"{prefix}.index"), prefix.parent)
        limits.enforce(index.stat().st_size, limits.CONFIG_BYTES, "bytes of checkpoint index")
        table = {key.decode(errors="replace"): value for key, value in _table(index.read_bytes())}
        header = Message("BundleHeaderProto", table.pop("", b""))
        count = header.integer("num_shards")
        self._byte_order: Literal["<", ">"] = ">" if header.integer("endianness") == _BIG_ENDIAN else "<"
        self._entries = {key: Message("BundleEntryProto", value) for key, value in table.items()}
        shards = (Path(f"{prefix}.data-{number:05}-of-{count:05}") for number in range(count))
        self._shards = [require_part(shard, prefix.parent) for shard in shards]
        self._sizes = [shard.stat().st_size for shard in self._shards]
        self.files = [index, *self._shards]
        limits.enforce_expansion(sum(entry.integer("size") for entry in self._entries.values()), sum(self._sizes))

    def __contains__(self, key: str) -> bool:
        return key in self._entries

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def array(self, key: str, name: str = "") -> Array:
        entry = self._entries.get(key)
        if entry is None or entry.integer("shard_id") >= len(self._shards):
            raise MalformedError(f"the array {key!r} is missing")
        shape, type_name = tuple(sizes_in(entry.message("shape"))), DTYPES.get(entry.integer("dtype"))
        shard, offset, length = entry.integer("shard_id"), entry.integer("offset"), entry.integer("size")
        if entry.has("slices") or type_name is None:
            raise MigrationError(
                f"The array {key!r} is partitioned, or has an unusual type.",
                "Load the checkpoint in its old environment, and save the model as H5.",
            )
        path, is_text = self._shards[shard], type_name == "string"
        if offset + length > self._sizes[shard]:
            raise MigrationError(f"{path} is cut off.", "The save or the copy did not finish. Get a fresh copy.")
        dtype = np.dtype(object) if is_text else np.dtype(type_name)
        needed = math.prod(shape) * (1 if is_text else dtype.itemsize)
        limits.enforce(needed, length, f"bytes for the array {key!r}")
        if (needed < length and not is_text) or len(shape) > _MOST_AXES or any(size >= 2**63 for size in shape):
            raise MalformedError(f"the array {key!r} does not have the size of its shape")

        def read() -> np.ndarray:
            with as_damaged_file(path), path.open("rb") as file:
                file.seek(offset)
                data = file.read(length)
                strings, summed = _strings(data, math.prod(shape), self._byte_order) if is_text else (None, data)
            if _masked_crc(summed) != entry.integer("crc32c"):
                raise MigrationError(
                    f"The checksum of the array {key!r} is wrong.", "The checkpoint is damaged. Get a fresh copy."
                )
            if strings is not None:
                return strings.reshape(shape)
            return np.frombuffer(data, dtype.newbyteorder(self._byte_order)).astype(dtype, copy=False).reshape(shape)

        return Array(name, shape, dtype, read)


def _strings(data: bytes, count: int, byte_order: str) -> tuple[np.ndarray, bytes]:
    """The strings, and the bytes that the array's checksum is of.

    The data has all lengths as varints, a checksum of those, then all strings. The array's checksum takes each
    length as four bytes.
    """
    lengths, position = [], 0
    for _ in range(count):
        length, position = varint(data, position)
        lengths.append(length)
    position += 4
    if position + sum(lengths) != len(data):
        raise MalformedError("an array of text does not have the length of its strings")
    ends = position + np.cumsum(lengths, dtype=np.int64)
    strings = np.array([data[end - length : end] for end, length in zip(ends, lengths, strict=True)], object)
    return strings, np.array(lengths, f"{byte_order}u4").tobytes() + data[position - 4 :]
