"""Finds the models among files and folders, and pairs architectures with their weights."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from enum import Enum, auto
from itertools import chain, count
from pathlib import Path
from typing import NamedTuple

import h5py

from legacy_opt.errors import MigrationError
from legacy_opt.files.containers.contents import AlreadyKeras3Error
from legacy_opt.files.containers.detect import read_contents
from legacy_opt.files.reader import open_source
from migration.writing.output import stem

_MODEL_SUFFIXES = (".h5", ".hdf5", ".hd5", ".hdf", ".keras", ".model")
_PACKED_SUFFIXES = (".tar", ".tgz", ".gz", ".bz2", ".xz")
_TEXT_SUFFIXES = (".json", ".yaml", ".yml")


class Job(NamedTuple):
    """One model to convert.

    Attributes:
        relative: Its output's place below the output folder.
        error: What kept discovery from finding out what the source is. It is to be reported.
    """

    source: Path
    weights: Path | None
    relative: Path
    error: Exception | None = None


class _Role(Enum):
    """What a file can contribute to a job."""

    MODEL = auto()
    ARCHITECTURE = auto()
    WEIGHTS = auto()
    UNRELATED = auto()


class _Found(NamedTuple):
    """A job whose output has no name yet, but a `stem` that it would prefer."""

    source: Path
    weights: Path | None
    stem: str
    error: Exception | None = None


def _is_saved_model(folder: Path) -> bool:
    return os.path.exists(folder / "saved_model.pb")  # Unlike `Path.exists`, this never raises. Reading will.


def _unreadable(path: Path, error: OSError) -> MigrationError:
    remedy = "Check its permissions." if isinstance(error, PermissionError) else "Check the path."
    return MigrationError(f"{path} cannot be read: {error.strerror}.", remedy)


def _role(path: Path, *, named: bool) -> tuple[_Role, Path]:
    """The role of a file, and its proper path. A broken file counts as a model, so that it is reported."""
    if not named and path.suffix.lower() in _PACKED_SUFFIXES and "model" not in path.name.lower():
        return _Role.UNRELATED, path  # To look into an archive of data could take hours.
    try:
        with ExitStack() as stack:
            found = read_contents(path, stack)
            found.path = found.archive or found.path
    except AlreadyKeras3Error:
        return _Role.MODEL if named else _Role.UNRELATED, path
    except MigrationError:
        return _Role.MODEL if _should_be_a_model(path) or named else _Role.UNRELATED, path
    if found.model is None:
        return _Role.WEIGHTS, found.path
    if found.weights is None:
        config = found.model.get("config") if isinstance(found.model, dict) else None
        has_layers = isinstance(config, list) or (isinstance(config, dict) and "layers" in config)
        return _Role.ARCHITECTURE if has_layers or named else _Role.UNRELATED, found.path
    return _Role.MODEL, found.path


def _should_be_a_model(path: Path) -> bool:
    """Whether a file that holds no model was meant to. If it cannot even be read, nobody can tell, and this raises."""
    suffix = path.suffix.lower()
    has_a_models_name = suffix in (*_MODEL_SUFFIXES, ".index")
    try:
        if not path.is_file():
            return path.is_dir() or has_a_models_name
        with path.open("rb") as file:
            file.seek(max(path.stat().st_size - 4096, 0))
            tail = file.read(4096)
    except OSError as error:
        raise _unreadable(path, error) from error
    return has_a_models_name or h5py.is_hdf5(path) or (suffix in _TEXT_SUFFIXES and b"keras_version" in tail)


def _fits(architecture: Path, weights: Path) -> bool:
    try:
        with open_source(architecture, weights=weights):
            return True
    except MigrationError:
        return False


def _architecture_for(weights: Path, architectures: Sequence[Path], unread: Sequence[Path]) -> Path | None:
    """The architecture that the weights belong to. It may be among the `unread` files, and is then unknown."""
    rivals = [path for path in unread if path.suffix.lower() in _TEXT_SUFFIXES]
    fitting = [path for path in architectures if _fits(path, weights)]
    if len(fitting) == 1 and not rivals:
        return fitting[0]
    # Equal shapes do not make equal models, so among several only a name decides.
    namesakes = [path for path in (*architectures, *rivals) if stem(weights).startswith(stem(path))]
    closest = max(reversed(namesakes), key=lambda path: len(stem(path)), default=None)
    return None if closest in rivals else closest


def _pair(entries: Sequence[Path], *, named: bool) -> Iterator[_Found]:
    """Yield the models that the entries of one folder make. An error concerns its own entry only."""
    roles: dict[_Role, dict[Path, None]] = {role: {} for role in _Role}  # Ordered sets of proper paths.
    unread = []
    for entry in entries:
        try:
            role, proper = _role(entry, named=named)
            roles[role][proper] = None
        except Exception as error:
            unread.append(entry)
            yield _Found(entry, None, stem(entry), error)
    for model in roles[_Role.MODEL]:
        yield _Found(model, None, stem(model))
    pairs = {}
    for weights in roles[_Role.WEIGHTS]:
        try:
            pairs[weights] = _architecture_for(weights, list(roles[_Role.ARCHITECTURE]), unread)
        except Exception as error:
            yield _Found(weights, None, stem(weights), error)
    uses = Counter(pairs.values())
    for weights, architecture in pairs.items():
        if architecture is None:
            yield _Found(weights, None, stem(weights))
        else:
            yield _Found(architecture, weights, stem(architecture if uses[architecture] == 1 else weights))
    for architecture in roles[_Role.ARCHITECTURE]:
        if not uses[architecture]:
            yield _Found(architecture, None, stem(architecture))


def _walk(root: Path, skip: str | None) -> Iterator[_Found]:
    """Yield the models of a tree, apart from hidden ones and those in the folder `skip`, and its unreadable folders."""
    errors: list[OSError] = []
    for folder, folders, files in os.walk(root, onerror=errors.append):
        inside = [
            Path(folder, name)
            for name in sorted(folders)
            if not name.startswith(".") and os.path.realpath(Path(folder, name)) != skip
        ]
        folders[:] = [path.name for path in inside if not _is_saved_model(path)]
        visible = [
            Path(folder, name)
            for name in sorted(files)
            if not name.startswith(".") and name != "checkpoint" and ".data-0" not in name
        ]
        yield from _pair([*filter(_is_saved_model, inside), *visible], named=False)
    for error in errors:
        path = Path(error.filename)
        yield _Found(path, None, path.name, _unreadable(path, error))


def _output_names(found: _Found) -> Iterator[str]:
    """The names that an output may take, best first and without end."""
    names = [f"{found.stem}.keras"]
    if found.source.suffix.lower() == ".keras":
        names.append(f"{found.stem}.keras3.keras")
    whole = (found.weights or found.source).name
    return chain(names, [f"{whole}.keras"], (f"{whole}.{number}.keras" for number in count(2)))


def discover(paths: Sequence[Path], output: Path | None = None) -> list[Job]:
    """The jobs among `paths`. Their outputs mirror the tree below the deepest folder that holds all of them."""
    trees = [path for path in paths if os.path.isdir(path) and not _is_saved_model(path)]
    named = [path for path in paths if path not in trees]
    base = Path(os.path.commonpath([os.path.abspath(path if path in trees else path.parent) for path in paths]))
    real_output = os.path.realpath(output) if output else None
    found: list[_Found] = []
    for parent in dict.fromkeys(path.parent for path in named):
        found += _pair([path for path in named if path.parent == parent], named=True)
    for tree in trees:
        found += _walk(tree, real_output)

    def folder_of(entry: _Found) -> Path:
        source = Path(os.path.abspath(entry.source))
        return Path() if source == base else source.parent.relative_to(base)  # The base itself may be unreadable.

    taken: set[tuple[Path, str]] = set()
    if real_output in (None, os.path.realpath(base)):  # The outputs land among the sources.
        taken = {(folder_of(entry), entry.source.name.lower()) for entry in found}
    jobs = []
    for entry in dict.fromkeys(found):
        folder = folder_of(entry)
        name = next(name for name in _output_names(entry) if (folder, name.lower()) not in taken)
        taken.add((folder, name.lower()))
        jobs.append(Job(entry.source, entry.weights, (folder if output else entry.source.parent) / name, entry.error))
    return jobs
