"""The shapes that Lambdas and custom layers declare. Standalone Keras built the next layers for those."""

import operator
from collections.abc import Collection

from legacy_opt.files.config import graph
from legacy_opt.files.config.layer_shapes import Shape
from legacy_opt.files.config.shapes import trace_shapes
from legacy_opt.files.config.tree import Layer, Model, is_shape
from legacy_opt.files.expressions import lambdas
from legacy_opt.files.expressions.nodes import Node, UntranslatableError

_ARITHMETIC = {"add": operator.add, "sub": operator.sub, "mul": operator.mul}


def mark(root: Model, with_weights: Collection[str]) -> None:
    """Set `declared_shape`, `known_sizes` and `ignores_declared_sizes`. Call this once the model has its input.

    `with_weights` names the layers of `root` that have any.
    """
    # Where an input has any length, a declared one was often wrong, and did no harm unless a weight depended on it.
    if any(None in (layer.input_shape or ())[1:] for layer in root.layers if layer.kind == "InputLayer"):
        for layer in set(filter(_declares, root.layers)) - _built_upon(root, with_weights):
            layer.ignores_declared_sizes = True
    lambda_layers = [layer for layer in root.walk() if layer.kind == "Lambda" and _declares(layer)]
    if not lambda_layers:
        return
    arriving, flattens = trace_shapes(root).arriving, any(layer.kind == "Flatten" for layer in root.walk())
    for layer in lambda_layers:
        layer.declared_shape = shape = _declared(layer, arriving.get(layer))
        if shape and len(shape) > 1 and not layer.ignores_declared_sizes:
            # Without a Flatten, a weight depends on the last axis alone.
            layer.known_sizes = (None, *shape[1:]) if flattens else (*[None] * (len(shape) - 1), shape[-1])


def _declares(layer: Layer) -> bool:
    return layer.needs_code or (layer.kind == "Lambda" and bool(layer.settings.get("output_shape")))


def _built_upon(root: Model, with_weights: Collection[str]) -> set[Layer]:
    """The layers whose output reaches one with weights, before another has declared a shape of its own."""
    network = graph.graph_of(root)
    needed: set[graph.CallKey] = set()
    for call in reversed(network.calls):
        if call.layer.name in with_weights or (call.key in needed and not _declares(call.layer)):
            needed.update(ref.key for ref in call.refs)
    return {call.layer for call in network.calls if call.key in needed}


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
