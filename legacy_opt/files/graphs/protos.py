"""The functions of a graph, from their protocol buffers."""

import functools
import math
import struct
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from legacy_opt.files import limits
from legacy_opt.files.config.layer_shapes import Shape
from legacy_opt.files.containers.contents import MalformedError
from legacy_opt.files.containers.protobuf import DTYPES, Message, sizes_in

Attribute: TypeAlias = str | int | float | bool | list[int] | list[Shape | None] | np.ndarray | None
"""None stands for a value that no allowed operation takes, such as a tensor of strings."""
_NUMBERS = {name for name in DTYPES.values() if name != "string"}


def signed(number: int) -> int:
    return number - 2**64 if number >= 2**63 else number


def shape_of(proto: Message) -> Shape | None:
    if proto.integer("unknown_rank"):
        return None
    return tuple(size if size < 2**63 else None for size in sizes_in(proto))


def dtype_of(number: int) -> str | None:
    """None for all but numbers."""
    name = DTYPES.get(number)
    return name if name in _NUMBERS else None


def array_of(proto: Message) -> np.ndarray | None:
    """A `TensorProto`. Where it lists fewer values than its shape has, the last one repeats."""
    dtype, shape = dtype_of(proto.integer("dtype")), sizes_in(proto.message("tensor_shape"))
    if dtype is None:
        return None
    size = math.prod(shape)
    limits.enforce(size, limits.TENSOR_VALUES, "values in a constant")
    if content := b"".join(proto.blobs("tensor_content")):
        if len(content) != size * np.dtype(dtype).itemsize:
            raise MalformedError("a constant does not fill its shape")
        return np.frombuffer(content, dtype).reshape(shape)
    values = _listed_values(proto, dtype)
    if len(values) <= 1:
        return np.broadcast_to(values[0] if len(values) else np.zeros((), dtype), shape)
    return np.pad(values[:size], (0, max(size - len(values), 0)), "edge").reshape(shape)


def _listed_values(proto: Message, dtype: str) -> np.ndarray:
    if dtype in ("float32", "float64"):
        data = b"".join(proto.blobs("float_val" if dtype == "float32" else "double_val"))
        return np.frombuffer(data, dtype, len(data) // np.dtype(dtype).itemsize)
    field = {"int64": "int64_val", "bool": "bool_val", "float16": "half_val"}.get(dtype, "int_val")
    numbers = np.array(list(map(signed, proto.integers(field))), "int64")
    return numbers.astype("uint16").view("float16") if dtype == "float16" else numbers.astype(dtype)


def _attribute(value: Message) -> Attribute:
    if value.has("list"):
        items = value.message("list")
        return [*map(shape_of, items.messages("shape"))] if items.has("shape") else [*map(signed, items.integers("i"))]
    readers = {
        "s": lambda: value.blobs("s")[0].decode(errors="replace"),
        "i": lambda: signed(value.integer("i")),
        "f": lambda: struct.unpack("<f", struct.pack("<I", value.integer("f")))[0],
        "b": lambda: bool(value.integer("b")),
        "type": lambda: dtype_of(value.integer("type")),
        "tensor": lambda: array_of(value.message("tensor")),
        "func": lambda: value.message("func").text("name"),
    }
    return next((read() for field, read in readers.items() if value.has(field)), None)


class Operation:
    """One node. An input is `node:index` in a graph, and `node:output:index` in a function."""

    def __init__(self, proto: Message) -> None:
        self.name, self.type = proto.text("name"), proto.text("op")
        inputs = [blob.decode() for blob in proto.blobs("input")]
        self.inputs = [name for name in inputs if not name.startswith("^")]
        self.waits_for = [name.removeprefix("^").partition(":")[0] for name in inputs]
        self._attributes = {entry.text("key"): entry for entry in proto.messages("attr")}

    def has(self, key: str) -> bool:
        return key in self._attributes

    def attribute(self, key: str) -> Attribute:
        return _attribute(self._attributes[key].message("value")) if self.has(key) else None


@dataclass
class Function:
    """`effects` are the operations that must run, though no result needs them."""

    operations: dict[str, Operation]
    parameters: list[str]
    results: list[str]
    effects: list[str]


def _by_name(nodes: list[Message]) -> dict[str, Operation]:
    return {operation.name: operation for operation in map(Operation, nodes)}


class Graph:
    """A `GraphDef`, whose functions are parsed when they are asked for."""

    def __init__(self, proto: Message) -> None:
        self._proto = proto
        functions = proto.message("library").messages("function")
        self._stored = {function.message("signature").text("name"): function for function in functions}
        self._parsed: dict[str, Function] = {}

    @functools.cached_property
    def operations(self) -> dict[str, Operation]:
        return _by_name(self._proto.messages("node"))

    @property
    def function_names(self) -> list[str]:
        return list(self._stored)

    def function(self, name: object) -> Function:
        if not isinstance(name, str) or name not in self._stored:
            raise MalformedError(f"its graph calls the function {name!r}, which it does not have")
        if name not in self._parsed:
            proto = self._stored[name]
            signature, returned = proto.message("signature"), proto.messages("ret")
            results = {entry.text("key"): entry.text("value") for entry in returned}
            self._parsed[name] = Function(
                _by_name(proto.messages("node_def")),
                [argument.text("name") for argument in signature.messages("input_arg")],
                [results.get(argument.text("name"), "") for argument in signature.messages("output_arg")],
                [entry.text("value") for entry in proto.messages("control_ret")],
            )
        return self._parsed[name]
