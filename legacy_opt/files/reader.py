"""From a path to a `Source`, whatever the container."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from legacy_opt import recursion
from legacy_opt.errors import MigrationError
from legacy_opt.files import changes
from legacy_opt.files.config import graph, inputs, keras1, spellings
from legacy_opt.files.config import tree as architecture
from legacy_opt.files.config.tree import Config
from legacy_opt.files.config.unwrapping import plain_config
from legacy_opt.files.containers.contents import Contents, blaming, read_contents
from legacy_opt.files.origin import STAMP, Origin, identify
from legacy_opt.files.source import OptimizerState, Source
from legacy_opt.files.training import matching as state
from legacy_opt.files.training import settings as training
from legacy_opt.files.weights import binding as h5_weights
from legacy_opt.files.weights import layouts, sharing
from legacy_opt.files.weights import vocabularies as vocabulary
from legacy_opt.paths import PathLike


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
    is_keras1 = written_by.has(changes.KERAS_1_SPELLING)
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
