"""Runs the source that a user names with `code=`, and collects what it defines."""

import os
from collections.abc import Iterable, Iterator, Mapping
from types import ModuleType

import tf_keras

from legacy_opt.errors import MigrationError, first_line
from legacy_opt.loading.user_code import UserCode, is_constant, is_from_a_library
from legacy_opt.old_code.importer import import_with_registry
from legacy_opt.paths import PathLike


def _with_submodules(module: ModuleType) -> Iterator[ModuleType]:
    """Inner modules come first, so that what a package exports wins."""
    for value in list(vars(module).values()):
        if isinstance(value, ModuleType) and value.__name__.startswith(f"{module.__name__}."):
            yield from _with_submodules(value)
    yield module


def load_code(paths: PathLike | Iterable[PathLike], custom_objects: Mapping[str, object] | None = None) -> UserCode:
    code = UserCode()
    for path in [paths] if isinstance(paths, str | os.PathLike) else paths:
        try:
            top, registered = import_with_registry(path, follows_files=True)
        except MigrationError:
            raise
        except Exception as error:  # The user's code can raise anything.
            raise MigrationError(
                f"Importing {path} failed: {type(error).__name__}: {first_line(error)}",
                "Fix that, or pass a file with just the custom objects.",
            ) from error
        code.objects |= registered
        for module in _with_submodules(top):
            _collect(module, code)
    code.objects |= custom_objects or {}
    return code


def _collect(module: ModuleType, code: UserCode) -> None:
    public = {name: value for name, value in vars(module).items() if not name.startswith("__")}
    own = {name: value for name, value in public.items() if callable(value) and not is_from_a_library(value)}
    code.constants |= {name: list(v) if isinstance(v, tuple) else v for name, v in public.items() if is_constant(v)}
    code.objects |= {
        tf_keras.utils.get_registered_name(value): value for value in own.values() if isinstance(value, type)
    }
    code.objects |= own
    for name in ("CUSTOM_OBJECTS", "custom_objects"):
        if isinstance(public.get(name), dict):
            code.objects |= public[name]
