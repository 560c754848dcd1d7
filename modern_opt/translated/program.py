"""Runs a program: the mathematics of old code, held as JSON. It calls only the functions of a fixed table.

A program is `{"steps": [[op, inputs, attributes], ...], "results": {name: [value or null, ...]}}`. A value is the
number of an earlier step, or `[step, output]`. A step may have a fourth item, the shapes of its outputs.
"""

import base64
import functools
import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import keras
import numpy as np
from keras import ops

from modern_opt.compat.operations.shapes import as_shape
from modern_opt.core.types import Tensor
from modern_opt.translated.operations import OPERATIONS, lists
from modern_opt.translated.operations.values import Operation, Value, at_once, size, tensor, with_shape

register = keras.saving.register_keras_serializable("modern_opt.translated")
Stored: TypeAlias = Mapping[str, Any]
"""Parsed JSON."""
Reference: TypeAlias = int | list[int]
DRAWS = ("RandomStandardNormal", "RandomUniform", "TruncatedNormal")
_BLOCKS = {"If": ("then_branch", "else_branch"), "Loop": ("body",)}
_KNOWN = {*OPERATIONS, *DRAWS, *_BLOCKS, "Const", "Dropout", "input"}
_FEW_VALUES = 1024
"""Known values up to this size stay out of the traced function."""


class Step(NamedTuple):
    op: str
    inputs: list[Reference]
    attributes: Stored
    shapes: Sequence[Sequence[int | None] | None] = ()


class Program:
    def __init__(self, stored: Stored) -> None:
        self.steps, self._results = [Step(*step) for step in stored["steps"]], stored["results"]
        if unknown := {step.op for step in self.steps} - _KNOWN:
            raise ValueError(f"A translated object calls {sorted(unknown)}, which this modern_opt lacks. Upgrade it.")
        self._constants = {n: array_of(step.attributes) for n, step in enumerate(self.steps) if step.op == "Const"}
        self._blocks = {
            number: [Program(step.attributes[key]) for key in _BLOCKS[step.op]]
            for number, step in enumerate(self.steps)
            if step.op in _BLOCKS
        }

    def uses(self, *names: str) -> Iterator[Step]:
        return (step for step in self.steps if step.op in names)

    def returns(self, name: str) -> list[bool]:
        """Which of the results of this name it has."""
        return [reference is not None for reference in self._results.get(name, ())]

    def run(self, arguments: Sequence[Value], noise: Mapping[str, Operation] | None = None) -> dict[str, list[Tensor]]:
        """`noise` has the operations that draw random numbers."""
        values: list[Any] = []

        def value_of(reference: Reference) -> Value:
            return values[reference] if isinstance(reference, int) else values[reference[0]][reference[1]]

        for number, step in enumerate(self.steps):
            try:
                result = self._step(number, list(map(value_of, step.inputs)), arguments, noise or {})
            except (ArithmeticError, AttributeError, LookupError, TypeError) as error:  # The file chose the arguments.
                raise ValueError(f"{step.op} fails on its arguments: {error}") from error
            for output, known in zip(result if isinstance(result, list) else [result], step.shapes, strict=False):
                with_shape(output, known)
            values.append(result)
        return {
            name: [None if reference is None else tensor(value_of(reference)) for reference in references]
            for name, references in self._results.items()
        }

    def _step(
        self, number: int, inputs: list[Value], arguments: Sequence[Value], noise: Mapping[str, Operation]
    ) -> Value | Sequence[Value]:
        op, _, attributes, _ = self.steps[number]
        if op == "input":
            return arguments[attributes["place"]]
        if op == "Const":
            return self._constants[number]
        if op in _BLOCKS:
            return (_branch if op == "If" else _loop)(inputs[0], inputs[1:], *self._blocks[number])
        if op not in OPERATIONS:
            return noise[op](*inputs, **attributes)
        if op not in lists.OPERATIONS and all(isinstance(x, np.ndarray) and x.size <= _FEW_VALUES for x in inputs):
            frozen = tuple((x.dtype.str, x.shape, x.tobytes()) for x in inputs)
            if (known := _worked_out(op, frozen, json.dumps(attributes))) is not None:
                return known
        return OPERATIONS[op](*inputs, **attributes)


def array_of(stored: Stored) -> np.ndarray:
    shape, dtype = as_shape(stored["shape"]), np.dtype(stored["dtype"])
    if "base64" in stored:
        return np.frombuffer(base64.b64decode(stored["base64"]), dtype.newbyteorder("<")).reshape(shape)
    values = np.array(stored["values"], dtype)
    return np.broadcast_to(values[0], shape) if values.size == 1 else values.reshape(shape)


@functools.lru_cache(maxsize=4096)
def _worked_out(
    op: str, inputs: tuple[tuple[str, tuple[int, ...], bytes], ...], attributes: str
) -> np.ndarray | list[np.ndarray] | None:
    """The result of an operation on known values, unless it is large."""
    arrays = [np.frombuffer(data, dtype).reshape(shape) for dtype, shape, data in inputs]
    with at_once():
        result = OPERATIONS[op](*arrays, **json.loads(attributes))
        if any(np.prod(tuple(output.shape)) > _FEW_VALUES for output in keras.tree.flatten(result)):
            return None
        return keras.tree.map_structure(lambda output: np.array(ops.convert_to_numpy(output)), result)


def _changed(block: Program, arguments: Sequence[Value]) -> list[Tensor]:
    return [value for value in block.run(arguments)["values"] if value is not None]


def _put(places: Sequence[bool], new: Sequence[Tensor], others: Sequence[Value | None]) -> list[Value]:
    changed = iter(new)
    return [next(changed) if is_changed else other for is_changed, other in zip(places, others, strict=True)]


def _branch(condition: Value, arguments: list[Value], then_branch: Program, else_branch: Program) -> list[Value]:
    if isinstance(condition, np.ndarray):
        return (then_branch if condition.all() else else_branch).run(arguments)["values"]
    is_met, places = ops.cast(ops.reshape(condition, ()), "bool"), then_branch.returns("values")
    new = ops.cond(is_met, lambda: _changed(then_branch, arguments), lambda: _changed(else_branch, arguments))
    return _put(places, keras.tree.flatten(new), [None] * len(places))


def _loop(count: Value, arguments: list[Value], body: Program) -> list[Value]:
    steps, places = size(count), body.returns("values")
    if isinstance(steps, int) and not as_shape(steps)[0]:
        return arguments

    def advance(state: list[Tensor]) -> list[Tensor]:
        return _changed(body, _put(places, state, arguments))

    first = _changed(body, arguments)  # It shows the shapes of the lists that the loop fills.
    return _put(places, lists.repeat(steps - 1, advance, first), arguments)
