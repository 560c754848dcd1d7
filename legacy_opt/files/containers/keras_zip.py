"""The `.keras` archives of Keras 2.13 to 2.15. Members are read in place, and never unpacked by name."""

import functools
import io
import re
import shutil
import struct
import tempfile
import zipfile
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import h5py
import numpy as np

from legacy_opt.errors import MigrationError
from legacy_opt.files import limits
from legacy_opt.files.config import catalog
from legacy_opt.files.config.tree import Config, children, name_of
from legacy_opt.files.containers import hdf5, text
from legacy_opt.files.source import Array, OptimizerState, Weight
from legacy_opt.files.weights import vocabularies as vocabulary
from legacy_opt.files.weights.owners import Holder, Store, holders, mismatch

_WEIGHTS = "model.weights.h5"
_LAYER_GROUPS = ("layers", "_layer_checkpoint_dependencies")
Path_ = tuple[str, ...]


class _Window(io.RawIOBase):
    """A stored member as a file of its own. Seeking in `zipfile`'s would read all of it."""

    def __init__(self, file: IO[bytes], start: int, size: int) -> None:
        self._file, self._start, self._size, self._position = file, start, size, 0

    def seek(self, offset: int, whence: int = 0) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        self._file.seek(self._start + self._position)
        data = self._file.read(max(min(len(buffer), self._size - self._position), 0))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)


class Archive:
    def __init__(self, path: Path, stack: ExitStack) -> None:
        self._path, self._stack = path, stack
        try:
            self._zip = stack.enter_context(zipfile.ZipFile(path))
        except zipfile.BadZipFile as error:
            raise MigrationError(f"{path} is a zip archive that is cut off or damaged.", "Get a fresh copy.") from error
        self._members = {info.filename.replace("\\", "/"): info for info in self._zip.infolist()}
        if any(name.endswith("data.pkl") for name in self._members):
            raise MigrationError(f"{path} is a PyTorch file.", "Only models saved by Keras can be converted.")
        if not {"config.json", "metadata.json"} <= self._members.keys():
            raise MigrationError(
                f"{path} is a zip archive, but not a Keras model.", "If a model is inside, unpack it first."
            )
        for name in self._members:
            if name.startswith("/") or ".." in name.split("/") or re.match(r"\w:", name):
                raise MigrationError(
                    f"The archive has the member {name!r}, which points outside it.",
                    "Keras never writes that. Do not trust the file.",
                )
        limits.enforce_expansion(sum(info.file_size for info in self._members.values()), path.stat().st_size)

    def read(self, name: str) -> bytes:
        limits.enforce(self._members[name].file_size, limits.CONFIG_BYTES, f"bytes for {name}")
        return self._zip.read(self._members[name])

    def json(self, name: str) -> Any:
        return text.parse_json(self.read(name))

    def asset(self, node: Path_ | None, name: str) -> bytes:
        member = "/".join(("assets", *(node or ()), name))
        return self.read(member) if member in self._members else b""

    def weights(self) -> "WeightTree":
        if _WEIGHTS not in self._members:
            raise MigrationError(f"{self._path} has no {_WEIGHTS}.", "Save it again in its old environment, as H5.")
        info = self._members[_WEIGHTS]
        if info.compress_type == zipfile.ZIP_STORED:
            file = self._stack.enter_context(self._path.open("rb"))
            file.seek(info.header_offset + 26)
            start = info.header_offset + 30 + sum(struct.unpack("<HH", file.read(4)))
            member: Any = _Window(file, start, info.file_size)
        else:
            member = self._stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            shutil.copyfileobj(self._zip.open(info), member)
        return WeightTree(hdf5.open_hdf5(member, self._path.stat().st_size, self._stack), self)

    @functools.cached_property
    def damaged_member(self) -> str | None:
        """Checks every checksum, so it waits until an array is needed."""
        return self._zip.testzip()


class WeightTree(Store):
    """Weights keyed by class and position: `layers/dense_1/vars/0`. Nodes are paths."""

    def __init__(self, file: h5py.File, archive: Archive | None = None) -> None:
        self._archive = archive
        self._children: dict[Path_, set[str]] = defaultdict(set)
        self._arrays: dict[Path_, Array] = {}
        names: list[str] = []
        file.visit(names.append)
        for name in names:
            path = tuple(re.split(r"[\\/]", name))  # Windows put backslashes in group names.
            for depth in range(len(path)):
                self._children[path[:depth]].add(path[depth])
            if isinstance(file[name], h5py.Dataset) and path[0] != "metrics":
                self._arrays[path] = self._checked(hdf5.lazy_array(file, name, ""))

    def _checked(self, array: Array) -> Array:
        def read() -> np.ndarray:
            if self._archive and self._archive.damaged_member:
                raise MigrationError(
                    f"The checksum of {self._archive.damaged_member} is wrong.",
                    "The archive is damaged. Get a fresh copy.",
                )
            return array.read()

        return replace(array, read=read)

    def _in_order(self, node: Path_ | None, layers: list[Config]) -> list[Path_ | None]:
        """The group of each of `layers`. Releases numbered them differently, but always upward."""
        groups: dict[str, list[tuple[int, Path_]]] = defaultdict(list)
        for key in self._children[node] if node is not None else ():
            kind, number = re.fullmatch(r"(.*?)(?:_(\d+))?", key, re.DOTALL).groups("0")  # type: ignore[union-attr]
            groups[kind.replace("_", "")].append((int(number), (*(node or ()), key)))
        queues = {kind: iter(sorted(found)) for kind, found in groups.items()}
        kinds = [layer["class_name"].rpartition(">")[2].replace("_", "").lower() for layer in layers]
        return [next(queues.get(kind, iter(())), (0, None))[1] for kind in kinds]

    def members(self, node: Any, model: Config) -> dict[str, Any]:
        group = next(filter(None, (self.attribute(node, name) for name in _LAYER_GROUPS)), None)
        return dict(zip(map(name_of, children(model)), self._in_order(group, children(model)), strict=True))

    def attribute(self, node: Any, name: str) -> Any:
        spellings = [] if node is None else [key for key in (name, name.lstrip("_")) if key in self._children[node]]
        return (*node, spellings[0]) if spellings else None

    def item(self, node: Any, index: int, layers: list[Config]) -> Any:
        return self._in_order(node, layers)[index]

    def _own(self, node: Path_ | None) -> list[Array]:
        keys = sorted(self._children[(*node, "vars")], key=lambda key: (len(key), key)) if node is not None else []
        return [self._arrays.pop((*(node or ()), "vars", key)) for key in keys]

    def bind(self, model: Config) -> list[Weight]:
        weights = [weight for holder in holders(model, self, ()) for weight in self._bind(holder)]
        for path in self._arrays:
            if path[0] in _LAYER_GROUPS and not {"states", "_random_generator", "metrics", "_metrics"} & set(path):
                raise mismatch(f"no layer takes {'/'.join(path)}")
        return weights

    def _bind(self, holder: Holder) -> list[Weight]:
        if holder.roles is None:
            depth = len(holder.node or ())
            paths = sorted(
                {path[:-2] for path in self._arrays if path[:depth] == holder.node and path[0] != "optimizer"}
            )
            return [
                holder.weight("/".join((*path[depth:], f"@{index}")), array)
                for path in paths
                for index, array in enumerate(self._own(path))
            ]
        arrays = self._own(holder.node)
        if holder.layer["class_name"] in catalog.LOOKUPS:
            arrays += self._own(self.attribute(holder.node, "_lookup_layer"))
            if self._archive:
                vocabulary.take_from_lines(holder.layer, self._archive.asset(holder.node, "vocabulary.txt"))
            if arrays and holder.layer["config"].get("output_mode") == "tf_idf":
                holder.layer["config"]["idf_weights"] = arrays[0].read().tolist()
            return []
        if len(arrays) != len(holder.roles) and (arrays or holder.node is not None):
            raise mismatch(f"layer {holder.name!r} needs {len(holder.roles)} arrays, and the file has {len(arrays)}")
        # A layer that two models share is stored once; `sharing` finds the other.
        return [holder.weight(role, array) for role, array in zip(holder.roles, arrays, strict=False)]

    def optimizer_state(self) -> OptimizerState:
        inner = self._own(("optimizer", "inner_optimizer"))
        return OptimizerState(listed=inner or self._own(("optimizer",)))
