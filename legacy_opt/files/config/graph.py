"""The calls of a model, in an order in which they can be replayed."""

import graphlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

from legacy_opt.errors import MigrationError
from legacy_opt.files.config.layers import Family
from legacy_opt.files.config.tree import Layer, Model, malformed

_CONSTANT = "_CONSTANT_VALUE"
TENSOR_KEYWORDS = ("attention_mask", "key", "mask", "value")
"""The keywords of Keras's own layers under which a list of numbers stands for one tensor."""

CallKey = tuple[str, int]
"""A layer's name, and the number of one of its calls."""
Structure: TypeAlias = Any
"""A tensor's stand-in or a constant, or lists and dictionaries of those, nested as in the call."""


@dataclass(frozen=True)
class Ref:
    """Output `index` of call number `call` of a layer, both counted from 0."""

    layer: str
    call: int
    index: int

    @property
    def key(self) -> CallKey:
        return self.layer, self.call


class Call(NamedTuple):
    layer: Layer
    number: int
    inputs: Structure
    kwargs: dict[str, Structure]

    @property
    def key(self) -> CallKey:
        return self.layer.name, self.number

    @property
    def refs(self) -> list[Ref]:
        """Every tensor that enters the call."""
        return refs_in([self.inputs, self.kwargs])


class Graph(NamedTuple):
    """`inputs` and `outputs` are lists or dictionaries of `Ref`s. Input layers have no call."""

    layers: dict[str, Layer]
    calls: list[Call]
    inputs: Structure
    outputs: Structure


def _leaves(value: Structure) -> Iterator[object]:
    if isinstance(value, list | tuple | dict):
        for item in [value[key] for key in sorted(value)] if isinstance(value, dict) else value:
            yield from _leaves(item)
    else:
        yield value


def refs_in(value: Structure) -> list[Ref]:
    """Every `Ref` in a structure, in the order of `tf.nest.flatten`."""
    return [leaf for leaf in _leaves(value) if isinstance(leaf, Ref)]


def map_refs(function: Callable[[Ref], object], value: Structure) -> Structure:
    if isinstance(value, Ref):
        return function(value)
    if isinstance(value, dict):
        return {key: map_refs(function, item) for key, item in value.items()}
    return [map_refs(function, item) for item in value] if isinstance(value, list) else value


def graph_of(model: Model) -> Graph:
    layers = {layer.name: layer for layer in model.layers}
    if len(layers) != len(model.layers):
        raise MigrationError(
            f"Two layers of {model.name!r} have the same name.", "Rename one and save the model again."
        )
    return _chain(layers) if model.is_sequential else _network(model, layers)


def calls_within(root: Layer) -> list[Call]:
    """Those of `root`, and of every model inside it."""
    return [call for model in root.models() for call in graph_of(model).calls]


def refuse_overwritten_calls(root: Model) -> None:
    """Late tf.keras gave a layer that several models use one config, with its calls in only one of them."""
    models = [model for model in root.models() if not model.is_sequential]
    for model in models:
        names = {layer.name for layer in model.layers}
        for layer in model.layers:
            given = {reference[0] for reference in _references(layer.inbound_nodes)} - {_CONSTANT}
            if given - names and any({layer.name, *given} <= {each.name for each in other.layers} for other in models):
                raise MigrationError(
                    f"Several models share layer {layer.name!r}, and Keras did not save how {model.name!r} calls it.",
                    "The weights are whole. Give the architecture from your code, with --build FILE.py:NAME.",
                )


def longest_chain(root: Layer) -> int:
    """The most calls between an input and an output, in `root` or in any model inside it."""
    longest = 0
    for model in root.models():
        depths: dict[CallKey, int] = {}
        for call in graph_of(model).calls:
            depths[call.key] = 1 + max((depths.get(ref.key, 0) for ref in call.refs), default=0)
        longest = max([longest, *depths.values()])
    return longest


def _chain(layers: dict[str, Layer]) -> Graph:
    first = last = Ref("", 0, 0)
    calls = []
    for name, layer in layers.items():
        if layer.kind != "InputLayer":
            calls.append(Call(layer, 0, last, {}))
            last = Ref(name, 0, 0)
    return Graph(layers, calls, [first], [last])


def _first_call_number(layer: Layer) -> int:
    """A model's own graph counted as its call 0."""
    has_graph = isinstance(layer, Model) and (not layer.is_sequential or bool(layer.input_shape))
    return 1 if has_graph else 0


def _is_reference(value: object) -> bool:
    return isinstance(value, list) and len(value) in (3, 4) and isinstance(value[0], str) and type(value[1]) is int


def _references(value: Structure) -> Iterator[list[Any]]:
    if _is_reference(value):
        yield value
    if isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _references(item)


def stored_constants(nodes: Structure) -> list[list[Structure]]:
    """The entries of stored calls that hold a constant, in their third place, where others name a tensor."""
    return [reference for reference in _references(nodes) if reference[0] == _CONSTANT]


def renumber(model: Model) -> None:
    """Releases disagree on whether the calls of a nested Sequential count from 0 or 1. Follow the last."""
    uses = [model.output_layers, [layer.inbound_nodes for layer in model.layers]]
    count_calls_from({layer.name: _first_call_number(layer) for layer in model.sequentials}, uses)


def count_calls_from(firsts: Mapping[str, int], uses: Structure) -> None:
    """Shift the stored references in `uses`, so that the first call of each of these layers has that number."""
    used = defaultdict(list)
    for reference in _references(uses):
        used[reference[0]].append(reference)
    for name in firsts.keys() & used.keys():
        shift = firsts[name] - min(reference[1] for reference in used[name])
        for reference in used[name]:
            reference[1] += shift


def _disconnected(fault: str) -> MigrationError:
    return MigrationError(
        f"The architecture {fault}. Keras saved that if layers of a finished model were renamed or popped.",
        "If so, the weights are whole. Give the architecture from your code, with --build FILE.py:NAME.",
    )


def _resolve(value: Structure, layers: dict[str, Layer], kwargs: dict[str, Structure]) -> Structure:
    """`value` with a `Ref` for each stored reference. The keywords that those carry are added to `kwargs`."""
    if isinstance(value, dict):
        return {key: _resolve(item, layers, kwargs) for key, item in value.items()}
    if not isinstance(value, list):
        return value
    if not _is_reference(value):
        return [_resolve(item, layers, kwargs) for item in value]
    name, number, index, *rest = value
    if rest and isinstance(rest[0], dict):
        kwargs.update(_resolve(rest[0], layers, {}))
    if name == _CONSTANT:
        return index
    if name not in layers:
        raise _disconnected(f"refers to a layer {name!r} that it does not have")
    if type(index) is not int or index < 0 or index >= _most_outputs(layers[name]):
        raise malformed(f"refers to an output {index!r} that {name!r} does not have")
    return Ref(name, number - _first_call_number(layers[name]), index)


def _most_outputs(layer: Layer) -> float:
    if isinstance(layer, Model) and not layer.is_sequential:
        return sum(1 for _ in _references(layer.output_layers))
    return 1 if layer.kind == "InputLayer" else float("inf")


def _end(stored: object, layers: dict[str, Layer]) -> Structure:
    end = _resolve(stored, layers, {})
    if not refs_in(end) or len(refs_in(end)) != len(list(_leaves(end))):
        raise _disconnected("does not name its inputs and outputs")
    return [end] if isinstance(end, Ref) else end


def _network(model: Model, layers: dict[str, Layer]) -> Graph:
    calls = {}
    for layer in layers.values():
        for number, node in enumerate(layer.inbound_nodes or ()):
            kwargs: dict[str, Structure] = {}
            arguments = _resolve(node, layers, kwargs)
            keeps_a_list = layer.kind == "TFOpLambda" or layer.family is Family.MERGE
            if isinstance(arguments, list) and len(arguments) == 1 and not keeps_a_list:
                arguments = arguments[0]
            call = calls[layer.name, number] = Call(layer, number, arguments, kwargs)
            if layer.kind == "InputLayer" or not (call.refs or layer.family is Family.OPERATION):
                raise malformed(f"has a call of {layer.name!r} that makes no sense")
    inputs, outputs = _end(model.input_layers, layers), _end(model.output_layers, layers)
    for ref in refs_in(inputs):
        if layers[ref.layer].kind != "InputLayer" or ref.call:
            raise malformed(f"takes {ref.layer!r} for an input, which it is not")
    given = {ref.key for ref in refs_in(inputs)}
    needs = {key: {ref.key for ref in call.refs} - given for key, call in calls.items()}
    for name, _ in set().union(*needs.values(), {ref.key for ref in refs_in(outputs)}) - given - calls.keys():
        if layers[name].family is Family.OPERATION:  # TensorFlow 1.14 and 1.15 wrote this.
            raise MigrationError(
                f"Layer {name!r} is an operation on constants alone, whose call Keras did not save.",
                "The weights are whole. Give the architecture from your code, with --build FILE.py:NAME.",
            )
        raise _disconnected(f"uses an output of {name!r} that is never computed")
    for (name, number), needed in needs.items():
        if number:
            needed.add((name, number - 1))
    try:
        order = graphlib.TopologicalSorter({key: sorted(needed) for key, needed in needs.items()}).static_order()
        return Graph(layers, [calls[key] for key in order], inputs, outputs)
    except graphlib.CycleError as error:
        raise malformed(f"has a loop through {error.args[1][0][0]!r}") from error
