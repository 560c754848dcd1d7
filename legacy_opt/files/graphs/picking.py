"""`x[:, t]` inside a loop, where the place of a slice depends on data, though its size does not."""

from legacy_opt.files.graphs.nodes import Node, Value, constant, make


def as_gathering(node: Node) -> Node | None:
    """The `GatherV2` that equals `node`, if that takes whole axes and then one item by a computed place."""
    match node:
        case Node("StridedSlice", [x, Value(Node("Pack", [*_, place] as begin)), _, strides]) if place.array is None:
            axis, masks = len(begin) - 1, {key: value for key, value in node.attributes.items() if value}
            whole = {"begin_mask": 2**axis - 1, "end_mask": 2**axis - 1} if axis else {}
            if masks == whole | {"shrink_axis_mask": 2**axis} and (steps := _numbers(strides)) and set(steps) == {1}:
                size = make("GatherV2", make("Shape", x), constant(axis, "int32"), constant(0, "int32"))
                return make("GatherV2", x, make("FloorMod", place, size), constant(axis, "int32")).node
    return None


def _numbers(vector: Value) -> list[object]:
    if vector.array is not None:
        return list(vector.array.ravel().tolist())
    parts = vector.node.inputs if vector.node.op == "Pack" else []
    return [
        None if part.array is None else part.array.item()
        for part in parts
        if part.array is None or part.array.size == 1
    ]
