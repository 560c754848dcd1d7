"""Lambda layers and op layers, as recipes."""

from collections.abc import Sequence

from legacy_opt.files.config import functions, graph
from legacy_opt.files.config.layer_shapes import Settings
from legacy_opt.files.expressions import nodes
from legacy_opt.files.expressions.nodes import Node, UntranslatableError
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


_CHANNELS_LAST = [(2, "data_format", ("NHWC",))]
_LIMITED_ARGUMENTS: dict[str, Sequence[tuple[int, str, tuple[object, ...]]]] = {
    "tf.v1.image.resize_images": [(2, "method", ("bilinear", "nearest", 0, 1)), (4, "preserve_aspect_ratio", (False,))],
    "tf.image.resize": [
        (2, "method", ("bilinear", "nearest", "bicubic", "area", "lanczos3", "lanczos5")),
        (3, "preserve_aspect_ratio", (False,)),
    ],
    "tf.signal.stft": [(4, "window_fn", ()), (5, "pad_end", ())],
    "tf.nn.bias_add": _CHANNELS_LAST,
    "tf.nn.depth_to_space": _CHANNELS_LAST,
    "tf.nn.space_to_depth": _CHANNELS_LAST,
}
"""For each such argument: its position, its name, and the values that `modern_opt.compat` takes."""


def _affine(value: object) -> tuple[float, float] | None:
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


def _require_translation(result: object) -> None:
    """Raise `UntranslatableError` for an argument that TensorFlow takes, and Keras 3's operations do not."""
    for node in nodes.ordered(result):
        for position, name, translated in _LIMITED_ARGUMENTS.get(node.op, ()):
            given = node.args[position] if position < len(node.args) else node.kwargs.get(name)
            if given is not None and given not in translated:
                raise UntranslatableError(f"calls `{node.op}` with {name}={given!r}, which is not translated")


def _keeps_whole_numbers(result: object) -> bool:
    """Whether the expression would take integers, and return them."""
    found = nodes.ordered(result)
    return not any(node.op == "truediv" or any(isinstance(value, float) for value in node.args) for node in found)


def for_lambda(result: object, source: str, base: Settings, *, masked: bool, gets_floats: bool = True) -> Recipe:
    """The stock Rescaling where that is all the function does. It would pass a mask on, and return floats."""
    _require_translation(result)
    if "int" in str(base.get("dtype")):  # Early tf.keras saved that of the first input. Keras 3 would cast all to it.
        base = base | {"dtype": "float32"}
    affine = None if masked or len(nodes.ordered(result)) > 4 else _affine(result)
    if affine and affine != (1.0, 0.0) and (gets_floats or not _keeps_whole_numbers(result)):
        return Recipe("keras.layers", "Rescaling", base | {"scale": affine[0], "offset": affine[1]})
    return Recipe(COMPAT, "Expression", base | {"steps": nodes.to_steps(result), "source": source})


def without_mask(name: str) -> Recipe:
    return for_lambda(Node("input", []), "x", {"name": name, "autocast": False}, masked=True)


def swap_time_and_batch(name: str, rank: int = 3) -> Recipe:
    result = Node("tf.transpose", [Node("input", []), [1, 0, *range(2, rank)]])
    return for_lambda(result, nodes.to_source(result), {"name": name}, masked=False)


def constant(name: str, values: object, dtype: str) -> Recipe:
    result = Node("tf.constant", [values], {"dtype": dtype})
    return for_lambda(result, "a constant", {"name": name}, masked=False)


def with_leading_axes(name: str, leading: Sequence[int], kept: int) -> Recipe:
    """Reshapes to `leading`, and then the last `kept` axes as they are."""
    x = Node("input", [])
    sizes = [Node("getitem", [Node("tf.shape", [x]), axis]) for axis in range(-kept, 0)]
    result = Node("tf.reshape", [x, [*leading, *sizes]])
    return for_lambda(result, nodes.to_source(result), {"name": name}, masked=False)


class OpTranslator:
    """Turns the op layers of one model into expressions.

    Arithmetic on shapes is copied into the layer that uses it. JAX needs shapes as
    plain numbers, which cannot travel between layers.
    """

    def __init__(self) -> None:
        self._shapes: dict[graph.CallKey, graph.Call] = {}

    def translate(self, call: graph.Call, base: Settings) -> tuple[Recipe, list[graph.Ref]]:
        """The layer, and the tensors to call it on."""
        places: dict[graph.Ref, Node] = {}
        inputs = Node("input", [])

        def leaf(ref: graph.Ref) -> Node:
            if ref.key in self._shapes:
                value = functions.expression_of(self._shapes[ref.key], leaf)
                return Node("getitem", [value, ref.index]) if value.op == "tf.unstack" else value
            return places.setdefault(ref, Node("getitem", [inputs, len(places)]))

        result = functions.expression_of(call, leaf)
        _require_translation(result)
        if result.op in ("tf.shape", "K.shape", "tf.size") or (
            result.op in _ON_SHAPES and all(ref.key in self._shapes for ref in call.refs)
        ):
            self._shapes[call.key] = call
        if len(places) == 1:
            only = next(iter(places.values()))
            only.op, only.args = "input", []
        config = base | {"steps": nodes.to_steps(result), "source": nodes.to_source(result)}
        return Recipe(COMPAT, "Expression", config), list(places)
