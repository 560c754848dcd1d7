"""The `output_shape` of a Lambda. Standalone Keras believed it, and built the next layers for it."""

import operator

from legacy_opt.files.config.layer_shapes import Shape
from legacy_opt.files.config.shapes import trace_shapes
from legacy_opt.files.config.tree import Layer, Model, is_shape
from legacy_opt.files.expressions import lambdas
from legacy_opt.files.expressions.nodes import Node, UntranslatableError

_ARITHMETIC = {"add": operator.add, "sub": operator.sub, "mul": operator.mul}


def mark(root: Model) -> None:
    """Set `declared_shape` and `known_sizes`. Call this once the model has its input."""
    declaring = [layer for layer in root.walk() if layer.kind == "Lambda" and layer.settings.get("output_shape")]
    arriving = trace_shapes(root).arriving if declaring else {}
    flattens = any(layer.kind == "Flatten" for layer in root.walk())
    for layer in declaring:
        layer.declared_shape = shape = _declared(layer, arriving.get(layer))
        if shape and len(shape) > 1:
            # A wrong size did no harm on an axis that no weight depends on.
            layer.known_sizes = (None, *shape[1:]) if flattens else (*[None] * (len(shape) - 1), shape[-1])


def _declared(layer: Layer, arriving: Shape | None) -> Shape | None:
    stored, form = layer.settings["output_shape"], layer.settings.get("output_shape_type", "raw")
    if form == "raw":
        return (None, *stored) if is_shape(stored) else None
    try:
        result = lambdas.recover({"function": stored, "function_type": form}, tf1=True).result
    except UntranslatableError:  # Most models are built without it, and the others fail with an error.
        return None
    found = _evaluated(result, arriving)
    if not isinstance(found, list) or not found:
        return None
    return tuple(size if isinstance(size, int) and size > 0 else None for size in found)


def _evaluated(value: object, shape: Shape | None) -> object:
    """A function of a shape, as far as it only picks sizes and computes with them. The rest is None."""
    match value:
        case Node("input"):
            return shape and list(shape)
        case Node(op, args):
            match op, [_evaluated(item, shape) for item in args]:
                case "getitem", [list(sizes), int(index)] if -len(sizes) <= index < len(sizes):
                    return sizes[index]
                case "getitem", [list(sizes), slice() as part] if not any(map(_is_node, (part.start, part.stop))):
                    return sizes[part]
                case "add", [list(first), list(second)]:
                    return first + second
                case _, [int(first), int(second)] if op in _ARITHMETIC:
                    return _ARITHMETIC[op](first, second)
            return None
        case list() | tuple():
            return [_evaluated(item, shape) for item in value]
    return value


def _is_node(value: object) -> bool:
    return isinstance(value, Node)
