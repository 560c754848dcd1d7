"""Packs the cells that a stack has into models, side by side, each with an output of its own."""

import itertools
import re
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from conformance.design import Container, Design, Form, Input, Output, Step, Values
from conformance.grid import edges, interactions, objectives, optimizers
from conformance.grid.cell import REFUSED, STATEFUL, Cell, group_of
from conformance.grid.combining import combined
from conformance.grid.keras1 import keras1_cells
from conformance.grid.layers import layer_cells
from conformance.grid.objectives import Objective
from conformance.grid.operations import differentiable_cells, operation_cells
from conformance.grid.preprocessing import TABLES, preprocessing_cells
from conformance.grid.unsaved import leaves_a_trace
from legacy_opt.files import changes
from legacy_opt.files.origin import Origin

Known = Callable[[Iterable[str]], set[str]]
"""Picks the expressions that the stack can evaluate."""
_LAYERS_IN_A_MODEL, _OPERATIONS_IN_A_MODEL = 16, 100
_LOOPS_IN_A_MODEL = 3
"""The time to differentiate a graph grows with the square of its loops."""
_VECTOR = Input(Form.VECTOR)
_PADDED = Input(Form.SEQUENCE, Values.PADDED)
_MASKED = Step("masked", "L.Masking()", (_PADDED.name,))
_TRAINING = Design((), (), ())
_INFERENCE = replace(_TRAINING, optimizer=None)


@dataclass(frozen=True)
class _Column:
    """The part of a packed model that one cell has."""

    input: Input
    steps: tuple[Step, ...]
    output: Output


@dataclass(frozen=True)
class Scope:
    """The part of the grid that one stack runs. `includes` goes by a cell's label."""

    origin: Origin
    known: Known
    includes: Callable[[str], bool]


def _pack(columns: Sequence[_Column], size: int, settings: Design, scope: Scope) -> Iterator[Design]:
    columns = [column for column in columns if scope.includes(column.output.label)]
    for start in range(0, len(columns), size):
        chosen = columns[start : start + size]
        inputs = tuple(dict.fromkeys(column.input for column in chosen))
        steps = tuple(dict.fromkeys(step for column in chosen for step in column.steps))
        yield replace(settings, inputs=inputs, steps=steps, outputs=tuple(column.output for column in chosen))


def _name(text: str) -> str:
    """A name that stays when the grid grows, so that the other models' recordings stay valid."""
    return f"c{zlib.crc32(text.encode()):x}"


def _column(cell: Cell, *, masked: bool) -> _Column:
    """A Dense layer comes first, so that training shows the gradient that the cell passes back."""
    source = _PADDED if masked else Input(cell.takes, cell.values)
    steps, start = ([_MASKED], _MASKED.name) if masked else ([], source.name)
    name = _name(f"{cell.layer} {source} {cell.inputs}")
    has_stem = cell.trains and cell.values in (Values.REAL, Values.OPEN)
    stems = [Step(f"{name}_{i}", "L.Dense(4)", (start,)) for i in range(cell.inputs if has_stem else 0)]
    last = Step(name, cell.layer, tuple(stem.name for stem in stems) or (start,))
    return _Column(source, (*steps, *stems, last), Output(name, label=f"{cell.layer} on {source.name}"))


def all_layer_cells(origin: Origin) -> list[Cell]:
    spelled_otherwise = keras1_cells() if origin.has(changes.KERAS_1_SPELLING) else ()
    found = dict.fromkeys((*layer_cells(), *spelled_otherwise, *preprocessing_cells(), *differentiable_cells()))
    return [cell for cell in found if leaves_a_trace(cell.layer, origin)]


def containers(origin: Origin, known: Known) -> list[Container]:
    """What the stack writes."""
    found = [Container.H5, Container.JSON]
    if not origin.has(changes.SAVES_WEIGHTS_AS_H5):
        found.append(Container.CHECKPOINT)
    if origin.has(changes.EAGER_EXECUTION):
        found.append(Container.SAVED_MODEL)
    probes = {
        Container.ARCHIVE: "keras.saving.save_model",
        Container.YAML: "Sequential([L.Dense(1, input_dim=1)]).to_yaml()",
    }
    available = known(probes.values())
    return found + [container for container, probe in probes.items() if probe in available]


def known_cells(cells: Sequence[Cell], known: Known) -> list[Cell]:
    found = known(cell.needs for cell in cells)
    return [cell for cell in cells if cell.needs in found]


def _cells(cells: Sequence[Cell], size: int, scope: Scope, *, masks: bool) -> Iterator[Design]:
    groups = defaultdict[tuple[str, bool, bool], list[_Column]](list)
    for cell in cells:
        can_be_masked = masks and cell.takes is Form.SEQUENCE and cell.values is Values.REAL and cell.apart != REFUSED
        for masked in (False, True) if can_be_masked else (False,):
            loops = re.search("RNN|GRU|LSTM", cell.layer) is not None
            groups[cell.apart, cell.trains, loops].append(_column(cell, masked=masked))
    for (apart, trains, loops), columns in groups.items():
        most = 1 if apart == REFUSED else min(size, _LOOPS_IN_A_MODEL) if loops else size
        settings = replace(_TRAINING if trains else _INFERENCE, fixed_batch=apart == STATEFUL)
        for container in (Container.H5, Container.SAVED_MODEL) if apart in TABLES else (Container.H5,):
            yield from _pack(columns, most, replace(settings, container=container), scope)


def _layers(scope: Scope) -> Iterator[Design]:
    return _cells(known_cells(all_layer_cells(scope.origin), scope.known), _LAYERS_IN_A_MODEL, scope, masks=True)


def _operations(scope: Scope) -> Iterator[Design]:
    return _cells(list(dict.fromkeys(operation_cells())), _OPERATIONS_IN_A_MODEL, scope, masks=False)


def _headed(name: str, head: objectives.Head, output: Output, source: Input) -> _Column:
    steps, last = ([_MASKED], _MASKED.name) if source == _PADDED else ([], source.name)
    for index, layer in enumerate(head):
        steps.append(Step(f"{name}_{index}", layer, (last,)))
        last = steps[-1].name
    label = f"{output.label} after {' '.join(head)} on {source.name}"
    return _Column(source, tuple(steps), replace(output, of=last, label=label))


def known_objectives(found: Iterable[Objective], module: str, known: Known) -> list[Objective]:
    listed = list(found)
    available = known(objective.needs(module) for objective in listed)
    return [objective for objective in listed if objective.needs(module) in available]


def _losses(scope: Scope, losses: Callable[[], Iterable[Objective]] = objectives.losses) -> Iterator[Design]:
    found = known_objectives(losses(), "losses", scope.known)
    pairs = [(loss, head) for loss in found for head in loss.heads]
    for source in (_VECTOR, _PADDED):
        columns = [
            _headed(f"c{index}", head, Output("", loss.source, loss.targets, label=loss.source), source)
            for index, (loss, head) in enumerate(pairs)
        ]
        settings = replace(_TRAINING, optimizer="O.SGD(0.002, 0.5)", sample_weights=True, evaluates=True)
        yield from _pack(columns, _LAYERS_IN_A_MODEL, settings, scope)


def _metrics(scope: Scope, metrics: Callable[[], Iterable[Objective]] = objectives.metrics) -> Iterator[Design]:
    found = known_objectives(metrics(), "metrics", scope.known)
    pairs = [(metric, head) for metric in found if leaves_a_trace(metric.source, scope.origin) for head in metric.heads]
    for source, weighted in itertools.product((_VECTOR, _PADDED), (False, True)):
        if weighted and not scope.origin.has(changes.SAVES_WEIGHTED_METRICS):
            continue
        columns = []
        for index, (metric, head) in enumerate(pairs):
            output = Output("", objectives.LOSS_FOR[metric.targets], metric.targets, label=metric.source)
            if weighted:
                output = replace(output, weighted_metrics=(metric.source,), label=f"weighted {metric.source}")
            else:
                output = replace(output, metrics=(metric.source,))
            columns.append(_headed(f"c{index}", head, output, source))
        yield from _pack(columns, _LAYERS_IN_A_MODEL, replace(_TRAINING, sample_weights=True), scope)


def _weighting(scope: Scope) -> Iterator[Design]:
    """How losses and metrics are averaged depends on the axes of their output, and on whether there are weights."""
    losses = known_objectives(objectives.averaged_losses(), "losses", scope.known)
    metrics = known_objectives(objectives.averaged_metrics(), "metrics", scope.known)
    weighs = scope.origin.has(changes.SAVES_WEIGHTED_METRICS)
    outputs = [Output("", loss.source, loss.targets, label=loss.source) for loss in losses]
    outputs += [
        Output(
            "", "'mse'", metric.targets, (metric.source,), (metric.source,) * weighs, label=f"metric {metric.source}"
        )
        for metric in metrics
    ]
    for source in (Input(Form.SEQUENCE), _PADDED, Input(Form.IMAGE), Input(Form.VOLUME)):
        for sample_weights in (False, True):
            labelled = [replace(output, label=output.label + " with weights" * sample_weights) for output in outputs]
            columns = [
                _headed(f"c{index}", objectives.SIGMOID, output, source) for index, output in enumerate(labelled)
            ]
            yield from _pack(columns, _LAYERS_IN_A_MODEL, replace(_TRAINING, sample_weights=sample_weights), scope)


def _optimizers(scope: Scope) -> Iterator[Design]:
    sources = list(optimizers.optimizers())
    if scope.origin.has(changes.KERAS_211_OPTIMIZERS):
        sources += optimizers.generation("O.legacy")
    elif scope.origin.has(changes.EARLY_EXPERIMENTAL_OPTIMIZERS):
        sources += optimizers.generation("O.experimental")
    return _trained_by(sources, scope)


def _trained_by(sources: Sequence[str], scope: Scope) -> Iterator[Design]:
    """Each optimizer trains a table, whose gradient is sparse, and a Dense layer."""
    tokens, available = Input(Form.SEQUENCE, Values.TOKENS), scope.known(sources)
    steps = Step("table", "L.Embedding(7, 4)", (tokens.name,)), Step("dense", "L.Dense(4)", ("table",))
    for source in dict.fromkeys(sources):
        if source in available and scope.includes(source) and optimizers.is_saved(source, scope.origin):
            yield Design((tokens,), steps, (Output("dense", label=source),), source)


def _interactions(scope: Scope) -> Iterator[Design]:
    cells = [*interactions.wrapped_and_shared(), *interactions.calls()]
    cells = known_cells([cell for cell in cells if leaves_a_trace(cell.layer, scope.origin)], scope.known)
    yield from _cells(cells, _LAYERS_IN_A_MODEL, scope, masks=True)
    available = scope.known(interactions.OPTIMIZERS)
    for (uses, steps), source in itertools.product(interactions.uses_of_weights(), interactions.OPTIMIZERS):
        label = f"{source} on {uses}"
        if source in available and scope.includes(label) and optimizers.is_saved(source, scope.origin):
            yield Design((interactions.TOKENS,), steps, (Output(steps[-1].name, label=label),), source)


def _fixed_batch(scope: Scope) -> Iterator[Design]:
    cells = [cell for cell in interactions.with_a_fixed_batch() if leaves_a_trace(cell.layer, scope.origin)]
    return _cells(known_cells(cells, scope.known), _LAYERS_IN_A_MODEL, scope, masks=True)


def _phases(scope: Scope) -> Iterator[Design]:
    cells = [cell for cell in interactions.phases() if leaves_a_trace(cell.layer, scope.origin)]
    for design in _cells(known_cells(cells, scope.known), 1, scope, masks=False):
        yield design
        if "TimeDistributed" in design.outputs[0].label:
            yield replace(design, fixed_batch=True)


def _nested_inputs(scope: Scope) -> Iterator[Design]:
    cells = known_cells(list(interactions.on_other_inputs()), scope.known)
    return _cells(cells, _LAYERS_IN_A_MODEL, scope, masks=True)


def _open_sizes(scope: Scope) -> Iterator[Design]:
    """The layers again, on sequences and images of any size."""
    cells = [
        replace(cell, values=Values.OPEN)
        for cell in known_cells(all_layer_cells(scope.origin), scope.known)
        if cell.values is Values.REAL and cell.takes is not Form.VECTOR and cell.apart not in (REFUSED, STATEFUL)
        if not re.search(r"regularizer|constraint|ConvLSTM|Normalization\(axis=\(", cell.layer)
    ]
    return _cells(cells, _LAYERS_IN_A_MODEL, scope, masks=False)


def _containers(scope: Scope) -> Iterator[Design]:
    """Each container has its own way to store what is shared, and the arguments of a call."""
    cells = [*interactions.wrapped_and_shared(), *interactions.calls()]
    cells = [cell for cell in cells if cell.apart in ("shared", "calls") and leaves_a_trace(cell.layer, scope.origin)]
    others = [
        kind for kind in containers(scope.origin, scope.known) if kind in (Container.SAVED_MODEL, Container.ARCHIVE)
    ]
    for design in _cells(known_cells(cells, scope.known), _LAYERS_IN_A_MODEL, scope, masks=False):
        yield from (replace(design, container=container) for container in others)


def _edges(scope: Scope) -> Iterator[Design]:
    yield from _cells(known_cells(list(edges.layer_cells()), scope.known), _LAYERS_IN_A_MODEL, scope, masks=True)
    yield from _cells(list(edges.operation_cells()), _OPERATIONS_IN_A_MODEL, scope, masks=False)
    yield from _losses(scope, edges.losses)
    yield from _metrics(scope, edges.metrics)
    yield from _trained_by(list(edges.optimizers()), scope)


def _combinations(scope: Scope) -> Iterator[Design]:
    single = known_cells(all_layer_cells(scope.origin), scope.known)
    single = [cell for cell in single if cell.apart not in (REFUSED, *TABLES)]
    merged = combined(cell.layer for cell in single)
    cells = [
        replace(cell, layer=merged[cell.layer], apart=group_of(merged[cell.layer], cell.apart))
        for cell in single
        if cell.layer in merged
    ]
    yield from _cells(known_cells(list(dict.fromkeys(cells)), scope.known), _LAYERS_IN_A_MODEL, scope, masks=True)
    sources = sorted(scope.known(optimizers.each_with_each_argument()))
    yield from _trained_by(list(combined(sources).values()), scope)


PARTS: dict[str, Callable[[Scope], Iterator[Design]]] = {
    "layers": _layers,
    "losses": _losses,
    "metrics": _metrics,
    "weighting": _weighting,
    "optimizers": _optimizers,
    "operations": _operations,
    "interactions": _interactions,
    "fixed-batch": _fixed_batch,
    "phases": _phases,
    "nested-inputs": _nested_inputs,
    "open-sizes": _open_sizes,
    "containers": _containers,
    "edges": _edges,
    "combinations": _combinations,
}
