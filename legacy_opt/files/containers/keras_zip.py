"""The `.keras` archives of Keras 2.13 to 2.15. Members are read in place, and never unpacked by name."""

import functools
import io
import json
import re
import shutil
import struct
import tempfile
import zipfile
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import IO, Any, cast

import h5py
import numpy as np

from legacy_opt.errors import MigrationError
from legacy_opt.files import limits
from legacy_opt.files.config.inputs import InputSpec
from legacy_opt.files.config.layer_shapes import Settings
from legacy_opt.files.config.layers import Family
from legacy_opt.files.config.tree import Layer, Model, is_shape
from legacy_opt.files.config.unwrapping import built_shape, plain_config
from legacy_opt.files.containers import hdf5, keras3, text
from legacy_opt.files.containers.contents import (
    Container,
    Contents,
    MalformedError,
    as_damaged_file,
    holder_of,
    left_behind,
)
from legacy_opt.files.findings import Findings
from legacy_opt.files.origin import Origin, parse_version
from legacy_opt.files.supplied import short_name
from legacy_opt.files.training.state import OptimizerState
from legacy_opt.files.weights import vocabularies
from legacy_opt.files.weights.address import NthWeight
from legacy_opt.files.weights.array import Array
from legacy_opt.files.weights.owners import NodeTree, WeightOwner, owners_in_tree
from legacy_opt.files.weights.weight import Weight, mismatch

_WEIGHTS = "model.weights.h5"
_LAYER_GROUPS = ("layers", "_layer_checkpoint_dependencies")
_NOT_WEIGHTS = {"states", "_random_generator", "metrics", "_metrics"}
# A member's header ends with the lengths of its name and of its extra field, which the data follows.
_NAME_LENGTH_OFFSET = 26
_LOCAL_HEADER_BYTES = 30

GroupPath = tuple[str, ...]


class _Window(io.RawIOBase):
    """A stored member as a file of its own. Seeking in `zipfile`'s would read all of it."""

    def __init__(self, file: IO[bytes], start: int, size: int) -> None:
        self._file, self._start, self._size, self._position = file, start, size, 0

    def seek(self, offset: int, whence: int = 0) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        if self._position < 0:
            raise OSError("it points before its own start")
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
                f"{path} is a zip archive, but not a Keras model.", "Check that this is the right file."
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

    def json(self, name: str) -> Settings:
        return text.parse_object(self.read(name), name)

    def asset(self, node: GroupPath | None, name: str) -> bytes:
        member = "/".join(("assets", *(node or ()), name))
        return self.read(member) if member in self._members else b""

    def weights(self) -> "WeightTree":
        if _WEIGHTS not in self._members:
            raise MigrationError(f"{self._path} has no {_WEIGHTS}.", "Save it again in its old environment, as H5.")
        info = self._members[_WEIGHTS]
        if info.compress_type == zipfile.ZIP_STORED:
            file = self._stack.enter_context(self._path.open("rb"))
            file.seek(max(info.header_offset, 0) + _NAME_LENGTH_OFFSET)
            start = info.header_offset + _LOCAL_HEADER_BYTES + sum(struct.unpack("<HH", file.read(4)))
            member = cast("IO[bytes]", _Window(file, start, info.file_size))
        else:
            member = self._stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            shutil.copyfileobj(self._zip.open(info), member)
        return WeightTree(hdf5.open_hdf5(member, self._path.stat().st_size, self._stack), self)

    def copy(self, target: Path, config: Settings) -> None:
        """Write an archive with this `config`, and with no other members than those that we read."""
        with zipfile.ZipFile(target, "w") as copy:
            copy.writestr("config.json", json.dumps(config))
            for name, info in self._members.items():
                if name in ("metadata.json", _WEIGHTS) or re.fullmatch(r"assets(/\w+)*/vocabulary\.txt", name):
                    with self._zip.open(info) as member, copy.open(name, "w", force_zip64=True) as written:
                        shutil.copyfileobj(member, written)

    @functools.cached_property
    def damaged_member(self) -> str | None:
        """The first member with a wrong checksum. This reads them all, so it waits until an array is needed."""
        with as_damaged_file(self._path):
            return self._zip.testzip()


class WeightTree(NodeTree[GroupPath]):
    """Weights keyed by class and position: `layers/dense_1/vars/0`."""

    def __init__(self, file: h5py.File, archive: Archive | None = None) -> None:
        self._archive = archive
        self._children: dict[GroupPath, set[str]] = defaultdict(set)
        self._arrays: dict[GroupPath, Array] = {}
        names: list[str | bytes] = []
        file.visit(names.append)
        for name in map(hdf5.as_text, names):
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

    def _in_order(self, node: GroupPath, layers: Sequence[Layer]) -> list[GroupPath | None]:
        """The group of each of `layers`. Releases numbered them differently, but always upward."""
        groups: dict[str, list[tuple[int, GroupPath]]] = defaultdict(list)
        for key in self._children[node]:
            kind, _, number = key.rpartition("_")
            if not number.isdecimal():
                kind, number = key, "0"
            groups[kind.replace("_", "")].append((int(number), (*node, key)))
        queues = {kind: [path for _, path in sorted(found, reverse=True)] for kind, found in groups.items()}
        kinds = [short_name(layer.class_name).replace("_", "").lower() for layer in layers]
        return [queues[kind].pop() if queues.get(kind) else None for kind in kinds]

    def members(self, node: GroupPath, model: Model) -> dict[str, GroupPath | None]:
        group = next(filter(None, (self.attribute(node, name) for name in _LAYER_GROUPS)), None)
        if group is None:
            return {}
        return dict(zip((layer.name for layer in model.layers), self._in_order(group, model.layers), strict=True))

    def attribute(self, node: GroupPath, name: str) -> GroupPath | None:
        return next(((*node, key) for key in (name, name.lstrip("_")) if key in self._children[node]), None)

    def item(self, node: GroupPath, index: int, layers: Sequence[Layer]) -> GroupPath | None:
        return self._in_order(node, layers)[index]

    def _take_own(self, node: GroupPath | None) -> list[Array]:
        """The arrays that the object at `node` holds itself. Each array can be taken once."""
        if node is None:
            return []
        keys = sorted(self._children[(*node, "vars")], key=lambda key: (len(key), key))
        return [self._arrays.pop(path) for key in keys if (path := (*node, "vars", key)) in self._arrays]

    def bind(self, model: Model, written_by: Origin) -> list[Weight]:
        weights = [weight for owner in owners_in_tree(model, self, ()) for weight in self._bind(owner)]
        for path in self._arrays:
            if path[0] in _LAYER_GROUPS and not {"optimizer", *_NOT_WEIGHTS} & set(path):
                raise mismatch(f"no layer takes {'/'.join(path)}")
        return weights

    def _bind(self, owner: WeightOwner[GroupPath]) -> list[Weight]:
        if owner.roles is None:
            return self._bind_custom(owner)
        arrays = self._take_own(owner.node)
        if owner.layer.family is Family.LOOKUP:
            self._restore_vocabulary(owner, arrays)
            return []
        if owner.roles == ("vector_u",):  # SpectralNormalization lists the kernel of its layer first.
            arrays = arrays[-1:]
        if owner.layer.kind == "Addons>WeightNormalization" and owner.node is not None:
            arrays = self._return_kernel(owner.node, arrays) + self._take_own((*owner.node, "_naked_clone_layer"))
        if owner.node is not None and len(arrays) != len(owner.roles):
            raise mismatch(f"layer {owner.name!r} needs {len(owner.roles)} arrays, and the file has {len(arrays)}")
        # A layer that two models share is stored once; `sharing` finds the other.
        return [owner.weight(role, array) for role, array in zip(owner.roles, arrays, strict=False)]

    def _return_kernel(self, wrapper: GroupPath, arrays: list[Array]) -> list[Array]:
        """WeightNormalization took the kernel from its layer. This puts it back, and returns the other `arrays`."""
        inner = (*wrapper, "layer", "vars")
        kernels = [array for array in arrays if len(array.shape) > 1]
        for index, array in enumerate(kernels + self._take_own(inner[:-1])):
            self._children[inner].add(str(index))
            self._arrays[*inner, str(index)] = array
        return [array for array in arrays if len(array.shape) <= 1]

    def _bind_custom(self, owner: WeightOwner[GroupPath]) -> list[Weight]:
        depth = len(owner.node or ())
        objects = {path[:-2] for path in self._arrays if path[:depth] == owner.node and path[0] != "optimizer"}
        return [
            owner.weight([*path[depth:], NthWeight(index, own=True)], array)
            for path in sorted(objects)
            for index, array in enumerate(self._take_own(path))
        ]

    def _restore_vocabulary(self, owner: WeightOwner[GroupPath], arrays: list[Array]) -> None:
        if owner.node is not None:
            arrays += self._take_own(self.attribute(owner.node, "_lookup_layer"))
        if self._archive:
            vocabularies.take_from_lines(owner.layer, self._archive.asset(owner.node, "vocabulary.txt"))
        if arrays and owner.layer.settings.get("output_mode") == "tf_idf":
            owner.layer.settings["idf_weights"] = arrays[0].read().tolist()

    def optimizer_state(self) -> OptimizerState:
        inner = self._take_own(("optimizer", "inner_optimizer"))
        return OptimizerState(listed=inner or self._take_own(("optimizer",)))

    def report_leftovers(self, findings: Findings) -> None:
        # What remains below the optimizer repeats the arrays of the one that it wraps.
        places = [holder_of(path) for path in self._arrays if path[0] != "optimizer" and not _NOT_WEIGHTS & set(path)]
        if places:
            findings.gap(left_behind(places))


def _read(path: Path, stack: ExitStack) -> Contents:
    archive = Archive(path, stack)
    version = archive.json("metadata.json").get("keras_version")
    if not isinstance(version, str):
        raise MalformedError("metadata.json has no keras_version")
    if parse_version(version) >= (3,):
        raise keras3.refusal(path, archive.json("config.json"))
    model = archive.json("config.json")
    found = Contents(path, [path], model, model.get("compile_config"), version, weights=archive.weights())
    shape = plain_config(built_shape(model))
    if is_shape(shape) and shape and shape[-1] is not None:
        found.inputs = [InputSpec(tuple(shape), "float32")]
    return found


KERAS_ZIP = Container(
    ".keras archive",
    lambda path, head: path if head.startswith(b"PK") else None,
    _read,
    old_keras_resumes=True,
    saves_optimizer_v2=False,
)
