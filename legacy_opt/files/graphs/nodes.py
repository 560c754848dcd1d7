"""A graph without calls and variables: each node is a function of values."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from legacy_opt.files.config.layer_shapes import Shape
from legacy_opt.files.expressions.nodes import UntranslatableError

INPUT, CONSTANT, UNKNOWN = "input", "Const", "unknown"


class OperationError(UntranslatableError):
    """Its message completes "The function ...". `where` names the node of the outermost graph that led to it."""

    def __init__(self, message: str, where: str = "") -> None:
        super().__init__(message)
        self.where = where


@dataclass(eq=False)
class Node:
    """One operation. An `UNKNOWN` one is an error only if a result needs it.

    Attributes:
        shapes: Those that TensorFlow knew for its outputs.
        blocks: The branches of an `If`, or the body of a `Loop`.
    """

    op: str
    inputs: list["Value"] = field(default_factory=list)
    attributes: dict[str, object] = field(default_factory=dict)
    where: str = ""
    shapes: list[Shape | None] | None = None
    blocks: dict[str, "Block"] = field(default_factory=dict)


class Value(NamedTuple):
    node: Node
    output: int = 0

    @property
    def array(self) -> np.ndarray | None:
        """Its numbers, if it is a constant."""
        found = self.node.attributes.get("value") if self.node.op == CONSTANT else None
        return found if isinstance(found, np.ndarray) else None


@dataclass
class Block:
    """A function of `INPUT` nodes. A result of None is the input at its place."""

    results: list[Value | None]


@dataclass(eq=False)
class Variable:
    """What a handle stands for: the value that a read would give at this point."""

    value: Value


def make(op: str, *inputs: Value, **attributes: object) -> Value:
    return Value(
        Node(op, list(inputs), attributes, next((value.node.where for value in inputs if value.node.where), ""))
    )


def constant(value: object, dtype: str | None = None) -> Value:
    return make(CONSTANT, value=np.asarray(value, dtype))


def parameter(place: int) -> Value:
    return make(INPUT, place=place)


def unknown(reason: str, where: str = "") -> Value:
    return Value(Node(UNKNOWN, [], {"reason": reason}, where))
