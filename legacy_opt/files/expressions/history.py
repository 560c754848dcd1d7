"""Gives each function in an expression the name of what it did in one release."""

from legacy_opt.files import changes
from legacy_opt.files.expressions import allowed
from legacy_opt.files.expressions.nodes import INFIX, Node, UntranslatableError, nodes_in, ordered
from legacy_opt.files.origin import Origin

_WITHOUT = {
    "K.batch_dot": (changes.BATCH_DOT_CONTRACTS, "K.v1.batch_dot"),
    "K.switch": (changes.SWITCH_BROADCASTS, "K.v1.switch"),
}
"""The name of a function in the releases that lacked a change."""
_WITH = {
    "K.max": (changes.TIED_MAXIMA_EACH_GET_THE_GRADIENT, "K.theano.max"),
    "K.min": (changes.TIED_MAXIMA_EACH_GET_THE_GRADIENT, "K.theano.min"),
    "K.resize_images": (changes.HALF_PIXEL_UPSAMPLING, "K.v2.resize_images"),
    "tf.image.per_image_standardization": (
        changes.STANDARDIZATION_KEEPS_DTYPE,
        "tf.v1.image.per_image_standardization",
    ),
}
"""The name of a function in the releases that had a change."""
_PLACE_OF_DATA_FORMAT = {"K.spatial_2d_padding": 2, "K.pool2d": 4}


def _lacks_data_format(node: Node) -> bool:
    if (place := _PLACE_OF_DATA_FORMAT.get(node.op)) is None:
        return False
    return (node.args[place] if len(node.args) > place else node.kwargs.get("data_format")) is None


def reads_data_format(result: object) -> bool:
    """Whether an expression depends on the image data format in `keras.json`."""
    return any(node.op == allowed.DATA_FORMAT or _lacks_data_format(node) for node in ordered(result))


def _before_idle_casts(value: object, dtype: str) -> object:
    """TensorFlow returns the very tensor that already has the wanted type."""
    match value:
        case Node("K.cast" | "tf.cast" | "K.cast_to_floatx" | "tf.convert_to_tensor", [tensor, *rest], kwargs):
            wanted = rest[0] if rest else kwargs.get("dtype")
            if wanted in (None, dtype) or isinstance(wanted, Node):
                return _before_idle_casts(tensor, dtype)
    return value


def inputs_returned(result: object, dtype: str = "float32") -> list[int | None]:
    """If each output is an input of this `dtype` itself: its place in a list of inputs, or None for the only one."""
    places: list[int | None] = []
    for output in result if isinstance(result, list) else [result]:
        match _before_idle_casts(output, dtype):
            case Node("input"):
                places.append(None)
            case Node("getitem", [Node("input"), int(place)]):
                places.append(place)
            case _:
                return []
    return places


def _restore_array(node: Node) -> None:
    """Most releases stored an array among a Lambda's arguments as a list. What only an array can do gives it away."""
    match node:
        case Node("getitem", [list(values), list()]) | Node("neg", [list(values)]):
            node.args[0] = Node("np.array", [values])
        case Node(op, [list(), int() | float()] | [int() | float(), list()]) if op in INFIX:
            node.args = [Node("np.array", [value]) if isinstance(value, list) else value for value in node.args]


def restore_arrays(result: object) -> None:
    for node in ordered(result):
        if not any(nodes_in(node.args)):
            _restore_array(node)


def _raise_the_floor(node: Node) -> None:
    """Spell out a `K.l2_normalize`."""
    given = dict(zip(("x", "axis"), node.args, strict=False)) | node.kwargs
    squares = Node("K.sum", [Node("K.square", [given["x"]])], {"axis": given.get("axis"), "keepdims": True})
    node.op, node.kwargs = "truediv", {}
    node.args = [given["x"], Node("K.sqrt", [Node("K.maximum", [squares, 1e-7])])]


def settle(result: object, origin: Origin, data_format: str = "channels_last") -> None:
    """Rewrite the nodes of `result` to what `origin` computed, under this global `data_format`."""

    def plain(value: object) -> object:
        return data_format if isinstance(value, Node) and value.op == allowed.DATA_FORMAT else value

    for node in ordered(result):
        if _lacks_data_format(node):
            place = _PLACE_OF_DATA_FORMAT[node.op]
            after = dict(zip(["pool_mode"], node.args[place + 1 :], strict=False))
            node.args, node.kwargs = node.args[:place], node.kwargs | after | {"data_format": data_format}
        node.args = [plain(value) for value in node.args]
        node.kwargs = {key: plain(value) for key, value in node.kwargs.items()}
        if node.op in _WITHOUT and not origin.has(_WITHOUT[node.op][0]):
            node.op = _WITHOUT[node.op][1]
        elif node.op in _WITH and origin.has(_WITH[node.op][0]):
            node.op = _WITH[node.op][1]
        elif node.op == "K.l2_normalize" and node.args and origin.has(changes.L2_NORMALIZE_HAS_HIGH_FLOOR):
            _raise_the_floor(node)
    if any(node.op == allowed.DATA_FORMAT for node in ordered(result)):
        raise UntranslatableError("computes with the image data format")
