"""From a path to a `Source`, whatever the container.

This is the boundary at which a file is validated. Code that gets a `Source` may rely on its form, so an
error there is a bug of ours, and not a fault of the file.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from legacy_opt import recursion
from legacy_opt.errors import MigrationError
from legacy_opt.files import changes
from legacy_opt.files.config import graph, inputs, keras1, recognition, spellings, tree
from legacy_opt.files.config.layer_shapes import Settings
from legacy_opt.files.config.tree import Model
from legacy_opt.files.config.unwrapping import plain_config
from legacy_opt.files.containers.contents import Contents, FlatWeights, WeightStore, as_damaged_file
from legacy_opt.files.containers.detect import read_contents
from legacy_opt.files.containers.text import read_optimizer_argument
from legacy_opt.files.findings import Findings
from legacy_opt.files.origin import STAMP, Origin, identify
from legacy_opt.files.source import Source
from legacy_opt.files.supplied import NOTHING, Supplied
from legacy_opt.files.training import matching, settings
from legacy_opt.files.training.objectives import LossArgument
from legacy_opt.files.training.settings import OptimizerArgument
from legacy_opt.files.weights import fitting, layouts, sharing, vocabularies
from legacy_opt.paths import PathLike


@contextmanager
def open_source(
    path: PathLike,
    *,
    weights: PathLike | None = None,
    optimizer: OptimizerArgument | None = None,
    loss: LossArgument | None = None,
    supplied: Supplied = NOTHING,
    training_too: bool = True,
) -> Iterator[Source]:
    """Describe an old model. Its arrays can be read until the context ends.

    Args:
        path: An H5 file, a `.keras` archive, a SavedModel or an architecture.
        weights: An H5 file or a TF checkpoint that takes the place of the source's weights.
        optimizer: A config, as a dictionary, JSON or the path of JSON, in place of the source's.
        loss: A name or a config, in place of the source's.
        supplied: The names in the user's code.
        training_too: False leaves out the loss, the optimizer and its state.
    """
    with ExitStack() as stack:
        found = read_contents(path, stack)
        if found.model is None:
            raise MigrationError(
                f"{path} holds weights, but no architecture.",
                "Save that from the code that built the model (`model.to_json()`), then run: "
                f"keras-migrate convert model.json --weights {path}",
            )
        if weights is not None:
            found = _with_weights(found, read_contents(weights, stack))
        if found.weights is None:
            raise MigrationError(
                f"{path} holds an architecture, but no weights.", "Name the H5 file or TF checkpoint with --weights."
            )
        given = read_optimizer_argument(optimizer)
        compiled = settings.compile_settings(plain_config(found.training))
        source, written_by = _read_architecture(found, compiled, supplied)
        _read_weights(source, found.weights, written_by)
        if training_too:
            with as_damaged_file(weights or path):
                source.state = found.weights.optimizer_state()
            _read_training(source, compiled, given, loss, written_by)
        else:
            source.findings.gaps.clear()
        if source.optimizer is None:
            layouts.sum_cudnn_biases(source.model, source.weights)
        with recursion.room_for(graph.longest_chain(source.model)):
            yield source


def _with_weights(found: Contents, other: Contents) -> Contents:
    if other.weights is None:
        raise MigrationError(f"{other.path} holds no weights.", "--weights takes an H5 file or a TF checkpoint.")
    return replace(
        found,
        containers=found.containers + other.containers,
        files=found.files + other.files,
        weights=other.weights,
        training=other.training or found.training,
        keras_version=found.keras_version or other.keras_version,
        backend=other.backend or found.backend,
    )


def _written_by(found: Contents, model: Model, compiled: Settings) -> Origin:
    backend = found.backend
    if backend is None and isinstance(found.weights, FlatWeights):
        backend = found.weights.likely_backend()
    initializers = [
        value for layer in model.walk() for key, value in layer.settings.items() if key.endswith("initializer")
    ]
    return identify(
        found.keras_version or (None if keras1.looks_like_keras1(model) else "2.15.0"),
        backend,
        tensorflow=found.tensorflow,
        initializers_have_dtype=any("dtype" in tree.arguments_of(value) for value in initializers),
        optimizer=tree.arguments_of(compiled["optimizer_config"]) if compiled.get("optimizer_config") else None,
        training_keys=list(compiled),
    )


def _read_architecture(found: Contents, compiled: Settings, supplied: Supplied) -> tuple[Source, Origin]:
    """Returns the source without weights, and the release that wrote the file."""
    root = tree.parse(plain_config(found.model))
    model = root if isinstance(root, Model) else inputs.around_subclass(root, found.inputs)
    written_by, findings = _written_by(found, model, compiled), Findings()
    stamp = model.settings.pop(STAMP, None)
    if written_by.has(changes.KERAS_1_SPELLING):
        keras1.upgrade(model, findings)
    spellings.modernize(model, findings)
    recognition.recognize(model, supplied)
    for part in model.models():
        graph.renumber(part)
        graph.graph_of(part)
    origin = Origin.from_stamp(stamp) if stamp else written_by
    source = Source(found.path, origin, model, [], found.containers, found.files, findings=findings)
    source.saved_again = bool(stamp)
    return source, written_by


def _read_weights(source: Source, store: WeightStore, written_by: Origin) -> None:
    model = source.model
    with as_damaged_file(source.path):
        weights = store.bind(model, written_by)
    vocabularies.require_words(model)
    layouts.apply(model, weights, written_by, source.findings)
    source.weights = sharing.tie(model, weights)
    inputs.make_explicit(model, fitting.first_kernel_shape(model, source.weights), source.findings)
    fitting.check_shapes(model, source.weights)


def _read_training(
    source: Source, compiled: Settings, optimizer: Settings | None, loss: LossArgument | None, written_by: Origin
) -> None:
    source.optimizer = settings.read_optimizer(compiled, optimizer, source.state, source.origin)
    source.objectives = settings.read_objectives(compiled, loss, source.optimizer, source.model, source.findings)
    source.state = matching.match_state(
        source.optimizer,
        source.state,
        source.weights,
        source.findings,
        sorted_by_name=matching.sorts_by_name(written_by),
        was_never_saved=not source.containers[-1].saves_optimizer_v2,
    )
