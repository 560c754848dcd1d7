"""How often a loop runs. JAX has no gradient for one whose end depends on data."""

from dataclasses import replace

from legacy_opt.files.graphs import allowed
from legacy_opt.files.graphs.nodes import INPUT, Block, Node, Value, constant, make

_DEPTH, _WIDTH = 5, 4
"""Enough for a limit such as `tf.shape(x)[1] - 1`."""


def trip_count(condition: Value, body: Block, first: list[Value]) -> Value | None:
    """For a condition of the form `counter < limit`, or several of those. `first` are the loop's first values."""

    def place_of(value: Value) -> int | None:
        place = value.node.attributes.get("place") if value.node.op == INPUT else None
        return place if isinstance(place, int) else None

    def unchanging(value: Value, depth: int = _DEPTH) -> Value | None:
        """The same value outside the loop, if no step changes it."""
        if (place := place_of(value)) is not None:
            return first[place] if body.results[place] is None else None
        if not depth or value.node.blocks or value.node.op in allowed.DRAWS or len(value.node.inputs) > _WIDTH:
            return None
        inputs = [found for part in value.node.inputs if (found := unchanging(part, depth - 1))]
        return (
            Value(replace(value.node, inputs=inputs), value.output) if len(inputs) == len(value.node.inputs) else None
        )

    def counts_up(place: int) -> bool:
        match body.results[place]:
            case Value(Node("AddV2", [counter, step])) if place_of(counter) == place and (size := unchanging(step)):
                return size.array is not None and size.array.dtype.kind == "i" and size.array.tolist() == 1
        return False

    def count(test: Value, depth: int) -> Value | None:
        match test.node:
            case Node("LogicalAnd", [left, right]) if depth:
                counts = count(left, depth - 1), count(right, depth - 1)
                return make("Minimum", counts[0], counts[1]) if counts[0] and counts[1] else None
            case Node("Less", [counter, limit]):
                place, end = place_of(counter), unchanging(limit)
                return make("Sub", end, first[place]) if place is not None and end and counts_up(place) else None
        return None

    found = count(condition, 3)
    return found and make("Maximum", make("Cast", found, DstT="int32"), constant(0, "int32"))
