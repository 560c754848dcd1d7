"""Starts an old script or module, as `python` did. It takes over the process."""

import re
import runpy
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.machinery import PathFinder
from pathlib import Path

from legacy_opt.errors import MigrationError
from legacy_opt.old_code import guessing, source_text

_IMPORTED = re.compile(r"^\s*(?:from\s+(\w+)|import\s+([\w., ]+))", re.MULTILINE)


@dataclass(frozen=True)
class Program:
    """Attributes:
    place: The script, or the file or folder of a module's top package.
    folder: What Python puts first on `sys.path`.
    module: The name for `python -m`.
    """

    place: Path
    folder: Path
    module: str | None = None

    def guess(self) -> guessing.Guess:
        return guessing.of_script(with_helpers(source_text.read(self.place), self.folder), self.folder)

    def run(self, arguments: Sequence[str]) -> None:
        sys.argv = [str(self.place), *arguments]
        sys.path.insert(0, str(self.folder))
        if self.module:
            runpy.run_module(self.module, run_name="__main__", alter_sys=True)
        else:
            runpy.run_path(str(self.place), run_name="__main__")


def with_helpers(source: str, folder: Path) -> str:
    """`source`, and that of the modules and packages in `folder` that it imports, at any depth."""
    texts, places = [source], set[Path]()
    for text in texts:
        listed = (part for found in _IMPORTED.findall(text) for part in "".join(found).split(","))
        for name in {re.split(r"\W", part.strip())[0] for part in listed} - {""}:
            fresh = [path for path in (folder / f"{name}.py", folder / name) if path.exists() and path not in places]
            places.update(fresh)
            texts += map(source_text.read, fresh)
    return "\n".join(texts)


def of_script(path: Path) -> Program:
    if not path.is_file():
        raise MigrationError(f"{path} is not a file.", "Name the Python script to run, or a module after -m.")
    source_text.compile_file(path, tf1=False)  # A script for Python 2 is refused before anything is set up.
    return Program(path, path.resolve().parent)


def of_module(name: str) -> Program:
    folder, place, search = Path.cwd(), None, [str(Path.cwd()), *sys.path]
    for part in name.split("."):  # `find_spec` of the whole name would import its packages, before their era.
        spec = PathFinder.find_spec(part, search) if part else None
        if spec is None:
            raise MigrationError(f"There is no module {name}.", "Run this from the folder that holds its package.")
        search = list(spec.submodule_search_locations or ())
        place = place or Path(search[0] if search else spec.origin or "")
    if search and PathFinder.find_spec("__main__", search) is None:
        raise MigrationError(f"{name} is a package without a __main__.py.", "Name a module in it.")
    assert place is not None
    return Program(place, folder, name)
