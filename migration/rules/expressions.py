"""Lambda layers and op layers, as recipes."""

from typing import Any

from legacy_opt.files.config import graph
from legacy_opt.files.expressions import nodes, op_layers
from legacy_opt.files.expressions.nodes import Node
from migration.rules.recipe import COMPAT, Recipe

_ON_SHAPES = {
    "getitem",
    "tf.stack",
    "tf.concat",
    "tf.unstack",
    "tf.add",
    "tf.subtract",
    "tf.multiply",
    "tf.floordiv",
    "tf.floormod",
}


def _affine(value: Any) -> tuple[float, float] | None:
    """`(scale, offset)` if `value` is `input * scale + offset`."""
    if not isinstance(value, Node):
        return None
    if value.op == "input":
        return 1.0, 0.0
    if value.op not in ("add", "sub", "mul", "truediv", "div") or not isinstance(value.args[1], int | float):
        return None
    inner, number = _affine(value.args[0]), value.args[1]
    if inner is None or (value.op.endswith("div") and not number):
        return None
    if value.op in ("add", "sub"):
        return inner[0], inner[1] + (number if value.op == "add" else -number)
    # Scaling after an offset would round differently where the two nearly cancel.
    return None if inner[1] else (inner[0] * number if value.op == "mul" else inner[0] / number, 0.0)


def for_lambda(result: Any, source: str, base: dict[str, Any], *, masked: bool) -> Recipe:
    """The stock Rescaling where that is all the function does. It would pass a mask on, though."""
    affine = None if masked or len(nodes.ordered(result)) > 4 else _affine(result)
    if affine and affine != (1.0, 0.0):
        return Recipe("keras.layers", "Rescaling", base | {"scale": affine[0], "offset": affine[1]})
    return Recipe(COMPAT, "Expression", base | {"steps": nodes.to_steps(result), "source": source})


def swap_time_and_batch(name: str, rank: int = 3) -> Recipe:
    result = Node("tf.transpose", [Node("input", []), [1, 0, *range(2, rank)]])
    return for_lambda(result, nodes.to_source(result), {"name": name}, masked=False)


class OpTranslator:
    """Turns the op layers of one model into expressions.

    Arithmetic on shapes is copied into the layer that uses it. JAX needs shapes as
    plain numbers, which cannot travel between layers.
    """

    def __init__(self) -> None:
        self._shapes: dict[tuple[str, int], graph.Call] = {}

    def translate(self, call: graph.Call, base: dict[str, Any]) -> tuple[Recipe, list[graph.Ref]]:
        """The layer, and the tensors to call it on."""
        places: dict[graph.Ref, Node] = {}
        inputs = Node("input", [])

        def leaf(ref: graph.Ref) -> Any:
            if (ref.layer, ref.call) in self._shapes:
                value = op_layers.expression_of(self._shapes[ref.layer, ref.call], leaf)
                return Node("getitem", [value, ref.index]) if value.op == "tf.unstack" else value
            return places.setdefault(ref, Node("getitem", [inputs, len(places)]))

        result = op_layers.expression_of(call, leaf)
        used = list(graph.refs_in([call.inputs, call.kwargs]))
        if result.op in ("tf.shape", "K.shape") or (
            result.op in _ON_SHAPES and all((r.layer, r.call) in self._shapes for r in used)
        ):
            self._shapes[call.key] = call
        if len(places) == 1:
            only = next(iter(places.values()))
            only.op, only.args = "input", []
        config = base | {"steps": nodes.to_steps(result), "source": nodes.to_source(result)}
        return Recipe(COMPAT, "Expression", config), list(places)
