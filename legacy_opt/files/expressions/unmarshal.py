"""Reads the marshalled code objects of Python 2.7 and 3.4 to 3.12 as plain records.

The standard `marshal` reads only its own version, and is not safe on foreign data.
"""

import contextlib
import struct
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from legacy_opt.files import limits
from legacy_opt.files.expressions import backslashes
from legacy_opt.files.expressions.backslashes import BACKSLASH, SLASH
from legacy_opt.files.expressions.nodes import UntranslatableError

_MAX_DEPTH = 40
_MAX_ATTEMPTS = 100
_REMEMBER = 0x80
_SINGLETONS = {"N": None, "F": False, "T": True, ".": Ellipsis}
_FREE = 0x80

# The stream does not say which Python wrote it, but only one layout reads to its end.
_OBJECTS = ("code", "consts", "names", "varnames", "freevars", "cellvars", "filename", "name")
_LAYOUTS = {
    "2.7": (("argcount", "nlocals", "stacksize", "flags"), _OBJECTS, 1),
    "3.4": (("argcount", "kwonly", "nlocals", "stacksize", "flags"), _OBJECTS, 1),
    "3.8": (("argcount", "posonly", "kwonly", "nlocals", "stacksize", "flags"), _OBJECTS, 1),
    "3.11": (
        ("argcount", "posonly", "kwonly", "stacksize", "flags"),
        ("code", "consts", "names", "varnames", "kinds", "filename", "name", "qualname"),
        2,
    ),
}


@dataclass(frozen=True)
class Code:
    """A code object. From Python 3.11, `varnames` includes the cells.

    Attributes:
        layout: The first Python with this record's fields.
        doubts: What would read otherwise, had Windows replaced a byte of it.
        was_repaired: Whether Windows did replace one, which has been put back.
    """

    layout: str
    code: bytes
    consts: tuple[Any, ...]
    names: tuple[str, ...]
    varnames: tuple[str, ...]
    cellvars: tuple[str, ...]
    freevars: tuple[str, ...]
    argcount: int
    kwonly: int
    flags: int
    name: str
    filename: str
    doubts: tuple[str, ...] = ()
    was_repaired: bool = False


class _Reader:
    def __init__(self, data: bytes, layout: str) -> None:
        self.data, self.layout, self.position = data, layout, 0
        self.remembered: list[Any] = []
        self.interned: list[bytes] = []
        self.doubts: list[str] = []
        self.was_repaired = False
        self.slashes_in_sizes: list[int] = []

    def take(self, count: int) -> bytes:
        if not 0 <= count <= len(self.data) - self.position:
            raise ValueError("the data ends early")
        self.position += count
        return self.data[self.position - count : self.position]

    def number(self, form: str = "<i") -> Any:
        return struct.unpack(form, self.take(struct.calcsize(form)))[0]

    def size(self, form: str = "<i") -> int:
        start, size = self.position, int(self.number(form))
        self.slashes_in_sizes += [place for place in range(start, self.position) if self.data[place] == SLASH]
        return size

    def constant(self, form: str) -> float:
        raw = self.take(struct.calcsize(form))
        value, *others = backslashes.readings(raw, form)
        self.doubts += [f"{value!r} may have been {other!r}" for other in others[:1]]
        self.was_repaired |= SLASH in raw and struct.pack(form, value) != raw
        return value

    def reference(self, table: Sequence[object]) -> object:
        index, *others = backslashes.readings(self.take(4), "<I")
        if any(other < len(table) for other in others):
            self.doubts.append("a name or a constant may have been another")
        return table[int(index)]

    def read(self, depth: int = 0) -> Any:
        tag = self.number("B")
        if depth > _MAX_DEPTH:
            raise ValueError("nested too deeply")
        place = len(self.remembered)
        if tag & _REMEMBER:
            self.remembered.append(None)
        value = self._value(chr(tag & ~_REMEMBER), depth + 1)
        if tag & _REMEMBER:
            self.remembered[place] = value
        return value

    def _value(self, kind: str, depth: int) -> Any:
        if kind in _SINGLETONS:
            return _SINGLETONS[kind]
        if kind in "iIg":
            return self.constant({"i": "<i", "I": "<q", "g": "<d"}[kind])
        if kind == "l":
            size = self.number()
            raw = self.take(2 * abs(size) if abs(size) <= 70 else -1)
            if SLASH in raw:
                self.doubts.append("a large whole number may have been another")
            digits = struct.iter_unpack("<H", raw)
            return sum(digit << 15 * place for place, (digit,) in enumerate(digits)) * (-1 if size < 0 else 1)
        if kind in "stuaAzZ":
            data = self.take(self.size("B" if kind in "zZ" else "<i"))
            if kind == "t":
                self.interned.append(data)
            return data if kind == "s" or (kind == "t" and self.layout == "2.7") else data.decode("utf-8", "replace")
        if kind in "()>":
            count = self.size("B" if kind == ")" else "<i")
            return tuple([self.read(depth) for _ in range(min(count, len(self.data)))])
        if kind in "rR":
            return self.reference(self.remembered if kind == "r" else self.interned)
        if kind == "c":
            return self._code(depth)
        raise ValueError(f"unknown kind of value {kind!r}")

    def _code(self, depth: int) -> Code:
        numbers, objects, tables = _LAYOUTS[self.layout]
        fields = {name: self.number() for name in numbers} | {name: self.read(depth) for name in objects}
        self.number()  # The first line's number, then the tables of lines and exceptions.
        if not all(isinstance(value, bytes) for value in (fields["code"], *[self.read(depth) for _ in range(tables)])):
            raise ValueError("not a code object")
        names: dict[str, Any] = {
            key: tuple(map(_text, fields.get(key, ()))) for key in ("names", "varnames", "cellvars", "freevars")
        }
        if "kinds" in fields:
            names["freevars"] = tuple(
                n for n, kind in zip(names["varnames"], fields["kinds"], strict=True) if kind & _FREE
            )
        counts = {"argcount": fields["argcount"], "kwonly": fields.get("kwonly", 0), "flags": fields["flags"]}
        return Code(
            self.layout, fields["code"], tuple(fields["consts"]), **names, **counts,
            name=_text(fields["name"]), filename=_text(fields["filename"]),
        )  # fmt: skip


def _text(value: Any) -> str:
    if not isinstance(value, str | bytes):
        raise ValueError("not a name")
    return value if isinstance(value, str) else value.decode("utf-8", "replace")


def _with_backslashes(data: bytes, places: tuple[int, ...]) -> bytes:
    changed = bytearray(data)
    for place in places:
        changed[place] = BACKSLASH
    return bytes(changed)


def unmarshal(data: bytes) -> Code:
    limits.enforce(len(data), limits.BYTECODE_BYTES, "bytes of bytecode in one function")
    # Where Windows has changed a size, the rest does not read to the end either. Each attempt puts some back.
    attempts: deque[tuple[str, tuple[int, ...]]] = deque((layout, ()) for layout in _LAYOUTS)
    for _ in range(_MAX_ATTEMPTS):
        if not attempts:
            break
        layout, restored = attempts.popleft()
        reader = _Reader(_with_backslashes(data, restored), layout)
        with contextlib.suppress(ValueError, TypeError, IndexError):
            code = reader.read()
            if isinstance(code, Code) and reader.position == len(data):
                return replace(code, doubts=tuple(reader.doubts), was_repaired=reader.was_repaired or bool(restored))
        later = [place for place in reader.slashes_in_sizes if place > max(restored, default=0)]
        attempts += [(layout, (*restored, place)) for place in later[:_MAX_ATTEMPTS]]
    raise UntranslatableError("is not readable as bytecode of Python 2.7 or 3.4 to 3.12")
