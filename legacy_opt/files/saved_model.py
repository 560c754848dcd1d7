"""The Keras metadata of a SavedModel. Its graph is never loaded."""

from pathlib import Path
from typing import Any, NamedTuple

from legacy_opt.errors import MigrationError
from legacy_opt.files import limits, text
from legacy_opt.files.sniff import require_part
from legacy_opt.files.wire import Message

_MAX_PROTOBUF_BYTES = 2**31
_DTYPES = {1: "float32", 2: "float64", 3: "int32", 4: "uint8", 7: "string", 9: "int64", 10: "bool", 19: "float16"}


class Metadata(NamedTuple):
    root: dict[str, Any]
    by_node: dict[int, str]
    tensorflow: str
    files: list[Path]
    inputs: list[tuple[list[int | None], str]]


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
    return Metadata(text.parse_json(by_node[0]), by_node, graph.message(1).text(5), files, _inputs(graph))


def _inputs(graph: Message) -> list[tuple[list[int | None], str]]:
    """The shapes and types in the serving signature."""
    signatures = [entry.message(2) for entry in graph.messages(5) if entry.text(1) == "serving_default"]
    tensors = [entry.message(2) for signature in signatures for entry in signature.messages(1)]
    return [
        ([size if (size := axis.integer(1)) < 2**63 else None for axis in tensor.message(3).messages(2)], _DTYPES.get(tensor.integer(2), "float32"))
        for tensor in tensors
    ]
