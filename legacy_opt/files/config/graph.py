"""The calls of a functional model, in an order in which they can be replayed."""

import graphlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from legacy_opt.errors import MigrationError
from legacy_opt.files.config.tree import Config, all_layers, input_shape_of, is_model, name_of

_CONSTANT = "_CONSTANT_VALUE"


@dataclass(frozen=True)
class Ref:
    """Output `index` of call number `call` of a layer, both counted from 0."""

    layer: str
    call: int
    index: int


class Call(NamedTuple):
    layer: Config
    number: int
    inputs: Any
    kwargs: dict[str, Any]

    @property
    def key(self) -> tuple[str, int]:
        return name_of(self.layer), self.number


class Graph(NamedTuple):
    """`inputs` and `outputs` are lists or dictionaries of `Ref`s. Input layers have no call."""

    layers: dict[str, Config]
    calls: list[Call]
    inputs: Any
    outputs: Any


def refs_in(value: Any) -> Iterator[Ref]:
    """Every `Ref` in a structure, in the order of `tf.nest.flatten`."""
    if isinstance(value, Ref):
        yield value
    elif isinstance(value, list | tuple | dict):
        for item in [value[key] for key in sorted(value)] if isinstance(value, dict) else value:
            yield from refs_in(item)


def map_refs(function: Callable[[Ref], Any], value: Any) -> Any:
    if isinstance(value, Ref):
        return function(value)
    if isinstance(value, dict):
        return {key: map_refs(function, item) for key, item in value.items()}
    return [map_refs(function, item) for item in value] if isinstance(value, list) else value


def graph_of(model: Config) -> Graph:
    layers = {name_of(layer): layer for layer in model["config"]["layers"]}
    if len(layers) != len(model["config"]["layers"]):
        raise MigrationError(
            f"Two layers of {name_of(model)!r} have the same name.", "Rename one and save the model again."
        )
    return _chain(layers) if model["class_name"] == "Sequential" else _network(model["config"], layers)


def longest_chain(model: Config) -> int:
    """The most calls between an input and an output, in `model` or in any model inside it."""
    longest = 0
    for part in filter(is_model, all_layers(model)):
        depths: dict[tuple[str, int], int] = {}
        for call in graph_of(part).calls:
            before = (depths.get((ref.layer, ref.call), 0) for ref in refs_in([call.inputs, call.kwargs]))
            depths[call.key] = 1 + max(before, default=0)
        longest = max([longest, *depths.values()])
    return longest


def _chain(layers: dict[str, Config]) -> Graph:
    first = last = Ref("", 0, 0)
    calls = []
    for name, layer in layers.items():
        if layer["class_name"] != "InputLayer":
            calls.append(Call(layer, 0, last, {}))
            last = Ref(name, 0, 0)
    return Graph(layers, calls, [first], [last])


def _first_call_number(layer: Config) -> int:
    """A model's own graph counted as its call 0."""
    return int(
        layer["class_name"] == "Functional" or (layer["class_name"] == "Sequential" and bool(input_shape_of(layer)))
    )


def _is_reference(value: Any) -> bool:
    return isinstance(value, list) and len(value) in (3, 4) and isinstance(value[0], str) and type(value[1]) is int


def _references(value: Any) -> Iterator[list[Any]]:
    if _is_reference(value):
        yield value
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _references(item)


def renumber(model: Config) -> None:
    """Releases disagree on whether the calls of a nested Sequential count from 0 or 1. Follow the last."""
    config = model["config"]
    used = defaultdict(list)
    for reference in _references(
        [config.get("output_layers"), [layer.get("inbound_nodes") for layer in config["layers"]]]
    ):
        used[reference[0]].append(reference)
    for layer in config["layers"]:
        references = used[name_of(layer)]
        if layer["class_name"] == "Sequential" and references:
            shift = _first_call_number(layer) - min(reference[1] for reference in references)
            for reference in references:
                reference[1] += shift


def _network(config: Config, layers: dict[str, Config]) -> Graph:
    def resolve(value: Any, kwargs: dict[str, Any]) -> Any:
        if isinstance(value, dict):
            return {key: resolve(item, kwargs) for key, item in value.items()}
        if not isinstance(value, list):
            return value
        if _is_reference(value):
            if len(value) == 4:
                kwargs.update(resolve(value[3], {}))
            if value[0] == _CONSTANT:
                return value[2]
            if value[0] not in layers:
                raise _broken(f"refers to a layer {value[0]!r} that it does not have")
            return Ref(value[0], value[1] - _first_call_number(layers[value[0]]), value[2])
        return [resolve(item, kwargs) for item in value]

    calls = {}
    for layer in layers.values():
        for number, node in enumerate(layer.get("inbound_nodes", ())):
            kwargs: dict[str, Any] = {}
            inputs = resolve(node, kwargs)
            if isinstance(inputs, list) and len(inputs) == 1 and layer["class_name"] != "TFOpLambda":
                inputs = inputs[0]
            calls[name_of(layer), number] = Call(layer, number, inputs, kwargs)
    ends = [resolve(config[key], {}) for key in ("input_layers", "output_layers")]
    inputs, outputs = ([end] if isinstance(end, Ref) else end for end in ends)
    given = {(ref.layer, 0) for ref in refs_in(inputs)}
    needs = {key: {(r.layer, r.call) for r in refs_in([c.inputs, c.kwargs])} - given for key, c in calls.items()}
    for name, _ in set().union(*needs.values(), {(r.layer, r.call) for r in refs_in(outputs)}) - given - calls.keys():
        raise _broken(f"uses an output of {name!r} that is never computed")
    for (name, number), needed in needs.items():
        needed.update([(name, number - 1)] * bool(number))
    try:
        order = graphlib.TopologicalSorter({key: sorted(needed) for key, needed in needs.items()}).static_order()
        return Graph(layers, [calls[key] for key in order], inputs, outputs)
    except graphlib.CycleError as error:
        raise _broken(f"has a loop through {error.args[1][0][0]!r}") from error


def _broken(fault: str) -> MigrationError:
    return MigrationError(f"The architecture {fault}.", "The file is damaged, or was edited. Get a fresh copy.")
