"""Reads an old checkpoint or H5 file into the user's objects. Everything is matched before anything is assigned."""

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

import keras

from legacy_opt.errors import MigrationError
from legacy_opt.files import changes, releases
from legacy_opt.files.containers import selection
from legacy_opt.files.containers.checkpoint import Checkpoint, scalars_of
from legacy_opt.files.containers.contents import Contents, as_damaged_file
from legacy_opt.files.containers.detect import read_contents
from legacy_opt.files.containers.flat_weights import FlatWeights
from legacy_opt.files.containers.object_graph import ObjectGraph
from legacy_opt.files.training.optimizers import Generation
from legacy_opt.files.training.settings import likely_generation
from legacy_opt.files.training.slots import PlacedSlot
from legacy_opt.files.training.state import OptimizerState
from legacy_opt.paths import PathLike
from migration.building.weights import finalize_statistics
from migration.reporting.restoration import Restoration, Restored
from migration.restoring import groups, optimizers
from migration.restoring.groups import Pair
from migration.restoring.optimizers import Stored

Objects: TypeAlias = keras.Model | Mapping[str, keras.Layer | keras.Optimizer]


@dataclass
class _Matched:
    pairs: list[Pair] = field(default_factory=list)
    optimizers: dict[str, tuple[Stored, keras.Optimizer]] = field(default_factory=dict)
    left: list[str] = field(default_factory=list)


def restore(path: PathLike, objects: Objects) -> Restoration:
    for name, value in objects.items() if isinstance(objects, Mapping) else [("The model", objects)]:
        if not isinstance(value, keras.Layer | keras.Optimizer):
            raise MigrationError(f"{name} is a {type(value).__name__}.", "Pass Keras 3 models, layers and optimizers.")
        if isinstance(value, keras.Layer) and not value.weights:
            raise MigrationError(f"{name} has no weights yet.", "Call it once on a batch.")
    with ExitStack() as stack:
        found = read_contents(path, stack)
        with as_damaged_file(path):
            matched = _match(found, objects)
        states = {name: optimizers.plan(*pair) for name, pair in matched.optimizers.items()}
        values = [pair.array.read() for pair in matched.pairs]  # A wrong checksum shows only now.
        result = Restoration(Path(path), left_behind=matched.left)
        for (array, variable, found_by), value in zip(matched.pairs, values, strict=True):
            variable.assign(value.astype(variable.dtype, copy=False))
            result.arrays.append(Restored(array.name, variable.path, array.shape, found_by))
        for name, (stored, optimizer) in matched.optimizers.items():
            result.arrays += optimizers.assign(stored, states[name], optimizer, name)
            result.problems += optimizers.other_settings(stored, optimizer, name)
    for layer in objects.values() if isinstance(objects, Mapping) else [objects]:
        if isinstance(layer, keras.Layer):
            finalize_statistics(layer)
    return result


def _match(found: Contents, objects: Objects) -> _Matched:
    if isinstance(found.weights, Checkpoint):
        graph = found.weights.graph
        return _in_checkpoint(graph, _named(graph, objects))
    if not isinstance(found.weights, FlatWeights):
        raise MigrationError(
            f"{found.path} is neither an H5 file with weights nor a checkpoint of objects.",
            "Convert it with `migration.convert`, and pass `get_weights()` of the result to your model.",
        )
    if isinstance(objects, Mapping):
        raise MigrationError(
            "An H5 file holds one model.", "Pass that alone, compiled if you want its optimizer filled."
        )
    return _in_h5(found, found.weights, objects)


def _in_h5(found: Contents, flat: FlatWeights, model: keras.Model) -> _Matched:
    marks = releases.Marks(found.keras_version, found.backend or flat.likely_backend(), is_keras1=flat.is_of_keras1())
    origin = releases.candidates(marks)[0]
    if origin.backend == "theano" or origin.has(changes.KERAS_1_SPELLING):
        raise MigrationError(
            f"{origin} laid its weights out in another way.",
            "Convert the file with `migration.convert`, and pass `get_weights()` of the result to your model.",
        )
    matched = _Matched(groups.match(groups.in_h5(flat), groups.in_model(model)))
    state, optimizer = flat.optimizer_state(), getattr(model, "optimizer", None)
    if state.listed and optimizer:
        place = {array: index for index, array in enumerate([*flat.arrays(), *flat.of_model])}
        trained = [pair.variable for pair in sorted(matched.pairs, key=lambda pair: place[pair.array])]
        stored = Stored(
            likely_generation(state, origin), state, [variable for variable in trained if variable.trainable]
        )
        matched.optimizers["optimizer"] = stored, optimizer
    elif state.listed:
        matched.left.append(f"the optimizer's {len(state.listed)} arrays, since the model is not compiled")
    return matched


def _named(graph: ObjectGraph, objects: Objects) -> dict[int, keras.Layer | keras.Optimizer]:
    """The user's objects by their nodes. A model alone stands for the only one, and its optimizer for that one's."""
    listing = "\n".join(["Pass a dictionary with these keys:", *(f"  {line}" for line in graph.describe())])
    if isinstance(objects, Mapping):
        nodes = {name: graph.find(name) for name in objects}
        for name, node in nodes.items():
            if node is None or (node in graph.optimizers) != isinstance(objects[name], keras.Optimizer):
                kind = "optimizer" if isinstance(objects[name], keras.Optimizer) else "model"
                raise MigrationError(f"The checkpoint has no {kind} {name!r}.", listing)
        return {node: objects[name] for name, node in nodes.items() if node is not None}
    if "save_counter" not in graph.children(0):  # `save_weights` wrote it, or `model.save`.
        model = 0
    elif len(tops := [node for node in graph.models if len(graph.paths[node]) == 1]) == 1:
        model = tops[0]
    else:
        raise MigrationError(f"The checkpoint holds {len(tops)} models.", listing)
    named: dict[int, keras.Layer | keras.Optimizer] = {model: objects}
    if getattr(objects, "optimizer", None):
        node = selection.only_optimizer(graph, selection.Selection(model), graph.variables_of(model))
        named |= {} if node is None else {node: objects.optimizer}
    return named


def _in_checkpoint(graph: ObjectGraph, objects: Mapping[int, keras.Layer | keras.Optimizer]) -> _Matched:
    matched, variables = _Matched(), dict[int, keras.Variable]()
    for node, layer in objects.items():
        if isinstance(layer, keras.Layer):
            stored, arrays = groups.in_checkpoint(graph, node)
            pairs = groups.match(stored, groups.in_model(layer))
            of_array = {pair.array: pair.variable for pair in pairs}
            variables |= {weight: of_array[array] for weight, array in arrays.items()}
            matched.pairs += pairs
    for node, optimizer in objects.items():
        if isinstance(optimizer, keras.Optimizer):
            matched.optimizers[graph.name(node)] = _optimizer_at(graph, node, variables), optimizer
    taken = {graph.name(node) for node in objects}
    whole = [node for node in graph.models if graph.variables_of(node) <= variables.keys()]
    taken |= {graph.name(node) for node in whole}
    matched.left = [line for line in graph.describe() if line.partition(": ")[0] not in taken]
    return matched


def _optimizer_at(graph: ObjectGraph, node: int, variables: Mapping[int, keras.Variable]) -> Stored:
    chain, state = graph.chain(node), OptimizerState(scalars=scalars_of(graph, node))
    state.listed = [array for part in chain for slot in graph.listed_by(part) if (array := graph.array(slot))]
    trained = graph.trained_by(node)
    in_order = [weight for weight in trained if weight in variables]
    if len(in_order) < len(trained) and not (state.listed and in_order):
        raise MigrationError(
            f"{graph.name(node)!r} trained weights of a model that was not passed.", "Pass that model in the same call."
        )
    links = [link for part in chain for link in graph.objects[part].slots]
    named = [
        PlacedSlot(in_order.index(link.weight), link.name, array) for link in links if (array := graph.array(link.slot))
    ]
    generation = Generation.KERAS_211 if state.listed else Generation.V2
    return Stored(generation, state, [variables[weight] for weight in in_order], named)
