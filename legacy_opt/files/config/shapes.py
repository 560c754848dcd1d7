"""Follows the shapes of tensors through a model, without building it. What it cannot tell stays None."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from legacy_opt.files import limits
from legacy_opt.files.config import graph
from legacy_opt.files.config.layer_shapes import Shape
from legacy_opt.files.config.tree import Layer, Model


@dataclass
class ShapeFlow:
    """The shapes in a model.

    Attributes:
        arriving: The first input of each layer's first call.
        with_few_axes: For each layer, whether all its inputs are known to have at most three axes.
        outputs: Those of the flattened outputs.
    """

    arriving: dict[Layer, Shape | None] = field(default_factory=dict)
    with_few_axes: dict[Layer, bool] = field(default_factory=dict)
    outputs: list[Shape | None] = field(default_factory=list)


def trace_shapes(model: Model) -> ShapeFlow:
    flow = ShapeFlow()
    flow.outputs = _through_model(model, [], flow)
    return flow


def _through_model(model: Model, inputs: Sequence[Shape | None], flow: ShapeFlow) -> list[Shape | None]:
    network = graph.graph_of(model)
    refs = graph.refs_in(network.inputs)
    shapes: dict[graph.Ref, Shape | None] = {}
    for index, ref in enumerate(refs):
        declared = network.layers.get(ref.layer, model).input_shape
        given = inputs[index] if len(inputs) == len(refs) else None
        # Keras 2 made the weights of a nested model for the shape that it declares.
        shapes[ref] = given if declared is None or (given and _is_case_of(given, declared)) else declared
    for call in network.calls:
        arriving = [shapes.get(ref) for ref in graph.refs_in(call.inputs)] or [None]
        if isinstance(call.inputs, list):  # A constant among them has a shape too.
            arriving += [None for item in call.inputs if not graph.refs_in(item)]
        for index, shape in enumerate(_through_layer(call.layer, arriving, flow)):
            shapes[graph.Ref(*call.key, index)] = shape
    outputs = [shapes.get(ref) for ref in graph.refs_in(network.outputs)]
    # Keras 2 also ran a nested model on other shapes than it declares, so the declared ones do not tell its outputs.
    others = [(given, shapes[ref]) for given, ref in zip(inputs, refs, strict=False) if given != shapes[ref]]
    if any(given and used and len(given) != len(used) for given, used in others):
        return [None] * len(outputs)
    return [output and (None,) * len(output) for output in outputs] if others else outputs


def _is_case_of(shape: Shape, declared: Shape) -> bool:
    pairs = zip(shape[1:], declared[1:], strict=False)
    return len(shape) == len(declared) and all(wanted in (None, size) for size, wanted in pairs)


def _through_layer(layer: Layer, inputs: Sequence[Shape | None], flow: ShapeFlow) -> list[Shape | None]:
    x = inputs[0]
    flow.arriving.setdefault(layer, x)
    flow.with_few_axes[layer] = flow.with_few_axes.get(layer, True) and all(s and len(s) <= 3 for s in inputs)
    if isinstance(layer, Model):
        return _through_model(layer, inputs, flow)
    if layer.record is None:
        return []
    if layer.kind == "TimeDistributed":
        steps = _through_layer(layer.inner["layer"], [x and (None, *x[2:])], flow)
        output = (None, x[1] if x and len(x) > 1 else None, *steps[0][1:]) if len(steps) == 1 and steps[0] else None
    elif layer.kind == "Bidirectional":
        one_way = next(iter(_through_layer(layer.inner["layer"], inputs, flow)), None)
        is_joined = layer.settings.get("merge_mode", "concat") == "concat"
        width = one_way and one_way[-1]
        doubled = 2 * width if isinstance(width, int) and "backward_layer" not in layer.inner else None
        output = (*one_way[:-1], doubled) if one_way and is_joined else one_way
    else:
        output = layer.record.output(layer.settings, inputs)
    if output:
        size = limits.count_values(output[1:])
        limits.enforce(size, limits.TENSOR_VALUES, f"values in the output of {layer.name!r}")
    return [output]
