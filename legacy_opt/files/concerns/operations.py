"""Which models the changes to the operations of Lambda layers touch."""

import re

from legacy_opt.files import changes
from legacy_opt.files.concerns.traits import Conditions, Traits
from legacy_opt.files.config import functions
from legacy_opt.files.config.shapes import trace_shapes
from legacy_opt.files.config.tree import Layer
from legacy_opt.files.expressions.nodes import ordered
from legacy_opt.files.supplied import short_name

_CONSTANT = re.compile(r"(.*/)?(Const|ones|zeros|range|Cast|Sqrt|eye/diag)(_\d+)?")


def _uses_a_function_of_both_versions(traits: Traits) -> bool:
    layers = list(traits.source.model.walk())
    own = [short_name(layer.class_name) for layer in layers if layer.needs_code]
    own += [functions.supplied_function(layer, traits.supplied) or "" for layer in layers if layer.kind == "Lambda"]
    in_code = any(name in traits.supplied.depending_on_tf2 for name in [*own, *traits.objectives])
    return in_code or bool(traits.operations & {"tf.image.resize", "tf.where"})


def _upsamples_bilinearly(traits: Traits) -> bool:
    return any(
        layer.kind == "UpSampling2D" and layer.settings.get("interpolation") == "bilinear"
        for layer in traits.source.model.walk()
    ) or any(
        node.op == "K.resize_images" and "bilinear" in [*node.args, *node.kwargs.values()] for node in traits.nodes
    )


def _has_ambiguous_product(traits: Traits) -> bool:
    few_axes = trace_shapes(traits.source.model).with_few_axes
    return "K.batch_dot" in traits.operations or any(layer.kind == "Dot" and not few for layer, few in few_axes.items())


def _takes_whole_numbers(traits: Traits) -> bool:
    return any("int" in functions.dtype_of(layer) for layer in traits.layers_of("InputLayer"))


def _standardizes_whole_numbers(traits: Traits) -> bool:
    return _takes_whole_numbers(traits) and "tf.image.per_image_standardization" in traits.operations


def _has_whole_numbers(traits: Traits) -> bool:
    casts = any(node.op.endswith(".cast") and "int" in repr(node.args[1:]) for node in traits.nodes)
    return casts or _takes_whole_numbers(traits)


def _rounds_a_quotient(traits: Traits) -> bool:
    names = {name.rpartition(".")[2] for name in traits.operations}
    return "mod" in names or (bool(names & {"div", "floordiv"}) and _has_whole_numbers(traits))


def _resizes_to_nearest_aligned(traits: Traits) -> bool:
    resizes = [[*node.args, *node.kwargs.values()] for node in traits.nodes if "resize" in node.op]
    return any("nearest" in given and any(value is True for value in given) for given in resizes)


def _reverses_a_negative_axis(traits: Traits) -> bool:
    given = [[*node.args[1:], *node.kwargs.values()] for node in traits.nodes if node.op == "K.reverse"]
    axes = [axis for values in given for value in values for axis in (value if isinstance(value, list) else [value])]
    return any(isinstance(axis, int) and axis < 0 for axis in axes)


def _repeats_an_open_axis(traits: Traits) -> bool:
    """Only the shape of a Lambda's input is known, so this passes over tensors that were given a new axis."""
    if "K.repeat_elements" not in traits.operations:
        return False
    arriving = trace_shapes(traits.source.model).arriving
    for layer, result in traits.expressions.items():
        shape = arriving.get(layer) or ()
        for node in (node for node in ordered(result) if node.op == "K.repeat_elements"):
            axis = node.kwargs.get("axis", node.args[-1] if node.args else None)
            is_open = isinstance(axis, int) and -len(shape) <= axis < 0 and shape[axis] is None
            if is_open and not any(re.search("expand_dims|reshape|getitem", each.op) for each in ordered(node)):
                return True
    return False


def _has_steep_leaky_relu(traits: Traits) -> bool:
    functions_used, slopes = ["tf.nn.leaky_relu"], []
    if traits.source.origin.has(changes.RELU_CALLS_LEAKY_RELU):
        functions_used.append("K.relu")
        slopes += [layer.settings.get("alpha") for layer in traits.layers_of("LeakyReLU")]
        slopes += [
            layer.settings.get("negative_slope")
            for layer in traits.layers_of("ReLU")
            if layer.settings.get("max_value") is None and not layer.settings.get("threshold")
        ]
    for node in traits.nodes:
        if node.op in functions_used:
            slopes += [*node.args[1:2], node.kwargs.get("alpha")]
    return any(isinstance(slope, int | float) and slope > 1 for slope in slopes)


def _has_a_computed_constant(layer: Layer) -> bool:
    """The name tells. That of a plain argument starts with its operation's, as `mul/y` does."""
    match layer.kind, layer.settings:
        case "TensorFlowOpLayer", {"node_def": {"name": own, "input": list(inputs)}, "constants": dict(constants)}:
            names = [str(name) for index, name in enumerate(inputs) if str(index) in constants]
            plain = [name for name in names if name.startswith(f"{own}/") or _CONSTANT.fullmatch(name)]
            return plain != names or any("ReadVariableOp" in name for name in names)
    return False


CONDITIONS: Conditions = {
    changes.OP_LAYERS_SAVE_ONE_VALUE: lambda traits: any(map(_has_a_computed_constant, traits.source.model.walk())),
    changes.HALF_PIXEL_UPSAMPLING: _upsamples_bilinearly,
    changes.BATCH_DOT_CONTRACTS: _has_ambiguous_product,
    changes.STANDARDIZATION_KEEPS_DTYPE: _standardizes_whole_numbers,
    changes.TF2_FUNCTIONS: _uses_a_function_of_both_versions,
    changes.DIVISION_CUTS_TOWARDS_ZERO: _rounds_a_quotient,
    changes.MEAN_OF_WHOLE_NUMBERS_IS_EXACT: lambda traits: "K.mean" in traits.operations and _has_whole_numbers(traits),
    changes.POOLING_IS_OFF_CENTRE: lambda traits: any(
        node.op == "K.pool2d" and "same" in [*node.args, *node.kwargs.values()] for node in traits.nodes
    ),
    changes.REPEATS_JUMBLE_OPEN_AXES: _repeats_an_open_axis,
    changes.REVERSE_SKIPS_NEGATIVE_AXES: _reverses_a_negative_axis,
    changes.EXTREMES_OF_NO_AXIS_TAKE_ALL: lambda traits: any(
        node.op.endswith((".max", ".min")) and [] in [*node.args, *node.kwargs.values()] for node in traits.nodes
    ),
    changes.ALIGNED_NEAREST_ROUNDS_DOWN: _resizes_to_nearest_aligned,
    changes.LEAKY_RELU_TAKES_THE_LARGER: _has_steep_leaky_relu,
}
