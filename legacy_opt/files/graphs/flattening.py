"""Follows a function through its calls, branches and variables, and makes nodes of what it would compute."""

import graphlib
from collections.abc import Sequence
from typing import TypeAlias

from legacy_opt.files import limits
from legacy_opt.files.containers.contents import MalformedError
from legacy_opt.files.graphs import allowed, loops, variables
from legacy_opt.files.graphs.dropout import as_dropout
from legacy_opt.files.graphs.nodes import Block, Node, OperationError, Value, Variable, constant, parameter, unknown
from legacy_opt.files.graphs.picking import as_gathering
from legacy_opt.files.graphs.protos import Function, Graph, Operation

Argument: TypeAlias = Value | Variable
Outputs: TypeAlias = Sequence[Argument] | Node
"""A node stands for all its outputs."""


class Flattener:
    """`keeps_gradients` refuses an operation whose gradient was replaced, as by `tf.custom_gradient`."""

    def __init__(self, graph: Graph, *, keeps_gradients: bool = True) -> None:
        self._graph, self._keeps_gradients = graph, keeps_gradients
        self._steps = self._depth = 0

    def call(self, function: Function, arguments: Sequence[Argument], where: str = "") -> list[Argument]:
        """The results of `function`. The variables among `arguments` get the values that it leaves in them."""
        if len(arguments) != len(function.parameters):
            raise MalformedError("its graph calls a function with the wrong number of arguments")
        self._depth += 1
        limits.enforce(self._depth, limits.GRAPH_DEPTH, "or more levels of calls in a graph")
        found: dict[str, Outputs] = {name: [given] for name, given in zip(function.parameters, arguments, strict=True)}
        for operation in in_order(function):
            self._steps += 1
            limits.enforce(self._steps, limits.GRAPH_STEPS, "or more operations in a graph")
            inputs = [_output(function, found, name) for name in operation.inputs]
            found[operation.name] = self._operation(operation, inputs, where or operation.name)
        self._depth -= 1
        return [_output(function, found, name) for name in function.results]

    def _operation(self, operation: Operation, inputs: list[Argument], where: str) -> Outputs:
        kind = operation.type
        if kind in allowed.CALLS:
            return self.call(self._graph.function(operation.attribute("f")), inputs, where)
        if kind in ("If", "StatelessIf"):
            return self._branch(operation, inputs, where)
        if kind in ("While", "StatelessWhile"):
            return self._loop(operation, inputs, where)
        if kind in allowed.PYTHON:
            raise OperationError(f"calls back into Python ({kind})", where)
        if self._keeps_gradients and operation.has("_gradient_op_type") and not _is_swish(inputs):
            return unknown("has a gradient of its own, as from `tf.custom_gradient`", where).node
        if kind in allowed.COPIES:
            return inputs
        if kind in variables.OPERATIONS:
            return _on_variables(operation, inputs, self._keeps_gradients)
        if any(isinstance(value, Variable) for value in inputs):
            raise OperationError(f"uses the operation {kind}", where)
        return _node(operation, [value for value in inputs if isinstance(value, Value)], where)

    def _block(self, name: object, outer: Sequence[Argument], where: str) -> tuple[list[Argument], list[Value | None]]:
        """The results of a function on parameters like `outer`, and the new value of each variable that it changes."""
        first = [parameter(place) for place in range(len(outer))]
        inner = [Variable(new) if isinstance(old, Variable) else new for old, new in zip(outer, first, strict=True)]
        results = self.call(self._graph.function(name), inner, where)
        last = [_value(argument) for argument in inner]
        return results, [None if new == old else new for old, new in zip(first, last, strict=True)]

    def _branch(self, operation: Operation, inputs: list[Argument], where: str) -> Outputs:
        """Its outputs are the results, and then the variables that a branch changes."""
        outer = inputs[1:]
        sides = {key: self._block(operation.attribute(key), outer, where) for key in ("then_branch", "else_branch")}
        changed = sorted({place for _, last in sides.values() for place, new in enumerate(last) if new})
        node = Node("If", list(map(_value, inputs)), where=where)
        for key, (results, last) in sides.items():
            node.blocks[key] = Block([*map(_value, results), *(last[place] or parameter(place) for place in changed)])
        counts = {len(results) for results, _ in sides.values()}
        if not inputs or len(counts) > 1:
            raise MalformedError("the branches of a condition in its graph do not match")
        for output, place in enumerate(changed, counts.pop()):
            _variable(outer[place]).value = Value(node, output)
        return node

    def _loop(self, operation: Operation, inputs: list[Argument], where: str) -> Outputs:
        results, last = self._block(operation.attribute("body"), inputs, where)
        condition = self._block(operation.attribute("cond"), inputs, where)[0]
        if len(results) != len(inputs) or len(condition) != 1:
            raise MalformedError("a loop in its graph does not return what it takes")
        body = Block(
            [new or _if_changed(result, place) for place, (result, new) in enumerate(zip(results, last, strict=True))]
        )
        first = list(map(_value, inputs))
        count = loops.trip_count(_value(condition[0]), body, first)
        if count is None:
            raise OperationError("has a loop that does not just count up to a limit", where)
        node = Node("Loop", [count, *first], where=where, blocks={"body": body})
        outputs: list[Argument] = []
        for place, (given, new) in enumerate(zip(inputs, body.results, strict=True)):
            if new and isinstance(given, Variable):
                given.value = Value(node, place)
            outputs.append(Value(node, place) if new and isinstance(given, Value) else given)
        return outputs


def _is_swish(inputs: list[Argument]) -> bool:
    """TensorFlow gives `x * sigmoid(beta * x)` its true gradient by hand, only to save memory."""
    match inputs:
        case [Value(Node("Mul", [x, Value(Node("Sigmoid", [Value(Node("Mul", [_, same]))]))])), *_] if same == x:
            return True
        case [Value(Node("Mul", [x, Value(Node("Sigmoid", [same]))])), *_] if same == x:
            return True
    return False


def _value(argument: Argument) -> Value:
    return argument.value if isinstance(argument, Variable) else argument


def _variable(argument: Argument) -> Variable:
    if not isinstance(argument, Variable):
        raise OperationError("makes a variable or a table while it runs", argument.node.where)
    return argument


def _if_changed(result: Argument, place: int) -> Value | None:
    is_same = isinstance(result, Variable) or result.node.attributes.get("place") == place
    return None if is_same else _value(result)


def in_order(function: Function) -> list[Operation]:
    """The operations that the results and the effects need, each after all that it waits for."""
    waits: dict[str, list[str]] = {}
    pending = [name.partition(":")[0] for name in (*function.results, *function.effects)]
    parameters = set(function.parameters)
    while pending:
        name = pending.pop()
        if name not in waits and name not in parameters:
            if name not in function.operations:
                raise MalformedError(f"its graph refers to {name!r}, which it does not have")
            waits[name] = [other for other in function.operations[name].waits_for if other not in parameters]
            pending += waits[name]
    try:
        return [function.operations[name] for name in graphlib.TopologicalSorter(waits).static_order()]
    except graphlib.CycleError as error:
        raise OperationError("has a loop of TensorFlow 1", error.args[1][0]) from None


def _output(function: Function, found: dict[str, Outputs], reference: str) -> Argument:
    name, *rest = reference.split(":")
    place, outputs = int(rest[-1]) if rest and rest[-1].isdecimal() else 0, found[name]
    if not isinstance(outputs, Node):
        if place >= len(outputs):
            raise MalformedError(f"its graph refers to {reference!r}, which it does not have")
        return outputs[place]
    names = allowed.OPERATIONS.get(outputs.op, allowed.Allowed()).outputs
    if len(rest) == 2 and rest[0] in names:
        place += names.index(rest[0])
    if place and place >= allowed.UNUSED_OUTPUTS.get(outputs.op, place + 1):
        return unknown(f"uses an inner result of {function.operations[name].type}", outputs.where)
    return Value(outputs, place)


def _on_variables(operation: Operation, inputs: list[Argument], keeps_gradients: bool) -> Outputs:
    handles, apply = variables.OPERATIONS[operation.type]
    attributes = {key: operation.attribute(key) for key in variables.ATTRIBUTES if operation.has(key)}
    before = {variable: variable.value for variable in map(_variable, inputs[:handles])}
    try:
        result = apply(*map(_variable, inputs[:handles]), *map(_value, inputs[handles:]), **attributes)
    except (TypeError, ValueError) as error:  # The file chose the arguments.
        raise MalformedError(f"a {operation.type} in its graph has the wrong arguments") from error
    has_gradient = keeps_gradients and "float" in str(operation.attribute("dtype"))
    for variable, old in before.items():
        if has_gradient and variable.value != old:
            variable.value = variables.with_gradient_of(old, variable.value)
    return [result] if result else []


def _node(operation: Operation, inputs: list[Value], where: str) -> Node:
    kind = allowed.SYNONYMS.get(operation.type, operation.type)
    if kind == "Const":
        array = operation.attribute("value")
        return (
            unknown("computes with text, or with another type than numbers", where)
            if array is None
            else constant(array)
        ).node
    if kind not in allowed.OPERATIONS:
        return unknown(f"uses the operation {kind}", where).node
    record = allowed.OPERATIONS[kind]
    attributes: dict[str, object] = {
        allowed.RENAMED.get(key, key): operation.attribute(key) for key in record.attributes if operation.has(key)
    }
    if any(value is None or hasattr(value, "dtype") for value in attributes.values()):
        return unknown(f"uses the operation {kind} on another type than plain numbers", where).node
    shapes = operation.attribute("_output_shapes") if record.sizes or kind in allowed.LISTS else None
    node = Node(kind, inputs, attributes, where)
    if isinstance(shapes, list):
        node.shapes = [shape if isinstance(shape, tuple) else None for shape in shapes]
    return as_dropout(node) or as_gathering(node) or node
