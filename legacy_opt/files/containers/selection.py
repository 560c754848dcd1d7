"""Picks the model and its optimizer among the objects of a checkpoint. Where that is a choice, it is the user's."""

import shlex
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from legacy_opt.errors import MigrationError
from legacy_opt.files.containers.object_graph import ObjectGraph


class Selection(NamedTuple):
    """The nodes that `--select` names."""

    model: int
    optimizer: int | None = None


def parse(graph: ObjectGraph, text: str) -> Selection:
    names = [name.strip() for name in text.split(",")]
    remedy = "\n".join(["Give MODEL or MODEL,OPTIMIZER from these:", *(f"  {line}" for line in graph.describe())])
    if len(names) > 2:
        raise MigrationError(f"--select takes one model and at most one optimizer, not {text!r}.", remedy)
    nodes = []
    for name in names:
        if (node := graph.find(name)) is None:
            raise MigrationError(f"The checkpoint has no object {name!r}.", remedy)
        nodes.append(node)
    if not graph.variables_of(nodes[0]) - {nodes[0]}:
        raise MigrationError(f"{names[0]!r} in the checkpoint is not a model.", remedy)
    if not set(nodes[1:]) <= set(graph.optimizers):
        raise MigrationError(f"{names[1]!r} in the checkpoint is not an optimizer.", remedy)
    return Selection(*nodes)


def as_option(graph: ObjectGraph, model: int, optimizer: int | None) -> str:
    names = [graph.name(node) for node in (model, optimizer) if node is not None]
    return f"--select {shlex.quote(','.join(names))}"


def _one_of(graph: ObjectGraph, choices: Sequence[tuple[int, int | None]]) -> str:
    return f"Add one of these: {'; '.join(as_option(graph, *choice) for choice in choices)}"


def only_model(graph: ObjectGraph, fitting: Sequence[int], has_its_names: Callable[[int], bool]) -> int:
    """The one of the models whose shapes fit that the architecture stands for."""
    remaining = fitting if len(fitting) == 1 else [node for node in fitting if has_its_names(node)]
    if len(remaining) == 1:
        return remaining[0]
    names = ", ".join(repr(graph.name(node)) for node in fitting)
    choices = [(node, found) for node in fitting for found in _or_none(_trainers(graph, graph.variables_of(node)))]
    raise MigrationError(
        f"The checkpoint holds {len(fitting)} models that fit this architecture: {names}. Nothing says which is meant.",
        _one_of(graph, choices),
    )


def _or_none(nodes: Sequence[int]) -> Sequence[int | None]:
    return nodes or [None]


def _trainers(graph: ObjectGraph, variables: Collection[int]) -> list[int]:
    return [node for node in graph.optimizers if any(weight in variables for weight in graph.trained_by(node))]


def only_optimizer(
    graph: ObjectGraph, selected: Selection, variables: Collection[int], without: Collection[int] = ()
) -> int | None:
    """The optimizer of the model that has these variables, if the checkpoint holds one."""
    model, named = selected
    trainers = [node for node in _trainers(graph, variables) if node not in without]
    own = graph.children(model).get("optimizer")
    if named is not None:
        if graph.trained_by(named) and named not in trainers:
            raise MigrationError(
                f"{graph.name(named)!r} has slots for no weight of {graph.name(model)!r}.",
                _one_of(graph, [(model, found) for found in _or_none(trainers)]),
            )
        return named
    # Without slots, as with plain SGD, only a link or a lack of rivals tells whose it is.
    candidates = trainers or [node for node in graph.optimizers if not graph.trained_by(node) and node not in without]
    if own in candidates:
        return own
    if not trainers:
        if (at_the_top := graph.children(0).get("optimizer")) in candidates:
            return at_the_top
        of_others = {graph.children(node).get("optimizer") for node in graph.models}
        candidates = [node for node in candidates if node not in of_others]
    if not candidates or (len(candidates) == 1 and (trainers or len(graph.models) <= 1)):
        return next(iter(candidates), None)
    raise OpenChoiceError(
        f"The checkpoint does not say which optimizer is that of {graph.name(model)!r}.",
        _one_of(graph, [(model, node) for node in candidates]),
    )


class OpenChoiceError(MigrationError):
    """Several optimizers could be the model's. That matters only if one is wanted."""
