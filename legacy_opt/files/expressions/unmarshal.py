"""Reads the marshalled code objects of Python 2.7 and 3.4 to 3.12 as plain records.

The standard `marshal` reads only its own version, and is not safe on foreign data.
"""

import struct
from dataclasses import dataclass
from typing import Any

from legacy_opt.files import limits
from legacy_opt.files.expressions.nodes import UntranslatableError

_MAX_DEPTH = 40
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
    """`layout` is the first Python with this record's fields. From 3.11, `varnames` includes the cells."""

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


class _Reader:
    def __init__(self, data: bytes, layout: str) -> None:
        self.data, self.layout, self.position = data, layout, 0
        self.remembered: list[Any] = []
        self.interned: list[bytes] = []

    def take(self, count: int) -> bytes:
        if not 0 <= count <= len(self.data) - self.position:
            raise ValueError("the data ends early")
        self.position += count
        return self.data[self.position - count : self.position]

    def number(self, form: str = "<i") -> Any:
        return struct.unpack(form, self.take(struct.calcsize(form)))[0]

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
            return self.number({"i": "<i", "I": "<q", "g": "<d"}[kind])
        if kind == "l":
            size = self.number()
            digits = struct.iter_unpack("<H", self.take(2 * min(abs(size), 70) if abs(size) <= 70 else -1))
            return sum(digit << 15 * place for place, (digit,) in enumerate(digits)) * (-1 if size < 0 else 1)
        if kind in "stuaAzZ":
            data = self.take(self.number("B" if kind in "zZ" else "<i"))
            if kind == "t":
                self.interned.append(data)
            return data if kind == "s" or (kind == "t" and self.layout == "2.7") else data.decode("utf-8", "replace")
        if kind in "()>":
            count = self.number("B" if kind == ")" else "<i")
            return tuple([self.read(depth) for _ in range(min(count, len(self.data)))])
        if kind in "rR":
            return (self.remembered if kind == "r" else self.interned)[self.number("<I")]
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


def unmarshal(data: bytes) -> Code:
    limits.enforce(len(data), limits.BYTECODE_BYTES, "bytes of bytecode in one function")
    for layout in _LAYOUTS:
        reader = _Reader(data, layout)
        try:
            code = reader.read()
        except (ValueError, TypeError, IndexError):
            continue  # The next layout may fit.
        if isinstance(code, Code) and reader.position == len(data):
            return code
    raise UntranslatableError("is not readable as bytecode of Python 2.7 or 3.4 to 3.12")
