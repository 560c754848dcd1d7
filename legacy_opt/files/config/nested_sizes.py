"""Inputs of any size before a nested model that declares one. From 2.1, tf.keras built later layers for that size."""

from legacy_opt.files.config.layer_shapes import Shape
from legacy_opt.files.config.shapes import ShapeFlow, trace_shapes
from legacy_opt.files.config.tree import Layer, Model
from legacy_opt.files.findings import Findings


def fix_inputs(root: Model, findings: Findings) -> None:
    """Give an input those sizes, where a flattened tensor could not have its weights without them."""
    for layer in root.layers:
        shape = layer.input_shape if layer.kind == "InputLayer" else None
        if shape is None or None not in shape[1:]:
            continue
        for nested in root.layers:
            if isinstance(nested, Model) and (filled := _needed_shape(root, layer, shape, nested)):
                layer.settings["batch_input_shape"] = list(filled)
                findings.note(
                    f"The input {layer.name!r} had the shape {shape}, and now has {filled}. "
                    f"The weights after {nested.name!r} were made for the sizes that it declares."
                )
                break


def _needed_shape(root: Model, layer: Layer, shape: Shape, nested: Model) -> Shape | None:
    declared = next((first.input_shape for first in nested.layers if first.input_shape), ())
    if len(declared) < len(shape) or not (before := _flattened_while_open(root, trace_shapes(root))):
        return None
    filled = (shape[0], *(own or size for own, size in zip(shape[1:], declared[1:], strict=False)))
    layer.settings["batch_input_shape"] = list(filled)
    flow = trace_shapes(root)
    layer.settings["batch_input_shape"] = list(shape)
    fits = (flow.arriving.get(nested) or ())[1:] == declared[1:]
    return filled if fits and _flattened_while_open(root, flow) < before else None


def _flattened_while_open(root: Model, flow: ShapeFlow) -> set[Layer]:
    """The layers that make a vector of unknown length for a Dense, which no release could have built."""
    if not any(layer.kind == "Dense" and (flow.arriving.get(layer) or ())[1:] == (None,) for layer in root.walk()):
        return set()
    return {
        layer
        for layer in root.walk()
        if layer.kind == "Flatten" or (layer.kind == "Reshape" and list(layer.settings["target_shape"]) == [-1])
        if None in (flow.arriving.get(layer) or ())[1:-1]
    }
