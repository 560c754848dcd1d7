"""Joins an architecture with its weights, which may come from two files, or from a file and from code."""

from contextlib import ExitStack
from dataclasses import replace

from legacy_opt.errors import MigrationError
from legacy_opt.files import code_nearby
from legacy_opt.files.built import Built
from legacy_opt.files.config.unwrapping import plain_config
from legacy_opt.files.containers.checkpoint import Checkpoint
from legacy_opt.files.containers.contents import Contents
from legacy_opt.files.containers.detect import read_contents
from legacy_opt.files.containers.flat_weights import FlatWeights
from legacy_opt.files.training import output_names
from legacy_opt.files.training.settings import compile_settings
from legacy_opt.paths import PathLike


def assemble(
    path: PathLike,
    stack: ExitStack,
    *,
    weights: PathLike | None,
    built: Built | None,
    select: str | None,
    by_name: bool,
) -> Contents:
    """Contents with both a model and weights. The arguments are those of `open_source`."""
    found = read_contents(path, stack)
    if built:
        found = _with_built(found, built)
    if found.model is None:
        raise _no_architecture(found)
    if weights is not None:
        found = _with_weights(found, read_contents(weights, stack))
    if found.weights is None:
        raise MigrationError(
            f"{path} holds an architecture, but no weights.", "Name the H5 file or TF checkpoint with --weights."
        )
    if select is not None:
        if not isinstance(found.weights, Checkpoint):
            raise MigrationError("--select picks objects of a TF checkpoint, and this file has none.", "Leave it out.")
        found.weights.select(select)
    if isinstance(found.weights, FlatWeights):
        found.weights.is_separate = bool(built or weights)
    if by_name:
        if not isinstance(found.weights, FlatWeights):
            raise MigrationError(
                "--by-name picks layers of an H5 file, and these weights are in none.", "Leave it out."
            )
        found.weights.by_name = True
    return found


def _with_built(found: Contents, built: Built) -> Contents:
    """A file's own training config wins, since it has the rate that training had reached."""
    if built.whole and isinstance(found.weights, FlatWeights):
        found.weights.gather(built.whole.name, built.whole.parts, built.whole.own, built.whole.of_metrics)
    training = built.training
    if found.training:
        saved = compile_settings(plain_config(found.training))
        names = output_names.of_config(plain_config(found.model)), output_names.of_config(built.model)
        training = output_names.for_other_names(saved, *names)
    return replace(found, model=built.model, training=training, files=found.files + built.files)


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
        notes=found.notes + other.notes,
    )


def _no_architecture(found: Contents) -> MigrationError:
    path = found.archive or found.path
    lines = [f"{path} holds weights, but no architecture."]
    if isinstance(found.weights, Checkpoint) and not found.weights.graph.is_network(0):
        lines += [f"  {line}" for line in found.weights.graph.describe()]
    if commands := code_nearby.suggestions(path):
        remedy = ["Name the code that builds the model, which is then run. Some lies nearby:"]
    else:
        remedy = ["Name the function, class or variable that builds the model in your code, which is then run:"]
        commands = [f"keras-migrate convert {path} --build FILE.py:NAME"]
    remedy += [f"  {command}" for command in commands]
    remedy += ["Or, with an architecture in JSON or YAML:", f"  keras-migrate convert model.json --weights {path}"]
    return MigrationError("\n".join(lines), "\n".join(remedy))
