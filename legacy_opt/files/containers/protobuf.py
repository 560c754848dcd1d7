"""Protocol buffers without their schemas, whose modules would import TensorFlow."""

from collections import defaultdict
from typing import Any

from google.protobuf import empty_pb2, unknown_fields


class Message:
    """The fields of a serialized message, by number."""

    def __init__(self, data: bytes = b"") -> None:
        self._fields: dict[int, list[Any]] = defaultdict(list)
        for field in unknown_fields.UnknownFieldSet(empty_pb2.Empty.FromString(data)):
            self._fields[field.field_number].append(field.data)

    def messages(self, number: int) -> list["Message"]:
        return [Message(data) for data in self._fields[number]]

    def message(self, number: int) -> "Message":
        return Message(*self._fields[number][:1])

    def text(self, number: int) -> str:
        return b"".join(self._fields[number][:1]).decode()

    def integer(self, number: int) -> int:
        return int(next(iter(self._fields[number]), 0))

    def blobs(self, number: int) -> list[bytes]:
        return list(self._fields[number])

    def integers(self, number: int) -> list[int]:
        """A packed list."""
        data, position, found = b"".join(self._fields[number]), 0, []
        while position < len(data):
            value, position = varint(data, position)
            found.append(value)
        return found

    def has(self, number: int) -> bool:
        return bool(self._fields[number])


def varint(data: bytes, position: int) -> tuple[int, int]:
    """The number at `position`, and the position after it."""
    value = 0
    for shift in range(0, 70, 7):
        byte = data[position]
        position += 1
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value, position
    raise ValueError("a number is too long")
