"""TensorFlow operations that were called on Keras tensors, as expressions."""

import base64
from collections.abc import Callable
from typing import Any

from legacy_opt.files.expressions import allowed
from legacy_opt.files.expressions.nodes import Node, UntranslatableError, nodes_in

Attributes = dict[str, Any]
_DTYPES = {"DT_FLOAT": "float32", "DT_DOUBLE": "float64", "DT_HALF": "float16", "DT_INT32": "int32",
           "DT_INT64": "int64", "DT_BOOL": "bool", "DT_UINT8": "uint8"}  # fmt: skip
_SAME_ARGUMENTS = {
    **{op: f"tf.{op.lower()}" for op in (
        "Abs Acos Add Asin Atan Atan2 Ceil Cos Cosh Equal Erf Exp Expm1 Fill Floor FloorDiv FloorMod Greater Identity "
        "Less Log Log1p Maximum Minimum Pad Pow Range Reciprocal Reshape Round Rsqrt Shape Sigmoid Sign Sin Sinh "
        "Size Slice Sqrt Square Tan Tanh Tile Transpose").split()},
    **{op: f"tf.nn.{op.lower()}" for op in "Elu Relu Relu6 Selu Softmax Softplus Softsign".split()},
    "AddV2": "tf.add", "Sub": "tf.subtract", "Mul": "tf.multiply", "RealDiv": "tf.truediv", "Neg": "tf.negative",
    "DivNoNan": "tf.divide_no_nan", "SquaredDifference": "tf.squared_difference", "ExpandDims": "tf.expand_dims",
    "GreaterEqual": "tf.greater_equal", "LessEqual": "tf.less_equal", "NotEqual": "tf.not_equal",
    "LogicalAnd": "tf.logical_and", "LogicalOr": "tf.logical_or", "LogicalNot": "tf.logical_not",
    "LogSoftmax": "tf.nn.log_softmax", "StopGradient": "tf.stop_gradient", "ZerosLike": "tf.zeros_like",
    "OnesLike": "tf.ones_like", "ReverseV2": "tf.reverse", "SelectV2": "tf.where", "Select": "tf.v1.where",
    "BroadcastTo": "tf.broadcast_to", "ArgMax": "tf.argmax", "ArgMin": "tf.argmin",
}  # fmt: skip
_REDUCTIONS = {"Mean": "mean", "Sum": "sum", "Max": "max", "Min": "min", "Prod": "prod", "All": "all", "Any": "any"}


def _strided_slice(args: list[Any], attrs: Attributes) -> Node:
    x, *bounds = args
    count = max((len(bound) for bound in bounds if isinstance(bound, list)), default=0)
    if not count:
        raise UntranslatableError("slices with computed bounds only")
    index: list[Any] = []
    for axis in range(count):
        start, stop, step = (
            bound[axis] if isinstance(bound, list) else Node("getitem", [bound, axis]) for bound in bounds
        )
        flags = {name for name, mask in attrs.items() if name.endswith("_mask") and mask >> axis & 1}
        whole = slice(None if "begin_mask" in flags else start, None if "end_mask" in flags else stop, step)
        special = {"ellipsis_mask": Ellipsis, "new_axis_mask": None, "shrink_axis_mask": start}
        index.append(next((value for flag, value in special.items() if flag in flags), whole))
    return Node("getitem", [x, index[0] if count == 1 else index])


def _matmul(args: list[Any], attrs: Attributes) -> Node:
    flags = {f"transpose_{a}": attrs.get(f"transpose_{a}") or attrs.get(f"adj_{x}", False) for a, x in ("ax", "by")}
    return Node("tf.matmul", args, flags)


def _resize(method: str) -> Callable[[list[Any], Attributes], Node]:
    return lambda args, attrs: (
        Node("tf.image.resize", args, {"method": method})
        if attrs.get("half_pixel_centers")
        else Node(
            "tf.v1.image.resize_images", args, {"method": method, "align_corners": attrs.get("align_corners", False)}
        )
    )


_WITH_ATTRIBUTES: dict[str, Callable[[list[Any], Attributes], Node]] = {
    "StridedSlice": _strided_slice,
    **dict.fromkeys(("MatMul", "BatchMatMul", "BatchMatMulV2"), _matmul),
    "AddN": lambda args, attrs: Node("tf.add_n", [args]),
    "BiasAdd": lambda args, attrs: Node("tf.nn.bias_add", args, {"data_format": attrs.get("data_format")}),
    "Cast": lambda args, attrs: Node("tf.cast", [*args, attrs["DstT"]]),
    "ConcatV2": lambda args, attrs: Node("tf.concat", [args[:-1], args[-1]]),
    "Cumsum": lambda args, attrs: Node("tf.cumsum", args, {key: attrs[key] for key in ("exclusive", "reverse")}),
    "DepthToSpace": lambda args, attrs: Node(
        "tf.nn.depth_to_space", [*args, attrs["block_size"], attrs["data_format"]]
    ),
    "SpaceToDepth": lambda args, attrs: Node(
        "tf.nn.space_to_depth", [*args, attrs["block_size"], attrs["data_format"]]
    ),
    "Einsum": lambda args, attrs: Node("tf.einsum", [attrs["equation"], *args]),
    "GatherV2": lambda args, attrs: Node(
        "tf.gather", args[:2], {"axis": args[2], "batch_dims": attrs.get("batch_dims", 0)}
    ),
    "LeakyRelu": lambda args, attrs: Node("tf.nn.leaky_relu", [*args, attrs["alpha"]]),
    "MirrorPad": lambda args, attrs: Node("tf.pad", [*args, attrs["mode"]]),
    "PadV2": lambda args, attrs: Node("tf.pad", args[:2], {"constant_values": args[2]}),
    "OneHot": lambda args, attrs: Node("tf.one_hot", args, {"axis": attrs["axis"]}),
    "Pack": lambda args, attrs: Node("tf.stack", [args, attrs["axis"]]),
    "RandomStandardNormal": lambda args, attrs: Node("tf.random.normal", args),
    "RandomUniform": lambda args, attrs: Node("tf.random.uniform", args),
    "ResizeBilinear": _resize("bilinear"),
    "ResizeNearestNeighbor": _resize("nearest"),
    "Split": lambda args, attrs: Node("tf.split", [args[1], attrs["num_split"], args[0]]),
    "SplitV": lambda args, attrs: Node("tf.split", args),
    "Squeeze": lambda args, attrs: Node("tf.squeeze", [*args, attrs.get("squeeze_dims") or None]),
    "Unpack": lambda args, attrs: Node("tf.unstack", [*args, attrs["num"], attrs["axis"]]),
}


def _attribute(value: dict[str, Any]) -> Any:
    ((kind, item),) = value.items()
    if kind == "list":
        return [int(number) for number in item.get("i", ())]
    readers: dict[str, Callable[[Any], Any]] = {
        "i": int,
        "type": _DTYPES.get,
        "s": lambda text: base64.b64decode(text).decode(),
    }
    return readers.get(kind, lambda same: same)(item)


def _graph_op(config: dict[str, Any], tensors: list[Any]) -> Node:
    if not isinstance(config["node_def"], dict):
        raise UntranslatableError("is stored in the binary form of TensorFlow 1.14")
    op, args = config["node_def"]["op"], list(tensors)
    if op not in {*_SAME_ARGUMENTS, *_REDUCTIONS, *_WITH_ATTRIBUTES}:
        raise UntranslatableError(f"is the TensorFlow op `{op}`, which is not among the allowed ones")
    attrs = {name: _attribute(value) for name, value in config["node_def"].get("attr", {}).items()}
    for position, value in sorted((int(key), value) for key, value in (config.get("constants") or {}).items()):
        args.insert(position, value)
    if op in _REDUCTIONS:
        return Node(f"tf.reduce_{_REDUCTIONS[op]}", args, {"keepdims": attrs.get("keep_dims", False)})
    return Node(_SAME_ARGUMENTS[op], args) if op in _SAME_ARGUMENTS else _WITH_ATTRIBUTES[op](args, attrs)


def _index(value: Any) -> Any:
    if isinstance(value, dict):
        return (
            Ellipsis
            if value.get("class_name") == "__ellipsis__"
            else slice(value["start"], value["stop"], value["step"])
        )
    return [_index(item) for item in value] if isinstance(value, list) else value


def expression_of(kind: str, config: dict[str, Any], first: Any, kwargs: dict[str, Any]) -> Node:
    """What an op layer of the class `kind` computes. A node stands for each tensor in `first` and `kwargs`."""
    try:
        if kind == "TensorFlowOpLayer":
            return _graph_op(config, list(nodes_in(first)))
        if kind == "TFOpLambda" and isinstance(first, list) and len(first) == 1 and not _takes_list(config):
            first = first[0]
        if kind == "SlicingOpLambda" and config["function"] == "__operators__.getitem":
            return Node("getitem", [first, _index(kwargs["slice_spec"])])
        if kind == "TFOpLambda":
            if config["function"] == "einsum":
                raise UntranslatableError("is `tf.einsum`, whose operands Keras did not save")
            return allowed.call(allowed.rooted(f"tf.{config['function']}"), [first], kwargs, tf1=False)
    except (LookupError, TypeError, ValueError, AttributeError) as error:  # Each op has settings of its own form.
        raise UntranslatableError("has a config that Keras does not write") from error
    raise UntranslatableError(
        f"is a {kind} of `{config.get('function', config.get('attr_name'))}`, which is not translated"
    )


def is_allowed(kind: str, config: dict[str, object]) -> bool:
    """Whether an op layer of the class `kind` names an operation of the allow-list, whatever it is called with."""
    match kind, config:
        case "TensorFlowOpLayer", {"node_def": {"op": str(op)}}:
            return op in {*_SAME_ARGUMENTS, *_REDUCTIONS, *_WITH_ATTRIBUTES}
        case "SlicingOpLambda", {"function": "__operators__.getitem"}:
            return True
        case "TFOpLambda", {"function": str(function)}:
            try:
                allowed.call(allowed.rooted(f"tf.{function}"), [], {}, tf1=False)
            except UntranslatableError:
                return False
            return True
    return False


def _takes_list(config: dict[str, Any]) -> bool:
    return str(config["function"]).rpartition(".")[2] in ("concat", "stack", "add_n", "concatenate")
