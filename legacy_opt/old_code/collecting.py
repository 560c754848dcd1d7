"""Runs the source that a user names with `code=`, and collects what it defines."""

import ast
import functools
import inspect
import os
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from types import FunctionType, ModuleType
from unittest import mock

import tf_keras

from legacy_opt.errors import MigrationError, first_line
from legacy_opt.files import later_names
from legacy_opt.loading.habits import takes
from legacy_opt.loading.script_objects import noting_random_starts
from legacy_opt.loading.user_code import UserCode, is_a_layer, is_constant, is_from_a_library
from legacy_opt.old_code import source_text, unfit_helpers
from legacy_opt.old_code.importer import import_with_importer
from legacy_opt.paths import PathLike

_HARMLESS_CALLS = ("get_custom_objects", "get_custom_objects().update", "getLogger", "namedtuple")
_OF_KERAS = (
    tf_keras.layers,
    tf_keras.optimizers,
    tf_keras.losses,
    tf_keras.metrics,
    tf_keras.regularizers,
    tf_keras.constraints,
)


def _with_submodules(module: ModuleType) -> Iterator[ModuleType]:
    """Inner modules come first, so that what a package exports wins."""
    for value in list(vars(module).values()):
        if isinstance(value, ModuleType) and value.__name__.startswith(f"{module.__name__}."):
            yield from _with_submodules(value)
    yield module


def _left_to_the_user(package: ModuleType) -> Iterator[str]:
    """The modules of a package whose `__init__` imports none of them, apart from its scripts and tests."""
    if len(list(_with_submodules(package))) > 1:
        return
    for folder in getattr(package, "__path__", ()):
        for path in sorted(Path(folder).rglob("*.py")):
            parts = path.relative_to(folder).with_suffix("").parts
            is_module = all(
                part.isidentifier() and not part.startswith("_") and "test" not in part.split("_") for part in parts
            )
            if is_module and "tests" not in parts and _only_defines(source_text.read(path)):
                yield ".".join((package.__name__, *parts))


def _only_defines(source: str) -> bool:
    """Whether importing a module defines something, and starts no work."""
    try:
        statements = ast.parse(source).body
    except SyntaxError:  # Python 2, which shows no plain sign of being a script.
        return False
    works = any(
        isinstance(statement, ast.For | ast.While | ast.With)
        or (isinstance(statement, ast.Expr | ast.Assign) and _calls_something(statement))
        for statement in statements
    )
    return not works and any(isinstance(statement, ast.ClassDef | ast.FunctionDef) for statement in statements)


def _calls_something(statement: ast.stmt) -> bool:
    calls = (ast.unparse(node.func) for node in ast.walk(statement) if isinstance(node, ast.Call))
    return any(not call.endswith(_HARMLESS_CALLS) for call in calls)


def _offered_by(module: ModuleType) -> dict[str, object]:
    """What a package's own `get_custom_objects()` lists."""
    function = vars(module).get("get_custom_objects")
    if not callable(function) or is_from_a_library(function):
        return {}
    return {name: value for name, value in function().items() if not is_from_a_library(value)}


def _classes_in(module: ModuleType) -> dict[str, type]:
    """Those that it defines, and that Keras can save. One with the name of a class of Keras must be exported."""
    return {
        name: value
        for name, value in vars(module).items()
        if isinstance(value, type)
        and value.__module__ == module.__name__
        and hasattr(value, "get_config")
        and not any(hasattr(package, name) for package in _OF_KERAS)
    }


def load_code(paths: PathLike | Iterable[PathLike], custom_objects: Mapping[str, object] | None = None) -> UserCode:
    code, chosen = UserCode(), set(custom_objects or ())
    for path in [paths] if isinstance(paths, str | os.PathLike) else paths:
        try:
            with noting_random_starts(), mock.patch.object(sys, "argv", [os.fspath(path)]):
                top, importer = import_with_importer(path, follows_files=True)
                for name in _left_to_the_user(top):
                    importer.import_module(name)
            offered = _offered_by(top)
        except MigrationError:
            raise
        except SystemExit as error:
            raise MigrationError(
                f"Importing {path} ends the program, as a script does whose command line lacks an argument.",
                'Put that part under `if __name__ == "__main__":`, or pass a file with just the custom objects.',
            ) from error
        except Exception as error:  # The user's code can raise anything.
            raise MigrationError(
                f"Importing {path} failed: {type(error).__name__}: {first_line(error)}",
                "Fix that, or pass a file with just the custom objects.",
            ) from error
        for module in importer.modules.values():  # A file may name a class that no `__init__` exports.
            code.objects = _classes_in(module) | code.objects
        code.objects |= importer.registered
        code.top_levels += importer.top_levels()
        for module in _with_submodules(top):
            _collect(module, code)
        code.objects |= offered
        code.helpers -= {*importer.registered, *offered}
        chosen |= {*vars(top), *importer.registered, *offered, *_listed_in(top)}
    code.unexported = code.objects.keys() - chosen
    for value in code.objects.values():
        _accept_inputs_of_updates(value)
    code.objects |= custom_objects or {}
    code.helpers -= set(custom_objects or ())
    unfit_helpers.set_aside(code)
    return code


def _accept_inputs_of_updates(cls: object) -> None:
    """`add_update` took the inputs that an update depends on, long after TensorFlow 2 had stopped using them."""
    if isinstance(cls, type) and not is_from_a_library(cls) and is_a_layer(cls):
        today = inspect.getattr_static(cls, "add_update")
        if "inputs" not in inspect.signature(today).parameters:
            cls.add_update = lambda self, updates, inputs=None: today(self, updates)  # type: ignore[attr-defined]


def _collect(module: ModuleType, code: UserCode) -> None:
    public = {name: value for name, value in vars(module).items() if not name.startswith("__")}
    own = {name: value for name, value in public.items() if callable(value) and not is_from_a_library(value)}
    code.constants |= {name: list(v) if isinstance(v, tuple) else v for name, v in public.items() if is_constant(v)}
    code.objects |= {
        tf_keras.utils.get_registered_name(value): value for value in own.values() if isinstance(value, type)
    }
    # Keras saved a callable object under its `__name__`, whatever variable held it.
    code.objects = {
        getattr(value, "__name__", name): value for name, value in own.items() if _is_instance(value)
    } | code.objects
    code.objects |= own | _named_partials(own)
    code.helpers |= own.keys()
    code.objects |= (listed := _listed_in(module))
    code.helpers -= listed.keys()


def _listed_in(module: ModuleType) -> dict[str, object]:
    found = (vars(module).get(name) for name in ("CUSTOM_OBJECTS", "custom_objects"))
    return {name: value for listed in found if isinstance(listed, dict) for name, value in listed.items()}


def _is_instance(value: object) -> bool:
    return not isinstance(value, type | FunctionType | functools.partial)


def _named_partials(own: Mapping[str, object]) -> dict[str, object]:
    """Each under its `__name__`, unless Keras has that, or another `partial`, or a function that may be a loss."""
    partials = {value for value in own.values() if isinstance(value, functools.partial) and "__name__" in vars(value)}
    names = Counter(vars(value)["__name__"] for value in partials)
    found: dict[str, object] = {}
    for value in partials:
        rival = own.get(name := vars(value)["__name__"])
        is_unique = names[name] == 1 and name not in later_names.KERAS_OWN
        if is_unique and (rival is None or (isinstance(rival, FunctionType) and not takes(rival, 2))):
            found[name] = value
    return found
