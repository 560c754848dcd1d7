"""What every container's reader returns, and how it refuses a file."""

import struct
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from google.protobuf.message import DecodeError

from legacy_opt.errors import MigrationError, first_line, is_our_bug
from legacy_opt.files.config.inputs import InputSpec
from legacy_opt.files.config.tree import Model
from legacy_opt.files.findings import Findings, Problem
from legacy_opt.files.origin import Origin
from legacy_opt.files.training.state import OptimizerState
from legacy_opt.files.weights.weight import Weight
from legacy_opt.paths import PathLike


class WeightStore(Protocol):
    """The arrays in a container."""

    def bind(self, model: Model, written_by: Origin) -> list[Weight]:
        """The stored weights of `model`. Vocabularies go into the settings of its layers."""

    def optimizer_state(self) -> OptimizerState:
        """The optimizer's arrays. Call this after `bind`."""

    def report_leftovers(self, findings: Findings) -> None:
        """Report each array that neither of the two has taken, unless it is known to be harmless."""


@dataclass(frozen=True)
class Container:
    """One kind of file.

    Attributes:
        name: For reports.
        locate: Takes a path that exists and its first bytes, which are empty for a folder. Returns the
            proper path of the container that it is, or is a part of, and else None.
        read: Opens that path. Files stay open until the stack is closed.
        old_keras_resumes: Whether the Keras that wrote it restored its optimizer's state on loading.
        saves_optimizer_v2: Whether it has room for the state of an OptimizerV2.
        last_resort: What the user can still do with a model in it that cannot be rebuilt.
    """

    name: str
    locate: Callable[[Path, bytes], Path | None]
    read: Callable[[Path, ExitStack], "Contents"]
    old_keras_resumes: bool = False
    saves_optimizer_v2: bool = True
    last_resort: Callable[[Path], str] | None = None


@dataclass
class Contents:
    """What a container holds. `model` and `training` are configs as stored, and are not validated yet.

    Attributes:
        files: Every file that belongs to it.
        tensorflow: The version of the TensorFlow that wrote it, where it says so.
        inputs: The model's inputs, where the container has them apart from the config.
        archive: The zip or tar file from which it was unpacked. `path` is then a temporary one.
        notes: What the user should know about how it was found.
    """

    path: Path
    files: list[Path]
    model: object = None
    training: object = None
    keras_version: str | None = None
    backend: str | None = None
    tensorflow: str | None = None
    weights: WeightStore | None = None
    inputs: list[InputSpec] = field(default_factory=list)
    containers: list[Container] = field(default_factory=list)
    archive: Path | None = None
    notes: list[str] = field(default_factory=list)


class AlreadyKeras3Error(MigrationError):
    """The file needs no conversion."""


def holder_of(path: Sequence[str]) -> str:
    """The object to name for an array that is left behind. A nested model keeps the optimizer that it once had."""
    return "/".join(path[: path.index("optimizer") + 1]) if "optimizer" in path else path[0]


def left_behind(places: Sequence[str]) -> Problem:
    """The gap for arrays that belong to neither the model nor its optimizer. `places` has the object of each."""
    listing = ", ".join(f"{name!r} ({count})" for name, count in Counter(places).items())
    return Problem(
        f"The file holds arrays of other objects, which are left behind: {listing}.",
        "The model does not use them. If your training does, carry them over by hand.",
    )


class MalformedError(Exception):
    """One of our parsers met data of the wrong form."""


# What decoders without a Python frame of their own raise on bad data.
_DATA_ERRORS = (MalformedError, DecodeError, UnicodeError, struct.error, zlib.error)


@contextmanager
def as_damaged_file(path: PathLike) -> Iterator[None]:
    """Turn what a parser raises on `path` into a refusal. Bugs of ours pass unchanged."""
    try:
        yield
    except (MigrationError, MemoryError):
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.filename is not None:  # The system's, and not a parser's.
            remedy = "Check its permissions." if isinstance(error, PermissionError) else "Check the path."
            raise MigrationError(f"{error.filename} cannot be read: {error.strerror}.", remedy) from error
        if not isinstance(error, _DATA_ERRORS) and is_our_bug(error):
            raise
        raise MigrationError(
            f"{path} is damaged, or was not written by Keras ({first_line(error)}).", "Get a fresh copy."
        ) from error


def require_part(file: Path, folder: Path) -> Path:
    """Refuse a part of a model that is missing, or is a device or a pipe."""
    if not file.is_file():
        raise MigrationError(f"{file} is missing.", f"Copy all of {folder} from where the model was saved.")
    return file
