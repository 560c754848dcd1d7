"""Translates a layer of a SavedModel from the functions that Keras traced when it saved it."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from legacy_opt.files.config.layer_shapes import Settings
from legacy_opt.files.containers.contents import MalformedError
from legacy_opt.files.containers.object_graph import HARMLESS
from legacy_opt.files.containers.saved_model import SavedVariables
from legacy_opt.files.graphs import programs
from legacy_opt.files.graphs.flattening import Argument, Flattener, in_order
from legacy_opt.files.graphs.nodes import OperationError, Value, Variable, constant, make, parameter, unknown
from legacy_opt.files.graphs.protos import Function, Graph, Operation
from legacy_opt.files.graphs.signatures import LayerCall, Spec, specs_in, structure_of
from legacy_opt.files.weights.array import Array

_CALL = "call_and_return_all_conditional_losses"
_OF_A_LAYER = re.compile(r"__inference_(.+)_layer_call_and_return_conditional_losses_\d+$")
_FOR_SERVING = re.compile(r"__inference__wrapped_model_\d+")
_SUMS = ("L2Loss", "Max", "Mean", "Sum")
_TO_FUNCTIONS = ("f", "body", "then_branch", "else_branch")
_TESTS = ("Equal", "Greater", "GreaterEqual", "Less", "LessEqual", "NotEqual")


@dataclass
class Traced:
    """Attributes:
    variables: The node of each weight, by the steps of its address.
    call: The first of its calls.
    outputs: What that returns.
    """

    translation: Settings
    variables: dict[tuple[str, ...], int]
    call: LayerCall
    outputs: object


class SavedLayers:
    def __init__(self, store: SavedVariables) -> None:
        self._store, self._graph = store, Graph(store.graph_def)
        self._flattener = Flattener(self._graph)  # One for the whole file, as it counts the operations.
        self._uses: dict[str, int] = {}

    def _children(self, node: int | None) -> dict[str, int]:
        links = [] if node is None else self._store.saved_object(node).messages("children")
        return {link.text("local_name"): link.integer("node_id") for link in links}

    def _part(self, layer: int, name: str) -> int | None:
        children = self._children(layer)
        return children.get(name, self._children(children.get("keras_api")).get(name))

    def _listed(self, layer: int, name: str) -> list[int]:
        return self._items(self._part(layer, name))

    def _items(self, sequence: int | None) -> list[int]:
        items = self._children(sequence)
        return list(dict.fromkeys(items[key] for key in sorted(items, key=lambda key: (len(key), key))))

    def _weights_of(self, layer: int) -> list[int]:
        graph = self._store.graph
        links = (link for node in graph.below(layer) for link in graph.children(node).items())
        of_metrics = set().union(*(graph.below(child) for name, child in links if name in HARMLESS))
        return [node for node in self._listed(layer, "variables") if node not in of_metrics and graph.array(node)]

    def states_of(self, layer: int) -> list[Array]:
        """What a stateful RNN carried from its last batch, cell by cell."""

        def arrays(node: int) -> list[Array]:
            array = self._store.graph.array(node)
            return [array] if array else [found for item in self._items(node) for found in arrays(item)]

        states = self._part(layer, "states")
        return [] if states is None else arrays(states)

    def penalized_variables(self) -> Counter[int]:
        """For each variable, the number of penalties that read it."""
        return Counter(
            variable
            for name in self._penalty_names(0)
            for variable in set(self._store.concrete_function(name).integers("bound_inputs"))
        )

    def has_traces(self, layer: int) -> bool:
        """A preprocessing layer has none of its own. Those of the model around it hold its operations."""
        return self._part(layer, _CALL) is not None

    def calls_by(self, model: int) -> Counter[str]:
        """How often a model called each layer, by the name in that layer's function. Only some traces keep them."""
        function, most = self._part(model, _CALL), Counter[str]()
        for name in [] if function is None else self._concrete_names(function):
            operations = self._graph.function(name).operations.values()
            called = (str(operation.attribute("f")) for operation in operations if "PartitionedCall" in operation.type)
            most |= Counter(found[1] for found in map(_OF_A_LAYER.match, called) if found)
        return most

    def _traces(self, layers: Iterable[int]) -> list[tuple[int, str]]:
        functions = filter(None, (self._part(node, _CALL) for node in layers))
        return [(function, name) for function in functions for name in self._concrete_names(function)]

    def shows_masks(self) -> bool:
        """Whether any layer made a mask. Its own functions do not tell, as `compute_mask` ran outside them.

        A mask that no layer takes as an argument is still computed, for the loss or for attention.
        """
        return any(
            self._takes_a_mask(function, name) or any(map(_makes_truth, _unused(self._graph.function(name))))
            for function, name in self._traces(self._store.graph.paths)
        )

    def keeps_all_masks(self) -> bool:
        """Whether the best trace of the model applies as many masks as its function for serving does.

        Keras traced that one through the layers themselves. Most others go through the layers' functions,
        and a mask that is only an attribute of a tensor does not pass into or out of those.
        """
        served = [name for name in self._graph.function_names if _FOR_SERVING.fullmatch(name)]
        best = max((self._uses_of_masks(name) for name in self._inferring(0)), default=0)
        return bool(served) and best >= max(map(self._uses_of_masks, served))

    def _inferring(self, layer: int) -> list[str]:
        return [name for function, name in self._traces([layer]) if not self._call_of(function, name)[1]]

    def _uses_of_masks(self, name: str) -> int:
        """The operations that choose or weigh by truth values, with those in the functions that it calls."""
        if name not in self._uses:
            self._uses[name] = 0  # For a function that calls itself.
            operations = list(in_order(self._graph.function(name)))
            called = (operation.attribute(key) for operation in operations for key in _TO_FUNCTIONS)
            inside = sum(self._uses_of_masks(inner) for inner in called if isinstance(inner, str))
            self._uses[name] = inside + sum(map(_applies_truth, operations))
        return self._uses[name]

    def leaves_a_sum_unused(self, layer: int) -> bool:
        """Whether it reduces a tensor to no end, as it would for a penalty that its function does not return."""
        functions = [self._graph.function(name) for _, name in self._traces(self._store.graph.below(layer))]
        sums = [operation.name for function in functions for operation in _unused(function) if operation.type in _SUMS]
        return any("/Regularizer" not in name for name in sums)  # That of a weight has a function of its own.

    def _takes_a_mask(self, function: int, name: str) -> bool:
        try:
            return any(specs_in(self._call_of(function, name)[0].kwargs.get("mask")))
        except OperationError:  # It takes text or the like, which has no mask.
            return False

    def translate(self, layer: int, *, is_frozen: bool) -> Traced:
        """Raises `OperationError`."""
        function, weights = self._part(layer, _CALL), self._weights_of(layer)
        if function is None:
            raise OperationError("was saved without its traced functions")
        has_activity = self._part(layer, "activity_regularizer_fn") is not None
        found: dict[str, tuple[LayerCall, object, dict[str, Settings]]] = {}
        for name in sorted(self._concrete_names(function), key=self._uses_of_masks):  # The last of its kind counts.
            call, is_training, order = self._call_of(function, name)
            if call.kwargs.get("mask") is None:
                outputs, program = self._program(name, call, order, weights, has_activity)
                phases = found.setdefault(json.dumps(call.arguments()), (call, outputs, {}))[2]
                phases["training" if is_training else "inference"] = program
        calls = [
            (call, outputs, dict(sorted(phases.items())))
            for call, outputs, phases in found.values()
            if "inference" in phases
        ]
        if not calls:
            raise OperationError("was never traced for inference without a mask")
        trained = set(self._listed(layer, "trainable_variables"))
        stored = [self._weight(place, node, is_frozen or node in trained) for place, node in enumerate(weights)]
        translation = {
            "weights": stored,
            "penalty": self._penalty(layer, weights),
            "was_trainable": not is_frozen,
            "calls": [call.stored(outputs, phases) for call, outputs, phases in calls],
        }
        addresses = (tuple(weight["address"].split("/")) for weight in stored)
        return Traced(translation, dict(zip(addresses, weights, strict=True)), *calls[0][:2])

    def _weight(self, place: int, node: int, may_train: bool) -> Settings:
        variable, array = self._store.saved_object(node).message("variable"), self._store.graph.array(node)
        assert array is not None
        name = variable.text("name") or "weight"
        return {
            "name": name,
            "address": f"{place}/{name.rpartition('/')[2]}",
            "shape": list(array.shape),
            "dtype": array.dtype.name,
            "trainable": may_train and bool(variable.integer("trainable")),
            "constraint": None,
        }

    def _concrete_names(self, function: int) -> list[str]:
        return [
            name.decode() for name in self._store.saved_object(function).message("function").blobs("concrete_functions")
        ]

    def _call_of(self, function: int, name: str) -> tuple[LayerCall, bool, list[Spec]]:
        """The call, whether it trains, and its tensors in the order of the function's parameters."""
        spec = self._store.saved_object(function).message("function").message("function_spec")
        signature = structure_of(self._store.concrete_function(name).message("input_signature"))
        match structure_of(spec.message("fullargspec")), signature:
            case [list(names), *_], [list(args), dict(kwargs)] if args:
                names = names[bool(spec.integer("is_method")) :]
                if len(args) > max(len(names), 1):
                    raise OperationError("takes arguments that have no names")
                kwargs = dict(zip(map(str, names[1:]), args[1:], strict=False)) | kwargs
                is_training = bool(kwargs.pop("training", False))
                return LayerCall(args[0], kwargs), is_training, list(specs_in(signature))
        raise OperationError("takes its inputs by name alone")

    def _run(self, name: str, tensors: Sequence[Value], variables: dict[int, Variable]) -> list[Value]:
        bound = [
            variables.get(node) or self._captured(node)
            for node in self._store.concrete_function(name).integers("bound_inputs")
        ]
        results = self._flattener.call(self._graph.function(name), [*tensors, *bound])
        return [result.value if isinstance(result, Variable) else result for result in results]

    def _captured(self, node: int) -> Argument:
        saved = self._store.saved_object(node)
        if saved.has("variable"):
            return Variable(unknown("keeps state that is no weight, such as that of a stateful RNN"))
        operation = self._graph.operations.get(saved.message("constant").text("operation"))
        array = operation.attribute("value") if operation else None
        return unknown("uses a table, a file or text") if array is None else constant(array)

    def _program(
        self, name: str, call: LayerCall, order: Sequence[Spec], weights: Sequence[int], has_activity: bool
    ) -> tuple[object, Settings]:
        specs = call.specs
        first = [parameter(len(specs) + place) for place in range(len(weights))]
        variables = dict(zip(weights, map(Variable, first), strict=True))
        results = self._run(name, [parameter(specs.index(spec)) for spec in order], variables)
        match structure_of(self._store.concrete_function(name).message("output_signature")):
            case [outputs, list(penalties)] if len(results) >= (count := len(list(specs_in(outputs)))) + len(penalties):
                pairs = zip(first, variables.values(), strict=True)
                terms = results[count : count + len(penalties)]
                if has_activity and terms:  # It comes last, and Keras divided it outside the traced function.
                    terms[-1] = _per_sample(terms[-1], results[0])
                return outputs, programs.write({
                    "outputs": results[:count],
                    "masks": [None] * count,
                    "logits": [None] * count,
                    "penalties": terms,
                    "assigned": [None if variable.value == old else variable.value for old, variable in pairs],
                })  # fmt: skip
        raise MalformedError("a traced function does not return outputs and losses")

    def _penalty(self, layer: int, weights: Sequence[int]) -> Settings | None:
        variables = {node: Variable(parameter(place)) for place, node in enumerate(weights)}
        terms = [term for name in self._penalty_names(layer) for term in self._run(name, [], variables)[:1]]
        return programs.write({"outputs": [programs.sum_of(terms)]}) if terms else None

    def _penalty_names(self, layer: int) -> list[str]:
        parts = sorted(self._store.graph.below(layer))  # Early releases did not list those of a model's layers for it.
        functions = dict.fromkeys(node for part in parts for node in self._listed(part, "regularization_losses"))
        return [name for node in functions for name in self._concrete_names(node)[:1]]


def _per_sample(penalty: Value, batch: Value) -> Value:
    size = make("GatherV2", make("Shape", batch), constant(0, "int32"), constant(0, "int32"))
    return make("RealDiv", make("Cast", penalty, DstT="float32"), make("Cast", size, DstT="float32"))


def _unused(function: Function) -> list[Operation]:
    used = {operation.name for operation in in_order(function)}
    return [operation for name, operation in function.operations.items() if name not in used]


def _makes_truth(operation: Operation) -> bool:
    return operation.type in _TESTS or (operation.type == "Cast" and operation.attribute("DstT") == "bool")


def _applies_truth(operation: Operation) -> bool:
    is_of_truth = operation.type == "Cast" and operation.attribute("SrcT") == "bool"
    return is_of_truth or operation.type in ("Select", "SelectV2")
