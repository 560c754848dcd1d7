"""From a path to a `Source`, whatever the container."""

import os
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import h5py
import yaml
from google.protobuf.message import DecodeError

from legacy_opt import recursion
from legacy_opt.errors import MigrationError, first_line
from legacy_opt.files import (
    architecture,
    graph,
    h5_weights,
    hdf5,
    inputs,
    keras1,
    layouts,
    sharing,
    spellings,
    state,
    text,
    training,
    vocabulary,
)  # fmt: skip
from legacy_opt.files.archive import Archive, WeightTree
from legacy_opt.files.checkpoint import Checkpoint
from legacy_opt.files.origin import STAMP, Origin, identify, parse_version
from legacy_opt.files.plain import plain_config
from legacy_opt.files.saved_model import read_metadata
from legacy_opt.files.sniff import sniff
from legacy_opt.files.source import Array, Config, OptimizerState, Source

PathLike = str | os.PathLike[str]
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


@contextmanager
def open_source(
    path: PathLike,
    *,
    weights: PathLike | None = None,
    optimizer: Any = None,
    loss: Any = None,
    training_too: bool = True,
) -> Iterator[Source]:
    """Describe an old model. Its arrays can be read until the context ends.

    Args:
        path: An H5 file, a `.keras` archive, a SavedModel or an architecture.
        weights: An H5 file or a TF checkpoint that takes the place of the source's weights.
        optimizer: A config, as a dictionary, JSON or the path of JSON, in place of the source's.
        loss: A name or a config, in place of the source's.
        training_too: False leaves out the loss, the optimizer and its state.
    """
    with ExitStack() as stack:
        found, proper = read_contents(path, stack)
        if found.model is None:
            raise MigrationError(
                f"{path} holds weights, but no architecture.",
                "Save that from the code that built the model (`model.to_json()`), then run: "
                f"keras-migrate convert model.json --weights {path}",
            )
        if weights is not None:
            found = _with_weights(found, read_contents(weights, stack)[0], weights)
        if found.weights is None:
            raise MigrationError(
                f"{path} holds an architecture, but no weights.", "Name the H5 file or TF checkpoint with --weights."
            )
        given = training.read_optimizer_argument(optimizer)
        with blaming(path):
            source = _describe(proper, found, given, loss, training_too)
        with recursion.room_for(graph.longest_chain(source.model)):
            yield source


def _with_weights(found: Contents, other: Contents, path: PathLike) -> Contents:
    if other.weights is None:
        raise MigrationError(f"{path} holds no weights.", "--weights takes an H5 file or a TF checkpoint.")
    return replace(
        found,
        container=f"{found.container} with {other.container}",
        files=found.files + other.files,
        weights=other.weights,
        optimizer_arrays=other.optimizer_arrays,
        training=other.training or found.training,
        keras_version=found.keras_version or other.keras_version,
        backend=other.backend or found.backend,
    )


def _origin(found: Contents, model: Config, compiled: Config | None) -> Origin:
    backend = found.backend
    if backend is None and isinstance(found.weights, dict) and found.weights:
        names = [array.name for arrays in found.weights.values() for array in arrays]
        backend = "tensorflow" if any(":" in name for name in names) else "theano"
    version = found.keras_version or (None if keras1.looks_like_keras1(model) else "2.15.0")
    initializers = [
        v for layer in architecture.all_layers(model) for k, v in layer["config"].items() if k.endswith("initializer")
    ]
    return identify(
        version,
        backend,
        tensorflow=found.tensorflow,
        initializers_have_dtype=any(isinstance(v, dict) and "dtype" in v.get("config", ()) for v in initializers),
        optimizer=(compiled or {}).get("optimizer_config"),
        training=compiled,
    )


def _describe(path: Path, found: Contents, optimizer: Config | None, loss: Any, training_too: bool) -> Source:
    model, compiled = plain_config(found.model), plain_config(found.training)
    architecture.tidy(model)
    if not architecture.is_model(model):
        model = architecture.around_subclass(model, found.inputs)
    written_by = _origin(found, model, compiled)
    stamp = model["config"].pop(STAMP, None)
    source = Source(path, found.container, Origin.from_stamp(stamp) if stamp else written_by, model, files=found.files)
    source.container = "legacy_opt H5" if stamp and found.container == "H5" else found.container
    is_keras1 = written_by.standalone and written_by.keras < (2,)
    if is_keras1:
        keras1.upgrade(model)
    source.layouts = ["keras1-config"] * is_keras1 + spellings.modernize(model)
    for layer in architecture.all_layers(model):
        if layer["config"].pop("dropped_word_dropout", None):
            source.gaps.append(
                f"Embedding {architecture.name_of(layer)!r} dropped whole words in training, which no later Keras does."
            )
        if architecture.is_model(layer):
            graph.renumber(layer)
            graph.graph_of(layer)
    if isinstance(found.weights, dict):
        weights = h5_weights.bind(model, found.weights, keras1=is_keras1)
        source.state = OptimizerState(listed=found.optimizer_arrays)
    elif found.weights is not None:
        weights = found.weights.bind(model)
        source.state = found.weights.optimizer_state()
    vocabulary.require_words(model)
    source.layouts += layouts.apply(model, weights, written_by, keras1=is_keras1)
    source.weights = sharing.tie(model, weights)
    source.notes += inputs.make_explicit(model, source.weights)
    if training_too:
        training.describe(source, compiled, optimizer, loss)
        state.resolve(source)
    else:
        source.state, source.gaps = OptimizerState(), []
    if source.optimizer is None:
        layouts.sum_cudnn_biases(model, source.weights)

    return source
