"""Operations that pick values, or put them in place."""

import math

from keras import ops

from modern_opt.compat.operations import OPERATIONS as TABLE
from modern_opt.core.types import Tensor
from modern_opt.translated.operations.values import Operation, Size, Value, on_tensors, shape, size, sizes, tensor


def _strided_slice(
    x: Value,
    begin: Value,
    end: Value,
    strides: Value,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
) -> Tensor:
    index: list[object] = []
    for place, (start, stop, step) in enumerate(zip(sizes(begin), sizes(end), sizes(strides), strict=True)):
        bit = 1 << place
        if ellipsis_mask & bit:
            index.append(Ellipsis)
        elif new_axis_mask & bit:
            index.append(None)
        elif shrink_axis_mask & bit:
            index.append(start)
        else:
            index.append(slice(None if begin_mask & bit else start, None if end_mask & bit else stop, step))
    return TABLE["getitem"](tensor(x), index)


def _slice(x: Value, begin: Value, lengths: Value) -> Tensor:
    x, index = tensor(x), []
    for start, length, whole in zip(sizes(begin), sizes(lengths), ops.shape(x), strict=True):
        to_the_end = (length == -1) if isinstance(length, int) else ops.cast(length == -1, "int32")
        index.append(slice(start, start + length + to_the_end * (whole - start + 1)))
    return x[tuple(index)]


def _gather(x: Value, indices: Value, axis: Value, batch_dims: int = 0) -> Tensor:
    x, places, along = tensor(x), tensor(indices), size(axis) % len(x.shape)
    if not batch_dims:
        return ops.take(x, places, along)
    shared = batch_dims % len(places.shape) if batch_dims < 0 else batch_dims
    whole, picked = ops.shape(x), ops.shape(places)[shared:]
    lined_up = [*whole[:shared], *[1] * (along - shared), math.prod(picked), *[1] * (len(whole) - along - 1)]
    taken = ops.take_along_axis(x, ops.reshape(ops.cast(places, "int32"), lined_up), along)
    return ops.reshape(taken, [*whole[:along], *picked, *whole[along + 1 :]])


def _rows(indices: Tensor, whole: tuple[Size, ...]) -> Tensor:
    """For places of several axes, the one place among those axes flattened."""
    indices = ops.cast(indices, "int32")
    rows = indices[..., 0]
    for axis in range(1, indices.shape[-1]):
        rows = rows * whole[axis] + indices[..., axis]
    return rows


def _gather_nd(x: Tensor, indices: Tensor) -> Tensor:
    whole = ops.shape(x)
    return ops.take(ops.reshape(x, [-1, *whole[indices.shape[-1] :]]), _rows(indices, whole), 0)


def _segment_sum(values: Tensor, segments: Tensor, count: Size) -> Tensor:
    flat = ops.reshape(values, [-1, *ops.shape(values)[len(segments.shape) :]])
    return ops.segment_sum(flat, ops.reshape(ops.cast(segments, "int32"), [-1]), count)


def _scatter(indices: Tensor, values: Tensor, whole: tuple[Size, ...]) -> Tensor:
    return ops.reshape(_segment_sum(values, _rows(indices, whole), math.prod(whole[: indices.shape[-1]])), whole)


def _scatter_update(x: Tensor, indices: Tensor, values: Tensor) -> Tensor:
    places = ops.reshape(ops.cast(indices, "int32"), [-1, indices.shape[-1]])
    return ops.scatter_update(x, places, ops.reshape(values, [-1, *ops.shape(x)[indices.shape[-1] :]]))


def _one_hot(indices: Value, depth: Value, on: Value, off: Value, axis: int = -1) -> Tensor:
    places = ops.cast(tensor(indices), "int32")
    is_on = ops.equal(places[..., None], ops.arange(shape(depth)[0], dtype="int32"))
    return ops.moveaxis(ops.where(is_on, tensor(on), tensor(off)), -1, axis)


def _offsets(rows: Size, columns: Size) -> Tensor:
    """How far above the diagonal each place of a matrix is."""
    return ops.arange(columns, dtype="int32")[None] - ops.arange(rows, dtype="int32")[:, None]


def _band(x: Value, lower: Value, upper: Value) -> Tensor:
    x = tensor(x)
    offsets, (below, above) = _offsets(*ops.shape(x)[-2:]), (ops.cast(tensor(n), "int32") for n in (lower, upper))
    inside = ((below < 0) | (-offsets <= below)) & ((above < 0) | (offsets <= above))
    return ops.where(inside, x, ops.zeros_like(x))


def _require_main_diagonal(offset: Value, *lengths: Value) -> None:
    if set(sizes(offset)) != {0} or any(size(length) != -1 for length in lengths):
        raise ValueError("Only the main diagonal of a square matrix is translated.")


def _diagonal_matrix(x: Value, offset: Value, rows: Value, columns: Value, other: Value) -> Tensor:
    _require_main_diagonal(offset, rows, columns)
    length = ops.shape(tensor(x))[-1]
    return ops.where(_offsets(length, length) == 0, tensor(x)[..., None], tensor(other))


def _diagonal(x: Value, offset: Value, padding: Value) -> Tensor:
    _require_main_diagonal(offset)
    x = tensor(x)
    rows, columns = ops.shape(x)[-2:]
    length = min(rows, columns) if isinstance(rows, int) and isinstance(columns, int) else ops.minimum(rows, columns)
    return ops.sum(ops.where(_offsets(rows, columns) == 0, x, ops.zeros_like(x)), -1)[..., :length]


OPERATIONS: dict[str, Operation] = {
    "GatherNd": on_tensors(_gather_nd),
    "GatherV2": _gather,
    "MatrixBandPart": _band,
    "MatrixDiagPartV3": _diagonal,
    "MatrixDiagV3": _diagonal_matrix,
    "OneHot": _one_hot,
    "ScatterNd": lambda indices, values, to: _scatter(tensor(indices), tensor(values), shape(to)),
    "Slice": _slice,
    "StridedSlice": _strided_slice,
    "TensorScatterAdd": on_tensors(lambda x, indices, values: x + _scatter(indices, values, ops.shape(x))),
    "TensorScatterUpdate": on_tensors(_scatter_update),
    "TopKV2": lambda x, k: list(ops.top_k(tensor(x), size(k))),
    "UnsortedSegmentSum": lambda x, segments, count: _segment_sum(tensor(x), tensor(segments), shape(count)[0]),
}
