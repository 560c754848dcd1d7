"""The stored form of flattened nodes, which `.keras` files hold.

A program is JSON: `{"steps": [[op, inputs, attributes], ...], "results": {name: [value or null, ...]}}`. A value is
the number of an earlier step, or `[step, output]`. The step `input` yields an argument. A step may have a fourth
item, the shapes that were known for its outputs. The blocks of an `If` or a `Loop` are programs among its attributes.
"""

import base64
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeAlias

import numpy as np

from legacy_opt.files import limits
from legacy_opt.files.config.layer_shapes import Settings
from legacy_opt.files.graphs import allowed
from legacy_opt.files.graphs.nodes import CONSTANT, INPUT, UNKNOWN, Node, OperationError, Value, make

Program: TypeAlias = Settings
Results: TypeAlias = Mapping[str, Sequence[Value | None]]
_LISTED_VALUES = 16
_RANDOM = (*allowed.DRAWS, "Dropout")


def write(results: Results) -> Program:
    """Raises `OperationError` if `results` need what not every backend can run."""
    return _Writer([], is_inner=False).write(results)


def inputs_used(program: Program) -> set[int]:
    return {attributes["place"] for op, _, attributes, *_ in program["steps"] if op == INPUT}


def inputs_gathered_from(program: Program) -> set[int]:
    steps = program["steps"]
    tables = [steps[inputs[0]] for op, inputs, *_ in steps if op == "GatherV2" and isinstance(inputs[0], int)]
    return {attributes["place"] for op, _, attributes, *_ in tables if op == INPUT}


def draws(program: Program) -> bool:
    return any(step[0] in _RANDOM for step in program["steps"])


def _needed(values: Iterable[Value]) -> dict[Node, set[int]]:
    """Each node after its inputs, with its outputs that are used."""
    used: dict[Node, set[int]] = {}
    ordered: dict[Node, set[int]] = {}
    pending = [(value, False) for value in values][::-1]
    while pending:
        value, is_ready = pending.pop()
        if is_ready:
            ordered[value.node] = used[value.node]
        elif value.node in used:
            used[value.node].add(value.output)
        else:
            used[value.node] = {value.output}
            pending += [(value, True), *((part, False) for part in reversed(value.node.inputs))]
    return ordered


def stored_array(array: np.ndarray, where: str = "") -> Settings:
    stored: Settings = {"dtype": array.dtype.name, "shape": list(array.shape)}
    if array.size <= _LISTED_VALUES:
        return stored | {"values": array.ravel().tolist()}
    if not any(array.strides) or (array == array.flat[0]).all():
        return stored | {"values": [array.flat[0].item()]}
    if array.size > limits.PROGRAM_CONSTANT:
        raise OperationError(f"holds a constant of {array.size:,} values, which is too large for a config", where)
    return stored | {"base64": base64.b64encode(array.astype(array.dtype.newbyteorder("<")).tobytes()).decode()}


class _Writer:
    """`static_inputs` says which arguments depend on shapes and constants alone."""

    def __init__(self, static_inputs: Sequence[bool], *, is_inner: bool) -> None:
        self._static_inputs, self._is_inner = static_inputs, is_inner
        self._static: set[Node] = set()
        self._numbers: dict[Node, int] = {}

    def write(self, results: Results) -> Program:
        steps: list[list[object]] = []
        for node, outputs in _needed(value for found in results.values() for value in found if value).items():
            self._check(node)
            step: list[object] = [node.op, list(map(self._reference, node.inputs)), self._attributes(node, outputs)]
            self._numbers[node] = len(steps)
            steps.append([*step, node.shapes] if node.shapes else step)
            if self._is_static(node):
                self._static.add(node)
        named = {name: [value and self._reference(value) for value in found] for name, found in results.items()}
        return {"steps": steps, "results": named}

    def _reference(self, value: Value) -> int | list[int]:
        record = allowed.OPERATIONS.get(value.node.op)
        has_several = value.node.blocks or (record and record.outputs)
        return [self._numbers[value.node], value.output] if has_several else self._numbers[value.node]

    def _is_static(self, node: Node) -> bool:
        if node.op == INPUT:
            place = node.attributes["place"]
            return isinstance(place, int) and any(self._static_inputs[place : place + 1])
        if node.op in (*_RANDOM, *allowed.LISTS) or node.blocks:
            return False
        return node.op in allowed.OF_SHAPES or all(value.node in self._static for value in node.inputs)

    def _check(self, node: Node) -> None:
        if node.op == UNKNOWN:
            raise OperationError(str(node.attributes["reason"]), node.where)
        if node.op in _RANDOM and self._is_inner:
            raise OperationError("draws random numbers inside a branch or a loop of TensorFlow's", node.where)
        record = allowed.OPERATIONS.get(
            node.op, allowed.Allowed(sizes={"Loop": (0,), "Dropout": (1,)}.get(node.op, ()))
        )
        sizes = [node.inputs[place] for place in record.sizes if -len(node.inputs) <= place < len(node.inputs)]
        if any(value.node not in self._static for value in sizes):
            raise OperationError(f"gives the operation {node.op} a size or a place that depends on data", node.where)

    def _attributes(self, node: Node, outputs: set[int]) -> Settings:
        if node.op == CONSTANT:
            return stored_array(np.asarray(node.attributes["value"]), node.where)
        attributes = dict(node.attributes)
        for name, block in node.blocks.items():
            static = [value.node in self._static for value in node.inputs[1:]]
            results = block.results
            if node.op == "Loop":
                static = [is_static and new is None for is_static, new in zip(static, results, strict=True)]
            else:
                results = [value if place in outputs else None for place, value in enumerate(results)]
            attributes[name] = _Writer(static, is_inner=True).write({"values": results})
        return attributes


def sum_of(values: Sequence[Value]) -> Value:
    return values[0] if len(values) == 1 else make("AddN", *values)
