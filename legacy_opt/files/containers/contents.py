"""One reader for each container. They return what it holds, as it is stored."""

import struct
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import h5py
import yaml
from google.protobuf.message import DecodeError

from legacy_opt.errors import MigrationError, first_line
from legacy_opt.files.containers import hdf5, text
from legacy_opt.files.containers.checkpoint import Checkpoint
from legacy_opt.files.containers.detect import sniff
from legacy_opt.files.containers.keras_zip import Archive, WeightTree
from legacy_opt.files.containers.saved_model import read_metadata
from legacy_opt.files.origin import parse_version
from legacy_opt.files.source import Array
from legacy_opt.files.weights import binding as h5_weights
from legacy_opt.paths import PathLike

# What the parsers raise on data of the wrong form.
MALFORMED = (
    ArithmeticError, AttributeError, DecodeError, EOFError, LookupError, OSError, RuntimeError, StopIteration,
    TypeError, ValueError, struct.error, yaml.YAMLError, zipfile.BadZipFile, zlib.error,
)  # fmt: skip


class AlreadyKeras3Error(MigrationError):
    def __init__(self, path: PathLike, _remedy: str = "") -> None:
        super().__init__(f"{path} was saved by Keras 3 already.", "Open it with `keras.saving.load_model`.")


@dataclass
class Contents:
    """What one container holds. Weights are flat lists by layer, or a tree."""

    container: str
    files: list[Path]
    model: Any = None
    training: Any = None
    keras_version: str | None = None
    backend: str | None = None
    tensorflow: str | None = None
    weights: dict[str, list[Array]] | Checkpoint | WeightTree | None = None
    optimizer_arrays: list[Array] = field(default_factory=list)
    inputs: list[tuple[list[int | None], str]] = field(default_factory=list)


def _read_h5(path: Path, stack: ExitStack) -> Contents:
    file = hdf5.open_hdf5(path, path.stat().st_size, stack)
    found = Contents("H5", [path])
    found.keras_version, found.backend = (hdf5.text_attribute(file, key) for key in ("keras_version", "backend"))
    found.model, found.training = (
        text.parse_json(config) if (config := hdf5.text_attribute(file, key)) else None
        for key in ("model_config", "training_config")
    )
    group = file.get("model_weights", file)
    if hdf5.name_list(group, "layer_names"):
        found.weights = h5_weights.weight_lists(group)
    elif "vars" in file:
        found.weights = WeightTree(file)
    elif "nb_layers" in file.attrs:
        raise MigrationError(f"{path} is from Keras 0.x.", "Load it with Keras 1.0, and save it again.")
    elif found.model is None:
        raise MigrationError(
            f"{path} is an HDF5 file, but holds no Keras model or weights.", "Check that this is the right file."
        )
    if isinstance(saved := file.get("optimizer_weights"), h5py.Group):
        found.optimizer_arrays = [hdf5.lazy_array(saved, key) for key in hdf5.name_list(saved, "weight_names")]
    return found


def _read_archive(path: Path, stack: ExitStack) -> Contents:
    archive = Archive(path, stack)
    version = str(archive.json("metadata.json")["keras_version"])
    if parse_version(version) >= (3,):
        raise AlreadyKeras3Error(path)
    model = archive.json("config.json")
    shape = (model.get("build_config") or {}).get("input_shape")
    found = Contents(".keras archive", [path], model, model.get("compile_config"), version, weights=archive.weights())
    found.inputs = [(shape, "float32")] if isinstance(shape, list) and isinstance(shape[-1], int) else []
    return found


def _read_saved_model(path: Path, stack: ExitStack) -> Contents:
    metadata = read_metadata(path)
    root, checkpoint = metadata.root, Checkpoint(path / "variables" / "variables", metadata)
    model = root.get("model_config") or {"class_name": root["class_name"], "config": root.get("config", {})}
    model.setdefault("config", {})
    if isinstance(model.get("config"), dict) and root.get("build_input_shape") and model["class_name"] == "Sequential":
        model["config"].setdefault("build_input_shape", root["build_input_shape"])
    files = metadata.files + checkpoint.bundle.files
    return Contents(
        "SavedModel",
        files,
        model,
        root.get("training_config"),
        root.get("keras_version"),
        None,
        metadata.tensorflow,
        checkpoint,
        inputs=metadata.inputs,
    )


def _read_checkpoint(path: Path, stack: ExitStack) -> Contents:
    checkpoint = Checkpoint(path)
    return Contents("TF checkpoint", checkpoint.bundle.files, weights=checkpoint)


def _read_text(path: Path, stack: ExitStack) -> Contents:
    model = text.read_document(path)
    if not isinstance(model, dict) or "class_name" not in model:
        raise MigrationError(
            f"{path} is not a Keras model.",
            "Expected an H5 file, a .keras archive, a SavedModel folder, or an architecture in JSON or YAML.",
        )
    version = model.get("keras_version")
    return Contents("architecture", [path], model, None, version and str(version), model.get("backend"))


_READERS: dict[str, Callable[[Path, ExitStack], Contents]] = {
    "h5": _read_h5,
    "archive": _read_archive,
    "saved_model": _read_saved_model,
    "checkpoint": _read_checkpoint,
    "text": _read_text,
}


@contextmanager
def blaming(path: PathLike) -> Iterator[None]:
    """Turn what a parser raises on malformed data into a refusal."""
    try:
        yield
    except MigrationError:
        raise
    except MALFORMED as error:
        detail = f"{error} is missing" if isinstance(error, KeyError) else first_line(error)
        raise MigrationError(
            f"{path} is damaged, or was not written by Keras ({detail}).", "Get a fresh copy."
        ) from error


def read_contents(path: PathLike, stack: ExitStack) -> tuple[Contents, Path]:
    with blaming(path):
        kind, proper = sniff(Path(path))
        found = _READERS[kind](proper, stack)
    if parse_version(found.keras_version or "") >= (3,):
        raise AlreadyKeras3Error(path)
    return found, proper
