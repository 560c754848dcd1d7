"""h5py as of 2.10, whose attributes were bytes and whose datasets had a `value`."""

import os
from collections.abc import Iterator, MutableMapping
from typing import IO, TypeVar

import h5py
import numpy as np

from legacy_opt.old_code.proxy import Proxy
from legacy_opt.paths import PathLike

Node = TypeVar("Node")


class _Text(str):
    """An attribute that h5py 3 wrote as text. Old Keras decodes all that it reads."""

    def decode(self, encoding: str = "utf-8") -> str:
        return str(self)


def _as_bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


class _Attributes(MutableMapping[str, object]):
    def __init__(self, stored: h5py.AttributeManager) -> None:
        self._stored = stored
        self.create, self.modify = stored.create, stored.modify

    def __getitem__(self, name: str) -> object:
        value = self._stored[name]
        if isinstance(value, np.ndarray) and not value.size:  # An empty list of names. NumPy 2 refuses its truth.
            return value.astype("S1")
        kind = h5py.check_string_dtype(self._stored.get_id(name).dtype)
        if kind is None or kind.length is not None:
            return value
        if isinstance(value, str):
            return _as_bytes(value) if kind.encoding == "ascii" else _Text(value)
        if kind.encoding == "ascii":
            return np.array([_as_bytes(text) for text in value.flat]).reshape(value.shape)
        return np.array([_Text(text) for text in value.flat], object).reshape(value.shape)

    def __setitem__(self, name: str, value: object) -> None:
        if isinstance(value, list | tuple):  # h5py 3 would store a list of bytes as text.
            value = np.asarray(value) if all(isinstance(item, bytes) for item in value) else value
        self._stored[name] = str(value) if isinstance(value, _Text) else value

    def __delitem__(self, name: str) -> None:
        del self._stored[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._stored)

    def __len__(self) -> int:
        return len(self._stored)


class Dataset(h5py.Dataset):
    @property
    def attrs(self) -> _Attributes:
        return _Attributes(super().attrs)

    @property
    def value(self) -> np.ndarray:
        return self[()]


class Group(h5py.Group):
    @property
    def attrs(self) -> _Attributes:
        return _Attributes(self._attributes())

    def _attributes(self) -> h5py.AttributeManager:
        return h5py.AttributeManager(self)

    def __getitem__(self, name: str) -> h5py.HLObject:
        return as_old(super().__getitem__(name))

    def create_group(self, *args: object, **kwargs: object) -> h5py.Group:
        return as_old(super().create_group(*args, **kwargs))

    def create_dataset(self, *args: object, **kwargs: object) -> h5py.Dataset:
        return as_old(super().create_dataset(*args, **kwargs))


class File(Group, h5py.File):
    def __init__(self, name: PathLike | IO[bytes], mode: str | None = None, *args: object, **kwargs: object) -> None:
        if mode is None:  # It opened for writing where it could.
            is_locked = isinstance(name, str | os.PathLike) and os.path.exists(name) and not os.access(name, os.W_OK)
            mode = "r" if is_locked else "a"
        h5py.File.__init__(self, name, mode, *args, **kwargs)

    @property
    def fid(self) -> h5py.h5f.FileID:
        return self.id

    def _attributes(self) -> h5py.AttributeManager:
        return h5py.AttributeManager(self["/"])


def as_old(node: Node) -> Node:
    if old := {h5py.Group: Group, h5py.Dataset: Dataset}.get(type(node)):
        node.__class__ = old  # type: ignore[assignment]
    return node


def h5py_2() -> Proxy:
    return Proxy("h5py", h5py, File=File)
