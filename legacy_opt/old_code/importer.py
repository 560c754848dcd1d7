"""Imports old source so that only it sees the old libraries.

Each old module gets its own `__import__`, which also serves imports that run later
inside its functions. `sys.modules` is never changed, so the rest of the process
keeps Keras 3.
"""

import builtins
import importlib
import importlib.util
import os
import pkgutil
import re
import sys
from collections import ChainMap
from collections.abc import Sequence
from dataclasses import replace
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, NamedTuple

from legacy_opt.errors import MigrationError
from legacy_opt.loading.top_level import TopLevel
from legacy_opt.old_code import era as eras
from legacy_opt.old_code import guessing, oldness, optional_packages, source_text
from legacy_opt.old_code.era import Era
from legacy_opt.old_code.imitation.registry import Registry
from legacy_opt.old_code.libraries.table import Libraries

_IMPORTED = re.compile(r"^\s*(?:import|from)\s+(\w+)", re.MULTILINE)


class _Executed(NamedTuple):
    modified_ns: int
    module: ModuleType
    registered: Registry
    beside: dict[str, ModuleType]
    """All old modules of the importer that ran it."""
    top_level: TopLevel


_executed: dict[tuple[Path, str, Era], _Executed] = {}
"""As `sys.modules` does for Python, this makes a second import of an unchanged file give the same classes."""


class _Sys(ModuleType):
    """`sys`, except that writes to `modules` stay with the old code."""

    def __init__(self, modules: dict[str, ModuleType], libraries: Libraries) -> None:
        super().__init__("sys")
        vars(self)["modules"] = ChainMap(modules, libraries.made, sys.modules)

    def __getattr__(self, name: str) -> Any:
        return getattr(sys, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(sys, name, value)


class Importer:
    """The import system of one piece of old code. `folders` come before `sys.path`.

    Without `reuses_modules`, every old module runs again, and makes its objects anew.
    """

    def __init__(self, era: Era, folders: Sequence[Path] = (), *, reuses_modules: bool = True) -> None:
        self.era, self.folders = era, [str(folder) for folder in folders]
        self._executed = _executed if reuses_modules else {}
        self.registered: Registry = {}
        self._libraries = Libraries(era, self.registered, self.import_module)
        self.modules: dict[str, ModuleType] = {}
        self.modules["sys"] = _Sys(self.modules, self._libraries)
        helpers = {f"__old_{name}__": helper for name, helper in source_text.HELPERS.items()}
        self.builtins = {**vars(builtins), **helpers, "__import__": self._import_statement}

    def _import_statement(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> ModuleType:
        try:
            if not level and self._is_imitated(name):
                return self._libraries.imported(name, fromlist)
            module = self.import_module("." * level + name, (globals or {}).get("__package__"))
        except ModuleNotFoundError as error:
            optional_packages.advise(error)
            raise
        if not fromlist:
            return self.import_module(name.partition(".")[0])
        for item in getattr(module, "__all__", ()) if "*" in fromlist else fromlist:
            if item != "*" and not hasattr(module, item) and hasattr(module, "__path__"):
                self._import_member(module, item)
        return module

    def _is_imitated(self, name: str) -> bool:
        """The real Addons, named as code, wins over ours."""
        return name in self._libraries and name.partition(".")[0] not in self.modules

    def _import_member(self, package: ModuleType, name: str) -> None:
        try:
            module = self.import_module(f"{package.__name__}.{name}")
        except ModuleNotFoundError as error:
            if error.name != f"{package.__name__}.{name}":
                raise
        else:
            setattr(package, name, module)  # It may still be importing, in a cycle.

    def import_module(self, name: str, package: str | None = None) -> ModuleType:
        name = importlib.util.resolve_name(name, package)
        if name in self.modules:
            return self.modules[name]
        if self._is_imitated(name):
            return self._libraries.module(name)
        parent_name, _, last = name.rpartition(".")
        parent = self.import_module(parent_name) if parent_name else None
        if name in self.modules:  # Importing the parent brought it in.
            return self.modules[name]
        top = name.partition(".")[0]
        if parent is None:
            spec = _find_old(name, self.folders)
            return self.load(spec) if spec else importlib.import_module(name)
        if top not in self.modules or top == "sys":
            return importlib.import_module(name)
        # For a folder without `__init__.py`, `PathFinder` would look for the parent in `sys.modules`.
        finders = filter(None, map(pkgutil.get_importer, getattr(parent, "__path__", ())))
        spec = next(filter(None, (finder.find_spec(name) for finder in finders)), None)
        if spec is None:
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)
        setattr(parent, last, self.load(spec))
        return self.modules[name]

    def load(self, spec: ModuleSpec) -> ModuleType:
        if spec.origin is None or not isinstance(spec.loader, SourceFileLoader):
            self.modules[spec.name] = module = importlib.util.module_from_spec(spec)
            if spec.loader and spec.origin:
                spec.loader.exec_module(module)
            return module
        path = Path(spec.origin)
        key, changed = (path.resolve(), spec.name, self.era), path.stat().st_mtime_ns
        if (earlier := self._executed.get(key)) and earlier.modified_ns == changed:
            self.modules.update(earlier.beside | self.modules | {spec.name: earlier.module})
            self.registered.update(earlier.registered)
            return earlier.module
        self.modules[spec.name] = module = importlib.util.module_from_spec(spec)
        try:
            top_level = TopLevel.after_running(self.execute(path, module), module)
        except BaseException:
            del self.modules[spec.name]
            raise
        self._executed[key] = _Executed(changed, module, self.registered, self.modules, top_level)
        return module

    def top_levels(self) -> list[TopLevel]:
        """Of all its modules, also those that an earlier importer ran."""
        own = {id(module) for module in self.modules.values()}
        return [each.top_level for each in self._executed.values() if id(each.module) in own]

    def execute(self, path: Path, module: ModuleType) -> CodeType:
        vars(module).update(__builtins__=self.builtins, __file__=str(path))
        exec(code := source_text.compile_file(path, tf1=self.era.is_tf1), vars(module))
        return code


def _place_of(spec: ModuleSpec) -> Path:
    return Path(next(iter(spec.submodule_search_locations or ()), spec.origin or ""))


def _find_old(name: str, folders: Sequence[str]) -> ModuleSpec | None:
    if not oldness.can_be_old(name):
        return None
    spec = PathFinder.find_spec(name, [*folders, *sys.path])
    if spec is None or not (spec.submodule_search_locations or isinstance(spec.loader, SourceFileLoader)):
        return None
    place = _place_of(spec)
    is_beside = str(place.parent) in folders and str(place.parent) not in sys.path
    return spec if oldness.is_old(name, place, is_users=is_beside) else None


def outermost(path: Path) -> Path:
    """The top package around a module, whose siblings it imports, or else the module itself."""
    while (path.parent / "__init__.py").is_file():
        path = path.parent
    return path


def _choose(era: str | None, place: Path) -> Era:
    if era is not None:
        return eras.named(era)
    source = source_text.read(place)
    if not oldness.uses_keras(source):  # It only gathers the objects of other modules, which tell the era.
        specs = (_find_old(name, [str(place.parent)]) for name in dict.fromkeys(_IMPORTED.findall(source)))
        source = "\n".join([source, *(source_text.read(_place_of(spec)) for spec in specs if spec)])
    return guessing.of_module(source)


def import_file(path: str | os.PathLike[str], *, era: str | None = None) -> ModuleType:
    """Import a file or a package folder of unmodified Keras 2 source.

    Args:
        path: A `.py` file, or a folder with an `__init__.py`.
        era: Such as `"keras-2.2"`, `"tf-1.15"` or `"tf-2.15"`. It decides the versions that the code sees, and
            the generation of optimizers in `keras.optimizers`. By default it is guessed from the source.
    """
    return import_with_importer(path, era)[0]


def import_with_importer(
    path: str | os.PathLike[str], era: str | None = None, *, follows_files: bool = False
) -> tuple[ModuleType, Importer]:
    """`import_file`, and the importer that has all else that the code brought. See `Era` for `follows_files`."""
    path = Path(path).resolve()
    if not (path / "__init__.py" if path.is_dir() else path).is_file():
        what = "has no __init__.py" if path.is_dir() else "does not exist"
        raise MigrationError(f"{path} {what}.", "Name a Python file, or the folder of a package.")
    top = outermost(path)
    importer = Importer(replace(_choose(era, top), follows_files=follows_files), [top.parent])
    if top.is_file():
        spec = importlib.util.spec_from_file_location(top.stem, top, loader=SourceFileLoader(top.stem, str(top)))
    else:
        spec = importlib.util.spec_from_file_location(
            top.name, top / "__init__.py", submodule_search_locations=[str(top)]
        )
    module = importer.load(spec)  # type: ignore[arg-type]
    inner = path.relative_to(top).with_suffix("").parts if path != top else ()
    if inner:
        module = importer.import_module(".".join((top.name, *inner)).removesuffix(".__init__"))
    return module, importer


def import_module(name: str, *, era: str | None = None) -> ModuleType:
    """Like `import_file`, for a module on `sys.path`."""
    importlib.invalidate_caches()
    top, *inner = name.split(".")
    spec = PathFinder.find_spec(top)
    if spec is None:
        raise ModuleNotFoundError(f"No module named {top!r}. Install it with `pip install --no-deps`.", name=top)
    importer = Importer(_choose(era, _place_of(spec)))
    module = importer.load(spec)
    return importer.import_module(name) if inner else module
