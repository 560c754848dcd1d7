"""Operations that tell, make or change a shape."""

import itertools
import math
from collections.abc import Sequence

import numpy as np
from keras import ops

from modern_opt.compat.operations import OPERATIONS as TABLE
from modern_opt.compat.operations.python import like
from modern_opt.core.types import Tensor
from modern_opt.translated.operations.values import Operation, Size, Value, pairs, shape, size, sizes, supported, tensor


def _sizes_of(x: Value) -> tuple[Size, ...]:
    return tuple(x.shape if isinstance(x, np.ndarray) else ops.shape(x))


def _as_value(found: Size | Sequence[Size], dtype: str) -> Value:
    if all(isinstance(item, int) for item in (found if isinstance(found, tuple) else [found])):
        return np.array(found, dtype)
    return ops.cast(like(found, None), dtype)


def _pad(x: Value, widths: Value, value: Value | None = None) -> Tensor:
    x = tensor(x)
    padded = TABLE["tf.pad"](x, pairs(widths))
    if value is None:
        return padded
    return ops.where(TABLE["tf.pad"](ops.ones_like(x, "int32"), pairs(widths)) > 0, padded, tensor(value))


def _mirror(x: Value, widths: Value, mode: str) -> Tensor:
    """By gathering, since PyTorch pads only some axes, and has no symmetric mode."""
    x, edge = tensor(x), int(mode == "SYMMETRIC")
    for axis, (before, after) in enumerate(pairs(widths)):
        if not (isinstance(before, int) and isinstance(after, int) and before == after == 0):
            length = ops.shape(x)[axis]
            places = TABLE["tf.range"](-before, length + after, dtype="int32")
            places = ops.where(places < 0, -places - edge, places)
            x = ops.take(x, ops.where(places < length, places, 2 * length - 2 + edge - places), axis)
    return x


def _split(x: Value, lengths: Sequence[Size], axis: int) -> list[Tensor]:
    x, before = tensor(x), [slice(None)] * (axis % len(x.shape))
    rest = ops.shape(x)[axis] - sum(lengths) - 1
    ends = list(itertools.accumulate(rest if isinstance(n, int) and n == -1 else n for n in lengths))
    return [x[(*before, slice(start, end))] for start, end in zip([0, *ends], ends, strict=False)]


def _split_evenly(axis: Value, x: Value, num_split: int) -> list[Tensor]:
    return list(ops.split(tensor(x), num_split, size(axis)))


def _range(start: Value, limit: Value, delta: Value) -> Tensor:
    ends = [value.item() if isinstance(value, np.ndarray) else value for value in (start, limit, delta)]
    return TABLE["tf.range"](*ends, dtype=supported(ops.dtype(tensor(start))))


def _broadcast_shape(first: Value, second: Value) -> Tensor:
    rank = max(first.shape[0], second.shape[0])
    x, y = (ops.pad(tensor(side), [(rank - side.shape[0], 0)], constant_values=1) for side in (first, second))
    return ops.where(x == 1, y, x)


def _space_to_batch(x: Value, block: Value, widths: Value) -> Tensor:
    blocks = sizes(block)
    count = len(blocks)
    x = TABLE["tf.pad"](tensor(x), [(0, 0), *pairs(widths), *[(0, 0)] * (len(x.shape) - count - 1)])
    batch, *axes = ops.shape(x)
    grid, rest = [length // step for length, step in zip(axes, blocks, strict=False)], axes[count:]
    x = ops.reshape(x, [batch, *itertools.chain(*zip(grid, blocks, strict=True)), *rest])
    order = [*range(2, 2 * count + 1, 2), 0, *range(1, 2 * count, 2), *range(2 * count + 1, len(x.shape))]
    return ops.reshape(ops.transpose(x, order), [batch * math.prod(blocks), *grid, *rest])


def _batch_to_space(x: Value, block: Value, crops: Value) -> Tensor:
    blocks, x = sizes(block), tensor(x)
    count, (batch, *axes) = len(blocks), ops.shape(x)
    batch, lengths = batch // math.prod(blocks), [length * step for length, step in zip(axes, blocks, strict=False)]
    x = ops.reshape(x, [*blocks, batch, *axes])
    order = [count, *itertools.chain(*((count + 1 + k, k) for k in range(count))), *range(2 * count + 1, len(x.shape))]
    x = ops.reshape(ops.transpose(x, order), [batch, *lengths, *axes[count:]])
    kept = (slice(start, length - end) for length, (start, end) in zip(lengths, pairs(crops), strict=True))
    return x[(slice(None), *kept)]


OPERATIONS: dict[str, Operation] = {
    "BatchToSpaceND": _batch_to_space,
    "BroadcastArgs": _broadcast_shape,
    "BroadcastTo": lambda x, to: ops.broadcast_to(tensor(x), shape(to)),
    "ConcatV2": lambda *values: ops.concatenate(list(map(tensor, values[:-1])), size(values[-1])),
    "ExpandDims": lambda x, axis: ops.expand_dims(tensor(x), size(axis)),
    "Fill": lambda to, value: ops.broadcast_to(tensor(value), shape(to)),
    "MirrorPad": _mirror,
    "Pack": lambda *values, axis=0: ops.stack(list(map(tensor, values)), axis),
    "Pad": _pad,
    "PadV2": _pad,
    "Range": _range,
    "Rank": lambda x: np.array(len(x.shape), "int32"),
    "Reshape": lambda x, to: ops.reshape(tensor(x), shape(to)),
    "ReverseV2": lambda x, axes: ops.flip(tensor(x), tuple(sizes(axes))),
    "Roll": lambda x, shifts, axes: TABLE["tf.roll"](tensor(x), sizes(shifts), sizes(axes)),
    "Shape": lambda x, out_type="int32": _as_value(_sizes_of(x), out_type),
    "Size": lambda x, out_type="int32": _as_value(math.prod(_sizes_of(x)), out_type),
    "SpaceToBatchND": _space_to_batch,
    "Split": _split_evenly,
    "SplitV": lambda x, lengths, axis, num_split: _split(x, sizes(lengths), size(axis)),
    "Squeeze": lambda x, axis=(): TABLE["tf.squeeze"](tensor(x), list(axis)),
    "Tile": lambda x, multiples: TABLE["tf.tile"](tensor(x), sizes(multiples)),
    "Transpose": lambda x, order: ops.transpose(tensor(x), sizes(order)),
    "Unpack": lambda x, num, axis=0: list(ops.unstack(tensor(x), num, axis)),
}
