"""The Keras metadata of a SavedModel. Its graph is never loaded."""

import functools
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from legacy_opt.errors import MigrationError
from legacy_opt.files import limits
from legacy_opt.files.containers import text
from legacy_opt.files.containers.detect import require_part
from legacy_opt.files.containers.protobuf import Message
from legacy_opt.files.source import Array

_MAX_PROTOBUF_BYTES = 2**31
_DTYPES = {1: "float32", 2: "float64", 3: "int32", 4: "uint8", 7: "string", 9: "int64", 10: "bool", 19: "float16"}


class Metadata(NamedTuple):
    root: dict[str, Any]
    by_node: dict[int, str]
    tensorflow: str
    files: list[Path]
    inputs: list[tuple[list[int | None], str]]
    tables: "Tables"


class Tables:
    """The contents of static lookup tables, which exist only as constants in the graph."""

    def __init__(self, graph: Message) -> None:
        self._graph = graph

    @functools.cached_property
    def _objects(self) -> tuple[list[Message], dict[str, Message], dict[str, Message]]:
        objects = self._graph.message(7)
        functions = {entry.text(1): entry.message(2) for entry in objects.messages(2)}
        return objects.messages(1), functions, {node.text(1): node for node in self._graph.message(2).messages(1)}

    def contents(self, table: int) -> list[Array]:
        """The keys and the values that the table's initializer is bound to. Empty if it reads a file."""
        nodes, functions, ops = self._objects
        initializers = [nodes[child.integer(1)] for child in nodes[table].messages(1) if child.text(2) == "_initialize"]
        bound = [nodes[number] for node in initializers for number in functions[node.message(6).text(1)].integers(2)]
        constants = [ops[node.message(9).text(1)] for node in bound if node.has(9)]
        values = [attr.message(2).message(8) for op in constants for attr in op.messages(5) if attr.text(1) == "value"]
        return [Array.holding("", _tensor(value)) for value in values] if len(values) == 2 else []


def _tensor(proto: Message) -> np.ndarray:
    if _DTYPES.get(proto.integer(1)) == "string":
        return np.array(proto.blobs(8), object)
    content = b"".join(proto.blobs(4))
    return np.frombuffer(content, "<i8") if content else np.array(proto.integers(10), np.uint64).astype(np.int64)


def inference_only_advice(folder: Path) -> str:
    return (
        "For inference only, and if you trust the file, whose graph will run:\n"
        "    import keras\n"
        f"    layer = keras.layers.TFSMLayer({str(folder)!r}, call_endpoint='serving_default')"
    )


def _read(path: Path) -> Message:
    limits.enforce(require_part(path, path.parent).stat().st_size, _MAX_PROTOBUF_BYTES, "bytes of protocol buffer")
    return Message(path.read_bytes())


def read_metadata(folder: Path) -> Metadata:
    files = [folder / "saved_model.pb"]
    graph = _read(files[0]).message(2)
    nodes = graph.message(7).messages(1)
    by_node = {number: found for number, node in enumerate(nodes) if (found := node.message(4).text(3))}
    # Up to TensorFlow 2.4 the metadata is in the graph; a file beside it is then from another save.
    if 0 not in by_node and (folder / "keras_metadata.pb").exists():
        files.append(folder / "keras_metadata.pb")
        by_node = {node.integer(2): node.text(5) for node in _read(files[1]).messages(1)}
    if 0 not in by_node:
        raise MigrationError(
            f"{folder} has no Keras metadata: it was exported for serving, or its keras_metadata.pb is missing.",
            f"Look for a copy that `model.save` wrote. {inference_only_advice(folder)}",
        )
    return Metadata(
        text.parse_json(by_node[0]), by_node, graph.message(1).text(5), files, _inputs(graph), Tables(graph)
    )


def _inputs(graph: Message) -> list[tuple[list[int | None], str]]:
    """The shapes and types in the serving signature."""
    signatures = [entry.message(2) for entry in graph.messages(5) if entry.text(1) == "serving_default"]
    tensors = [entry.message(2) for signature in signatures for entry in signature.messages(1)]
    return [
        (
            [size if (size := axis.integer(1)) < 2**63 else None for axis in tensor.message(3).messages(2)],
            _DTYPES.get(tensor.integer(2), "float32"),
        )
        for tensor in tensors
    ]
