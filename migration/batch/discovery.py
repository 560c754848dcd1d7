"""Finds the models among files and folders, and pairs architectures with their weights."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from legacy_opt.errors import MigrationError
from legacy_opt.files.containers import AlreadyKeras3Error, read_contents
from legacy_opt.files.reader import open_source
from legacy_opt.files.sniff import sniff

_MODEL_SUFFIXES = (".h5", ".hdf5", ".hd5", ".hdf", ".keras", ".model")
_TEXT_SUFFIXES = (".json", ".yaml", ".yml")


class Job(NamedTuple):
    """`relative` is the output's place below the output folder."""

    source: Path
    weights: Path | None
    relative: Path


def _is_saved_model(folder: Path) -> bool:
    return (folder / "saved_model.pb").exists()


def _role(path: Path, *, named: bool) -> tuple[str | None, Path]:
    """`model`, `architecture` or `weights`. A broken file counts as a model, so that it is reported."""
    try:
        with ExitStack() as stack:
            found, proper = read_contents(path, stack)
    except AlreadyKeras3Error:
        return "model" if named else None, path
    except MigrationError:
        return "model" if named or _should_be_a_model(path) else None, path
    if found.model is None:
        return "weights", proper
    if found.weights is None:
        is_architecture = isinstance(config := found.model.get("config"), list) or "layers" in (config or ())
        return "architecture" if is_architecture or named else None, proper
    return "model", proper


def _should_be_a_model(path: Path) -> bool:
    if path.is_dir() or path.suffix.lower() in (*_MODEL_SUFFIXES, ".index"):
        return True
    try:
        return sniff(path)[0] == "h5" or (
            path.suffix.lower() in _TEXT_SUFFIXES and b"keras_version" in path.read_bytes()[-4096:]
        )
    except MigrationError:
        return False  # Some other kind of file, which nobody took for a model.


def _fits(architecture: Path, weights: Path) -> bool:
    try:
        with open_source(architecture, weights=weights):
            return True
    except MigrationError:
        return False


def _pair(entries: Sequence[Path], *, named: bool) -> Iterator[tuple[Path, Path | None, str]]:
    """For the entries of one folder: each source, its weights, and the stem of its output."""
    roles: dict[str | None, dict[Path, None]] = {"model": {}, "architecture": {}, "weights": {}, None: {}}
    for entry in entries:
        role, proper = _role(entry, named=named)
        roles[role][proper] = None
    yield from ((path, None, _stem(path)) for path in roles["model"])
    pairs = {}
    for weights in roles["weights"]:
        fitting = [architecture for architecture in roles["architecture"] if _fits(architecture, weights)]
        namesakes = [
            architecture for architecture in roles["architecture"] if _stem(weights).startswith(architecture.stem)
        ]
        # Equal shapes do not make equal models, so among several only a name decides.
        chosen = fitting if len(fitting) == 1 else sorted(namesakes, key=lambda path: len(path.stem))[-1:]
        pairs[weights] = chosen[0] if chosen else None
    uses = Counter(pairs.values())
    for weights, architecture in pairs.items():
        yield (
            (architecture, weights, _stem(architecture if uses[architecture] == 1 else weights))
            if architecture
            else (weights, None, _stem(weights))
        )
    yield from ((path, None, _stem(path)) for path in roles["architecture"] if not uses[path])


def _stem(path: Path) -> str:
    return path.stem if path.is_file() else path.name


def _walk(root: Path, skip: Path | None) -> Iterator[tuple[Path, list[Path]]]:
    for folder, folders, files in os.walk(root):
        inside = [
            Path(folder, name)
            for name in sorted(folders)
            if not name.startswith(".") and Path(folder, name).resolve() != skip
        ]
        folders[:] = [path.name for path in inside if not _is_saved_model(path)]
        visible = [
            Path(folder, name)
            for name in sorted(files)
            if not name.startswith(".") and name != "checkpoint" and ".data-0" not in name
        ]
        yield Path(folder), [*filter(_is_saved_model, inside), *visible]


def discover(paths: Sequence[Path], output: Path | None = None) -> list[Job]:
    """The output mirrors the tree below the deepest folder that holds all of `paths`."""
    trees = [path for path in paths if path.is_dir() and not _is_saved_model(path)]
    named = [path for path in paths if path not in trees]
    base = Path(os.path.commonpath([os.path.abspath(path if path in trees else path.parent) for path in paths]))
    found = [
        entry
        for folder in dict.fromkeys(path.parent for path in named)
        for entry in _pair([p for p in named if p.parent == folder], named=True)
    ]
    for tree in trees:
        found += [
            entry for _, entries in _walk(tree, output and output.resolve()) for entry in _pair(entries, named=False)
        ]
    jobs, taken = [], set()
    for source, weights, stem in dict.fromkeys(found):
        folder = Path(os.path.abspath(source)).parent.relative_to(base)
        names = [f"{stem}.keras", f"{stem}.keras3.keras"] if source.suffix.lower() == ".keras" else [f"{stem}.keras"]
        names += [
            f"{(weights or source).name}.keras",
            *(f"{(weights or source).name}.{number}.keras" for number in range(2, len(found) + 2)),
        ]
        in_place = output is None or output.resolve() == base.resolve()
        sources = {entry[0].name.lower() for entry in found if in_place and entry[0].parent == source.parent}
        name = next(name for name in names if (folder, name.lower()) not in taken and name.lower() not in sources)
        taken.add((folder, name.lower()))
        jobs.append(Job(source, weights, (folder if output else source.parent) / name))
    return jobs
