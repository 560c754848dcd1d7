"""An expression: a graph of allowed operations on numbered inputs."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from legacy_opt.files import limits


class UntranslatableError(Exception):
    """Its message completes the sentence "The function ..."."""


@dataclass(eq=False)
class Node:
    """A call of `op`. Arguments are nodes, or plain values that may hold nodes."""

    op: str
    args: list[Any]
    kwargs: dict[str, Any] = field(default_factory=dict)


def nodes_in(value: Any) -> Iterator[Node]:
    if isinstance(value, Node):
        yield value
    elif isinstance(value, slice):
        yield from nodes_in([value.start, value.stop, value.step])
    elif isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from nodes_in(item)


def ordered(result: Any) -> list[Node]:
    """Every node that `result` needs, each after its arguments."""
    done: dict[Node, None] = {}
    pending = list(nodes_in(result))[::-1]
    while pending:
        waiting = [node for node in nodes_in([pending[-1].args, pending[-1].kwargs]) if node not in done]
        if waiting and pending[-1] not in done:
            pending += reversed(waiting)
        else:
            done[pending.pop()] = None
        limits.enforce(len(done), limits.EXPRESSION_STEPS, "or more operations in one expression")
    return list(done)


def to_steps(result: Any) -> str:
    """The stored form: `{"steps": [[op, args, kwargs], ...], "result": value}` as JSON.

    A value is JSON, with `{"step": n}` for an earlier result, `{"slice": [a, b, c]}`,
    `{"ellipsis": true}` and `{"dict": {...}}`. The op `input` yields the layer's input.
    """
    nodes = ordered(result)
    number = {node: index for index, node in enumerate(nodes)}

    def encode(value: Any) -> Any:
        if isinstance(value, Node):
            return {"step": number[value]}
        if isinstance(value, slice):
            return {"slice": encode([value.start, value.stop, value.step])}
        if isinstance(value, dict):
            return {"dict": {str(key): encode(item) for key, item in value.items()}}
        if isinstance(value, list | tuple):
            return [encode(item) for item in value]
        if value is None or isinstance(value, str | int | float):
            return value
        if value is Ellipsis:
            return {"ellipsis": True}
        raise UntranslatableError(f"uses `{value}` as a value")

    steps = [[node.op, encode(node.args), {key: encode(v) for key, v in node.kwargs.items()}] for node in nodes]
    return json.dumps({"steps": steps, "result": encode(result)})


INFIX = {
    "add": "+", "sub": "-", "mul": "*", "truediv": "/", "div": "/", "floordiv": "//", "mod": "%", "pow": "**",
    "matmul": "@", "and": "&", "or": "|", "lt": "<", "le": "<=", "eq": "==", "ne": "!=", "gt": ">", "ge": ">=",
}  # fmt: skip
_PREFIX = {"neg": "-", "invert": "~"}


def to_source(result: Any, parameter: str = "x") -> str:
    """Python that means the same, for people to read."""
    nodes = ordered(result)
    uses = Counter(nodes_in([result, [[node.args, node.kwargs] for node in nodes]]))
    texts: dict[Node, str] = {}
    bare: set[Node] = set()
    lines: list[str] = []

    def show(value: Any, operand: bool = False) -> str:
        if isinstance(value, Node):
            return f"({texts[value]})" if operand and value in bare else texts[value]
        if isinstance(value, slice):
            parts = [value.start, value.stop] if value.step is None else [value.start, value.stop, value.step]
            return ":".join("" if part is None else show(part) for part in parts)
        if isinstance(value, list | tuple):
            return f"[{', '.join(map(show, value))}]"
        if isinstance(value, dict):
            return f"{{{', '.join(f'{key!r}: {show(item)}' for key, item in value.items())}}}"
        return "..." if value is Ellipsis else repr(value)

    for node in nodes:
        if node.op == "input":
            text = parameter
        elif node.op in INFIX:
            text = f" {INFIX[node.op]} ".join(show(value, True) for value in node.args)
        elif node.op in _PREFIX:
            text = _PREFIX[node.op] + show(node.args[0], True)
        elif node.op == "getitem":
            index = node.args[1]
            subscript = ", ".join(map(show, index)) if isinstance(index, list | tuple) else show(index)
            text = f"{show(node.args[0], True)}[{subscript}]"
        else:
            text = (
                f"{node.op}({', '.join([*map(show, node.args), *(f'{k}={show(v)}' for k, v in node.kwargs.items())])})"
            )
        if node.op != "input" and len(text) > 8 and (uses[node] > 1 or len(text) > 200):
            lines.append(f"t{len(lines) + 1} = {text}")
            text = f"t{len(lines)}"
        elif node.op in INFIX:
            bare.add(node)
        texts[node] = text
    return "; ".join([*lines, show(result)])
