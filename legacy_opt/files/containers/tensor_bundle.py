"""The two files of a TensorFlow checkpoint: a sorted table, and the raw arrays that it points to."""

import math
from collections.abc import Iterator
from pathlib import Path

import google_crc32c
import numpy as np

from legacy_opt.errors import MigrationError
from legacy_opt.files import limits
from legacy_opt.files.containers.detect import require_part
from legacy_opt.files.containers.protobuf import Message, varint
from legacy_opt.files.source import Array

_FOOTER_BYTES = 48
_STRING = 7
_DTYPES = {
    1: "<f4",
    2: "<f8",
    3: "<i4",
    4: "u1",
    5: "<i2",
    6: "i1",
    _STRING: "O",
    9: "<i8",
    10: "?",
    19: "<f2",
    22: "<u4",
    23: "<u8",
}


def _masked_crc(data: bytes) -> int:
    crc = google_crc32c.value(data)
    return int((((crc >> 15) | (crc << 17)) + 0xA282EAD8) & 0xFFFFFFFF)


def _entries(table: bytes, handle: bytes) -> Iterator[tuple[bytes, bytes]]:
    """The keys and values of the block that `handle` points to."""
    start, position = varint(handle, 0)
    end = start + varint(handle, position)[0]
    if table[end] != 0 or _masked_crc(table[start : end + 1]) != int.from_bytes(table[end + 1 : end + 5], "little"):
        raise ValueError("the checksum of its index is wrong")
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
        self._entries = {key.decode(errors="replace"): Message(value) for key, value in _table(index.read_bytes())}
        count = self._entries.pop("").integer(1)
        shards = (Path(f"{prefix}.data-{number:05}-of-{count:05}") for number in range(count))
        self._shards = [require_part(shard, prefix.parent) for shard in shards]
        self._sizes = [shard.stat().st_size for shard in self._shards]
        self.files = [index, *self._shards]
        limits.enforce_expansion(sum(entry.integer(5) for entry in self._entries.values()), sum(self._sizes))

    def __contains__(self, key: str) -> bool:
        return key in self._entries

    def array(self, key: str, name: str = "") -> Array:
        entry = self._entries[key]
        shape = tuple(axis.integer(1) for axis in entry.message(2).messages(2))
        kind, shard, offset, length = (entry.integer(number) for number in (1, 3, 4, 5))
        if entry.has(7) or kind not in _DTYPES:
            raise MigrationError(
                f"The array {key!r} is partitioned, or has an unusual type.",
                "Load the checkpoint in its old environment, and save the model as H5.",
            )
        if offset + length > self._sizes[shard]:
            raise MigrationError(
                f"{self._shards[shard]} is cut off.", "The save or the copy did not finish. Get a fresh copy."
            )
        dtype = np.dtype(_DTYPES[kind])
        limits.enforce(
            math.prod(shape) * (1 if kind == _STRING else dtype.itemsize), length, f"bytes for the array {key!r}"
        )

        def read() -> np.ndarray:
            with self._shards[shard].open("rb") as file:
                file.seek(offset)
                data = file.read(length)
            if kind == _STRING:
                return _strings(data, math.prod(shape)).reshape(shape)
            if _masked_crc(data) != entry.integer(6):
                raise MigrationError(
                    f"The checksum of the array {key!r} is wrong.", "The checkpoint is damaged. Get a fresh copy."
                )
            return np.frombuffer(data, dtype).reshape(shape)

        return Array(name, shape, dtype, read)


def _strings(data: bytes, count: int) -> np.ndarray:
    """All lengths, a checksum of four bytes, then all strings."""
    lengths, position = [], 0
    for _ in range(count):
        length, position = varint(data, position)
        lengths.append(length)
    ends = position + 4 + np.cumsum(lengths, dtype=np.int64)
    return np.array([data[end - length : end] for end, length in zip(ends, lengths, strict=True)], object)
