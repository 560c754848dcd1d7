"""Finds dropout among the operations that `tf.nn.dropout` spelled out, so that its rate stays a setting."""

import math
import operator

from legacy_opt.files.graphs.nodes import Node, Value

_ARITHMETIC = {"AddV2": operator.add, "Mul": operator.mul, "Sub": operator.sub, "RealDiv": operator.truediv}


def _number(value: Value, depth: int = 3) -> float | None:
    if value.array is not None:
        return float(value.array) if value.array.shape == () else None
    if not depth or value.node.op not in _ARITHMETIC or len(value.node.inputs) != 2:
        return None
    x, y = (_number(part, depth - 1) for part in value.node.inputs)
    return (
        None if x is None or y is None or (value.node.op == "RealDiv" and not y) else _ARITHMETIC[value.node.op](x, y)
    )


def _noise_shape(draw: Value) -> Value | None:
    """Up to TensorFlow 2.1, the draw was stretched from 0 to 1."""
    match draw.node:
        case Node("RandomUniform", [shape]):
            return shape
        case Node("AddV2", [Value(Node("Mul", [Value(Node("RandomUniform", [shape])), span])), low]):
            return shape if (_number(low), _number(span)) == (0, 1) else None
    return None


def as_dropout(node: Node) -> Node | None:
    """The `Dropout` node that equals `node`, if that is the last operation of one."""
    match node:
        case Node("SelectV2", [kept, scaled, other]) if _number(other) == 0:
            pass
        case Node("Mul", [scaled, Value(Node("Cast", [kept]))]):
            pass
        case _:
            return None
    match kept.node, scaled.node:
        case Node("GreaterEqual", [draw, threshold]), Node("Mul", [x, factor]):
            shape, rate, scale = _noise_shape(draw), _number(threshold), _number(factor)
            if shape and rate is not None and scale is not None and math.isclose(scale * (1 - rate), 1, rel_tol=1e-5):
                return Node("Dropout", [x, shape], {"rate": round(rate, 7)}, node.where)
    return None
