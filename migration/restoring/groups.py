"""The weights of each layer, as a file has them and as a Keras 3 model does, and which goes with which."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeVar

import keras

from legacy_opt.errors import MigrationError
from legacy_opt.files.containers.flat_weights import FlatWeights
from legacy_opt.files.containers.object_graph import HARMLESS, ObjectGraph
from legacy_opt.files.weights.array import Array
from legacy_opt.files.weights.binding import STORED_AS, stored_role
from migration import keras_private

Member = TypeVar("Member", Array, keras.Variable)
_SECOND_WAYS = re.compile(r"(non_)?(trainable_)?variables|keras_api|layers|layer-\d+|optimizer|signatures|.*losses")


@dataclass(eq=False)
class Group(Generic[Member]):
    """The weights that one layer holds itself.

    Attributes:
        labels: The names of the layers and attributes on the way to it.
        members: By role.
    """

    name: str
    labels: set[str]
    members: dict[str, Member] = field(default_factory=dict)

    def __str__(self) -> str:
        return f"{self.name} ({', '.join(f'{role} {tuple(item.shape)}' for role, item in self.members.items())})"


class Pair(NamedTuple):
    array: Array
    variable: keras.Variable
    found_by: str


def _add(group: Group[Member], role: str, member: Member) -> None:
    group.members[f"{role} {len(group.members)}" if role in group.members else role] = member


def in_h5(flat: FlatWeights) -> list[Group[Array]]:
    groups: dict[tuple[str, str], Group[Array]] = {}
    for layer, arrays in [("", flat.of_model), *flat.by_layer.items()]:
        for array in arrays:
            scope = array.name.rpartition("/")[0]
            group = groups.setdefault((layer, scope), Group(scope or layer, {layer, *scope.split("/")}))
            _add(group, stored_role(array), array)
    return list(groups.values())


def in_checkpoint(graph: ObjectGraph, model: int) -> tuple[list[Group[Array]], dict[int, Array]]:
    """With the array of each node."""
    groups, arrays, seen = [], {}, {model, *graph.optimizers}
    pending: list[tuple[int, tuple[str, ...]]] = [(model, ())]
    while pending:
        node, path = pending.pop()
        group, below = Group[Array]("/".join(path) or graph.name(model), {step.lstrip("_") for step in path}), []
        for name, child in graph.children(node).items():
            if child in seen or name in HARMLESS or _SECOND_WAYS.fullmatch(name):
                continue
            seen.add(child)
            if array := graph.array(child):
                arrays[child] = array
                group.labels |= set(array.name.split("/")[:-1])
                _add(group, STORED_AS.get(name, name), array)
            else:
                below.append((child, (*path, name)))
        groups += [group] if group.members else []
        pending += reversed(below)
    return groups, arrays


def _has_automatic_name(layer: keras.Layer) -> bool:
    return re.sub(r"_\d+$|_", "", layer.name) == type(layer).__name__.lower()


def in_model(model: keras.Layer) -> list[Group[keras.Variable]]:
    groups, seen = [], set[int]()

    def visit(layer: keras.Layer, labels: set[str]) -> None:
        group = Group[keras.Variable](layer.path or layer.name, labels)
        for variable in keras_private.own_weights(layer):
            if id(variable) not in seen:
                seen.add(id(variable))
                _add(group, variable.name, variable)
        groups.extend([group] if group.members else [])
        attributes = {id(value): name.lstrip("_") for name, value in vars(layer).items()}
        for inner in keras_private.sublayers(layer):
            chosen = [] if _has_automatic_name(inner) else [inner.name]
            visit(inner, labels | {*chosen, *([attributes[id(inner)]] if id(inner) in attributes else [])})

    visit(model, set())
    return groups


def _by_role(old: Group[Array], new: Group[keras.Variable]) -> list[tuple[Array, keras.Variable]] | None:
    """None if the shapes do not fit. Where the two call their weights otherwise, the order decides."""
    if len(old.members) != len(new.members):
        return None
    arrays = [old.members[role] for role in new.members] if old.members.keys() == new.members.keys() else None
    pairs = list(zip(arrays or old.members.values(), new.members.values(), strict=True))
    return pairs if all(array.shape == tuple(variable.shape) for array, variable in pairs) else None


def _by_name(
    stored: Sequence[Group[Array]], groups: Sequence[Group[keras.Variable]]
) -> Iterator[tuple[Group[Array], Group[keras.Variable]]]:
    """The pairs that have more names in common than either has with any other."""
    common = {(old, new): count for old in stored for new in groups if (count := len(old.labels & new.labels))}
    for (old, new), count in common.items():
        rivals = [*((old, other) for other in groups), *((other, new) for other in stored)]
        if all(common.get(rival, 0) < count for rival in rivals if rival != (old, new)):
            yield old, new


def match(stored: Sequence[Group[Array]], groups: Sequence[Group[keras.Variable]]) -> list[Pair]:
    """Layers go together by the names that someone gave them or their attributes, and the rest in order."""
    named = dict(_by_name(stored, groups))
    rest = [old for old in stored if old not in named], [new for new in groups if new not in named.values()]
    partners, pairs = named | dict(zip(*rest, strict=False)), []
    remedy = "Give each layer the `name` that it had, or the same order. Nothing has been changed."
    for old, new in partners.items():
        if _by_role(old, new) is None:
            raise MigrationError(f"The stored layer {old} does not fit {new}.", remedy)
    if len(stored) != len(groups):
        extra = [*rest[0][len(rest[1]) :], *rest[1][len(rest[0]) :]][0]
        raise MigrationError(
            f"The file has {len(stored)} layers with weights, and the model {len(groups)}. None goes with {extra}.",
            remedy,
        )
    for old in stored:
        found_by = "name" if old in named else "order"
        pairs += [Pair(array, variable, found_by) for array, variable in _by_role(old, partners[old]) or ()]
    return pairs
