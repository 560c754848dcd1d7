"""The classes, functions and constants in the source that a user names with `code=`."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

import tf_keras

from legacy_opt.errors import MigrationError, first_line
from legacy_opt.files.config.blockers import Supplied
from legacy_opt.old_code.importer import import_file
from legacy_opt.old_code.keras_modules import REGISTERED

_LIBRARIES = ("tf_keras", "tensorflow", "legacy_opt", "keras", "numpy", "builtins", "functools", "typing")


@dataclass
class UserCode:
    objects: dict[str, Any] = field(default_factory=dict)
    constants: dict[str, Any] = field(default_factory=dict)

    @property
    def supplied(self) -> Supplied:
        own = [
            name for name, value in self.objects.items() if hasattr(value, "get_updates") and not _is_a_library(value)
        ]
        return Supplied(self.objects.keys(), self.constants, {name.lower().rpartition(">")[2] for name in own})

    def find(self, name: str) -> Any:
        return self.objects[name if name in self.objects else name.rpartition(">")[2]]


def _is_a_library(value: Any) -> bool:
    return (getattr(value, "__module__", None) or "builtins").partition(".")[0] in _LIBRARIES


def _is_constant(value: Any) -> bool:
    return all(map(_is_constant, value)) if isinstance(value, list | tuple) else isinstance(value, int | float | str)


def _with_submodules(module: ModuleType) -> Iterator[ModuleType]:
    """Inner modules first, so that what a package exports wins."""
    for value in list(vars(module).values()):
        if isinstance(value, ModuleType) and value.__name__.startswith(f"{module.__name__}."):
            yield from _with_submodules(value)
    yield module


def load_code(paths: Iterable[str | os.PathLike[str]], custom_objects: Mapping[str, Any] | None = None) -> UserCode:
    code = UserCode()
    for path in [paths] if isinstance(paths, str | os.PathLike) else paths:
        before = dict(REGISTERED)
        try:
            top = import_file(path)
        except MigrationError:
            raise
        except Exception as error:  # The user's code can raise anything.
            raise MigrationError(
                f"Importing {path} failed: {type(error).__name__}: {first_line(error)}",
                "Fix that, or pass a file with just the custom objects.",
            ) from error
        added = {name: value for name, value in REGISTERED.items() if before.get(name) is not value}
        code.objects |= vars(top).setdefault("__registered__", added)
        for module in _with_submodules(top):
            _collect(module, code)
    code.objects |= custom_objects or {}
    return code


def _collect(module: ModuleType, code: UserCode) -> None:
    public = {name: value for name, value in vars(module).items() if not name.startswith("__")}
    own = {name: value for name, value in public.items() if callable(value) and not _is_a_library(value)}
    code.constants |= {name: list(v) if isinstance(v, tuple) else v for name, v in public.items() if _is_constant(v)}
    code.objects |= {
        tf_keras.utils.get_registered_name(value): value for value in own.values() if isinstance(value, type)
    }
    code.objects |= own
    for name in ("CUSTOM_OBJECTS", "custom_objects"):
        if isinstance(public.get(name), dict):
            code.objects |= public[name]
