"""A layers model of TensorFlow.js: `model.json`, and the shards beside it."""

import json
import math
import re
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from legacy_opt.errors import MigrationError
from legacy_opt.files import limits
from legacy_opt.files.config.layer_shapes import Settings
from legacy_opt.files.config.tree import Model
from legacy_opt.files.containers import text
from legacy_opt.files.containers.contents import (
    Container,
    Contents,
    MalformedError,
    as_damaged_file,
    left_behind,
    require_part,
)
from legacy_opt.files.findings import Findings
from legacy_opt.files.origin import Origin
from legacy_opt.files.training.state import OptimizerState
from legacy_opt.files.weights import by_variable_name
from legacy_opt.files.weights.array import Array
from legacy_opt.files.weights.weight import Weight

_MARK = re.compile(r'\s*{\s*"(modelTopology|weightsManifest|format|generatedBy|convertedBy)"')
"""Its keys come in any order, and no architecture of Keras has one of them."""
_DTYPES = ("float32", "int32", "bool")
_MOST_AXES = 32


@dataclass
class _Weights:
    left: list[Array]

    def bind(self, model: Model, written_by: Origin) -> list[Weight]:
        weights = by_variable_name.bind(model, self.left, in_order=True)
        taken = {weight.parts[0] for weight in weights}
        self.left = [array for array in self.left if array not in taken]
        return weights

    def optimizer_state(self) -> OptimizerState:
        return OptimizerState()

    def report_leftovers(self, findings: Findings) -> None:
        if self.left:
            findings.gap(left_behind([array.name.partition("/")[0] for array in self.left]))


def _shard(folder: Path, name: object) -> Path:
    if not isinstance(name, str) or "\0" in name:
        raise MalformedError("the name of a shard is not text")
    if not (folder / name).resolve().parent.is_relative_to(folder.resolve()) and Path(name).name != name:
        raise MigrationError(
            f"The model names the shard {name!r}, which is outside its folder.",
            "TensorFlow.js never writes that. Put the shards beside model.json, and correct `paths` in it.",
        )
    return require_part(folder / name, folder)


def _bytes_of(shards: Sequence[Path], start: int, length: int) -> bytes:
    """A group's shards are one stream, cut anywhere."""
    data = bytearray()
    for shard in shards:
        with as_damaged_file(shard), shard.open("rb") as file:
            file.seek(start)
            data += file.read(length - len(data))
        start = max(start - shard.stat().st_size, 0)
    return bytes(data)


def _encoding(entry: Settings) -> tuple[str, Callable[[np.ndarray], np.ndarray]]:
    """The stored type, and the way back from it."""
    match entry.get("quantization"):
        case None:
            return entry["dtype"], lambda values: values
        case {"dtype": "float16"}:
            return "float16", lambda values: values
        case {"dtype": "uint8" | "uint16" as stored, "scale": float(scale) | int(scale), "min": float(low) | int(low)}:
            restore = np.rint if entry["dtype"] == "int32" else np.asarray
            return stored, lambda values: restore(values.astype("float64") * scale + low)
    raise MalformedError(f"the array {entry['name']!r} has an unknown quantization")


def _array(entry: object, shards: Sequence[Path], start: int) -> tuple[Array, int]:
    """With the number of bytes that it takes."""
    match entry:
        case {"name": str(name), "shape": list(shape), "dtype": dtype} if dtype in _DTYPES:
            if len(shape) > _MOST_AXES or not all(type(size) is int and 0 <= size < 2**31 for size in shape):
                raise MalformedError(f"the array {name!r} has the shape {shape}")
            stored, restore = _encoding(entry)  # type: ignore[arg-type]
        case _:
            raise MalformedError("its manifest has an array without a name, a shape or a known type")
    length = math.prod(shape) * np.dtype(stored).itemsize

    def read() -> np.ndarray:
        values = np.frombuffer(_bytes_of(shards, start, length), np.dtype(stored).newbyteorder("<"))
        return restore(values).astype(dtype).reshape(shape)

    return Array(f"{name}:0", tuple(shape), np.dtype(dtype), read), length


def _group(folder: Path, group: object) -> tuple[list[Path], list[Array], int]:
    match group:
        case {"paths": list(names), "weights": list(entries)}:
            shards, arrays, end = [_shard(folder, name) for name in names], [], 0
        case _:
            raise MalformedError("its manifest has a group without paths or weights")
    for entry in entries:
        array, length = _array(entry, shards, end)
        arrays.append(array)
        end += length
    if end != (held := sum(shard.stat().st_size for shard in shards)):
        raise MigrationError(
            f"The manifest asks for {end:,} bytes, and the shards {', '.join(names[:3])} have {held:,}.",
            "They are cut off, or from another save. Get a fresh copy of the whole folder.",
        )
    return shards, arrays, end


def _read(path: Path, stack: ExitStack) -> Contents:
    limits.enforce(path.stat().st_size, limits.CONFIG_BYTES, "bytes of config")
    document = text.parse_object(path.read_bytes(), path.name)
    topology, manifest = document.get("modelTopology"), document.get("weightsManifest")
    if document.get("format") == "graph-model" or (isinstance(topology, dict) and "node" in topology):
        raise MigrationError(
            f"{path} is a graph model of TensorFlow.js, which has operations and no Keras layers.",
            "Convert the SavedModel or the H5 file that it was made from.",
        )
    if not (isinstance(topology, dict) and isinstance(manifest, list)):
        raise MalformedError("it has no modelTopology, or no list of weights")
    groups = [_group(path.parent, group) for group in manifest]
    files = list(dict.fromkeys(shard for shards, _, _ in groups for shard in shards))
    limits.enforce_expansion(sum(size for _, _, size in groups), sum(file.stat().st_size for file in files))
    weights = _Weights([array for _, arrays, _ in groups for array in arrays])
    found = Contents(path, [path, *files], topology.get("model_config", topology), weights=weights)
    if any("quantization" in entry for group in manifest for entry in group["weights"]):
        found.notes.append("The weights were quantised for TensorFlow.js, so they are rounder than the trained ones.")
    version, backend = str(topology.get("keras_version", "")), topology.get("backend")
    if not version[:1].isdecimal():  # It was saved from JavaScript.
        return found
    return replace(
        found,
        keras_version=version,
        backend=str(backend) if backend else None,
        training=topology.get("training_config"),
    )


def _locate(path: Path, head: bytes) -> Path | None:
    if path.is_dir():
        if not (path := path / "model.json").is_file():
            return None
        with path.open("rb") as file:
            head = file.read(512)
    return path if _MARK.match(head.decode(json.detect_encoding(head), errors="replace")) else None


TFJS = Container("TensorFlow.js", _locate, _read)
