"""TensorFlow's functions."""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

from keras import ops

from modern_opt.compat.operations import images, spectral, windows
from modern_opt.compat.operations.keras_backend import FUNCTIONS as K
from modern_opt.compat.operations.keras_backend import alike, clip, constant, l2_normalize, unary, where_by_rows
from modern_opt.compat.operations.python import OPERATIONS as OPERATORS
from modern_opt.compat.operations.python import binary, like
from modern_opt.compat.operations.shapes import as_axes, as_shape
from modern_opt.core.types import Tensor


def _matmul(
    a: Any,
    b: Any,
    transpose_a: bool = False,
    transpose_b: bool = False,
    adjoint_a: bool = False,
    adjoint_b: bool = False,
) -> Tensor:
    a, b = like(a, b), like(b, a)
    a = ops.swapaxes(a, -1, -2) if transpose_a or adjoint_a else a
    return ops.matmul(a, ops.swapaxes(b, -1, -2) if transpose_b or adjoint_b else b)


def _split(value: Tensor, num_or_size_splits: Any, axis: int = 0, num: int | None = None) -> list[Tensor]:
    if isinstance(num_or_size_splits, int):
        return list(ops.split(value, num_or_size_splits, axis))
    sizes = [value.shape[axis] - sum(num_or_size_splits) - 1 if size == -1 else size for size in num_or_size_splits]
    return list(ops.split(value, list(itertools.accumulate(sizes[:-1])), axis))


def _cumsum(x: Tensor, axis: int = 0, exclusive: bool = False, reverse: bool = False) -> Tensor:
    if reverse:
        return ops.flip(_cumsum(ops.flip(x, axis), axis, exclusive), axis)
    total = ops.cumsum(x, axis)
    if not exclusive:
        return total
    # Taking `x` off again would lose small sums beside a large value.
    before = [slice(None)] * (axis % len(x.shape))
    return ops.concatenate([ops.zeros_like(x[(*before, slice(1))]), total[(*before, slice(-1))]], axis)


def _gather(
    params: Any, indices: Any, validate_indices: None = None, axis: int | None = None, batch_dims: int = 0
) -> Tensor:
    params, indices = like(params, None), like(indices, None)
    if not batch_dims:
        return ops.take(params, indices, axis or 0)
    axis = (batch_dims if axis is None else axis) % len(params.shape)
    batch_dims += len(indices.shape) if batch_dims < 0 else 0
    sizes, wanted = ops.shape(params), ops.shape(indices)
    between, after = [1] * (axis - batch_dims), [1] * (len(sizes) - axis - 1)
    taken = ops.take_along_axis(params, ops.reshape(indices, (*wanted[:batch_dims], *between, -1, *after)), axis)
    return ops.reshape(taken, (*sizes[:axis], *wanted[batch_dims:], *sizes[axis + 1 :]))


def _matrix_norm(matrices: Tensor, order: float) -> Tensor:
    """On TensorFlow, `ops.linalg.norm` mixes up the other axes for the order 2."""
    if order == 2:
        return ops.max(ops.svd(matrices, compute_uv=False), -1)
    return ops.max(ops.sum(ops.abs(matrices), -2 if order == 1 else -1), -1)


def _norm(
    tensor: Tensor,
    ord: str | float = "euclidean",
    axis: int | Sequence[int] | None = None,
    keepdims: bool | None = None,
) -> Tensor:
    axes, keeps = as_axes(axis), bool(keepdims)
    if isinstance(axis, Sequence) and not isinstance(ord, str):
        norms = _matrix_norm(ops.moveaxis(tensor, axes, (-2, -1)), ord)
        return ops.expand_dims(norms, axes) if keeps else norms
    if isinstance(ord, str) or ord == 2:
        return ops.sqrt(ops.sum(ops.square(tensor), axes, keepdims=keeps))
    if ord == 1:
        return ops.sum(ops.abs(tensor), axes, keepdims=keeps)
    if ord == math.inf:
        return ops.max(ops.abs(tensor), axes, keepdims=keeps)
    return ops.sum(ops.abs(tensor) ** ord, axes, keepdims=keeps) ** (1 / ord)


def _one_hot(
    indices: Tensor,
    depth: int,
    on_value: Any = None,
    off_value: Any = None,
    axis: int | None = None,
    dtype: str | None = None,
) -> Tensor:
    hot = ops.one_hot(ops.cast(indices, "int32"), as_shape(depth)[0], -1 if axis is None else axis, dtype or "float32")
    return hot * (1 if on_value is None else on_value) + (1 - hot) * (off_value or 0)


def _pad(tensor: Tensor, paddings: Any, mode: str = "CONSTANT", constant_values: Any = 0) -> Tensor:
    widths = [as_shape(pair) for pair in paddings]
    as_shape([max(sum(pair), 1) for pair in widths if all(isinstance(width, int) for width in pair)])
    return ops.pad(tensor, widths, mode.lower(), constant_values if mode.upper() == "CONSTANT" else None)


def _range(start: Any, limit: Any = None, delta: Any = 1, dtype: str | None = None) -> Tensor:
    start, limit = (0, start) if limit is None else (start, limit)
    if not any(map(ops.is_tensor, (start, limit, delta))):
        as_shape((limit - start) / delta)
    return ops.arange(start, limit, delta, dtype)


def _slice(input_: Tensor, begin: Any, size: Any) -> Tensor:
    pairs = zip(as_shape(begin), as_shape(size), strict=True)
    return input_[
        tuple(
            slice(start, None if isinstance(length, int) and length == -1 else start + length)
            for start, length in pairs
        )
    ]


def _squeeze(input: Tensor, axis: int | Sequence[int] | None = None) -> Tensor:
    """Without `axis`, only the axes that are known to have size 1 go. Keras 3 takes no tensor of unknown rank."""
    axes = as_axes(axis)
    if axes in (None, ()):
        axes = tuple(place for place, size in enumerate(input.shape) if size == 1)
    return input if axes == () else ops.squeeze(input, axes)


def _reduce(name: str) -> Callable[..., Tensor]:
    return lambda input_tensor, axis=None, keepdims=False: K[name](input_tensor, axis, bool(keepdims))


def _softmax(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda logits, axis=None: function(logits, -1 if axis is None else axis)


_AS_IN_K = (
    "abs cast cos equal exp greater greater_equal less less_equal log maximum minimum not_equal round "
    "sigmoid sign sin square tanh"
)
_UNARY = {
    name: name for name in "ceil cosh erf expm1 floor log1p logical_not negative reciprocal rsqrt sinh sqrt tan".split()
}
_OPERATORS = {
    "add": "add", "subtract": "sub", "multiply": "mul", "divide": "truediv", "truediv": "truediv", "pow": "pow",
    "floordiv": "floordiv", "floormod": "mod", "logical_and": "and", "logical_or": "or",
}  # fmt: skip
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: K[name] for name in _AS_IN_K.split()},
    **{
        name: unary(getattr(ops, own))
        for name, own in (_UNARY | {"acos": "arccos", "asin": "arcsin", "atan": "arctan"}).items()
    },
    **{name: OPERATORS[symbol] for name, symbol in _OPERATORS.items()},
    **{f"reduce_{name}": _reduce(name) for name in "all any logsumexp max mean min prod std sum".split()},
    **{
        f"nn.{name}": lambda features, name=name: getattr(ops, name)(features)
        for name in "elu relu relu6 selu softplus softsign".split()
    },
    **spectral.FUNCTIONS,
    "reduce_variance": _reduce("var"),
    "add_n": lambda inputs: functools.reduce(ops.add, alike(inputs)),
    "argmax": lambda input, axis=None, output_type="int32": K["argmax"](input, axis or 0),
    "argmin": lambda input, axis=None, output_type="int32": K["argmin"](input, axis or 0),
    "atan2": lambda y, x: ops.arctan2(like(y, x), like(x, y)),
    "broadcast_to": lambda input, shape: ops.broadcast_to(like(input, None), as_shape(shape)),
    "clip_by_value": lambda t, clip_value_min, clip_value_max: clip(t, clip_value_min, clip_value_max),
    "concat": lambda values, axis: K["concatenate"](values, axis),
    "constant": constant,
    "convert_to_tensor": lambda value, dtype=None, dtype_hint=None: constant(value, dtype),
    "cumsum": _cumsum,
    "divide_no_nan": binary(ops.divide_no_nan),
    "einsum": lambda equation, *inputs: ops.einsum(equation, *alike(inputs)),
    "expand_dims": lambda input, axis: K["expand_dims"](input, axis),
    "fill": lambda dims, value: constant(value, None, dims),
    "gather": _gather,
    "identity": lambda input: input,
    "matmul": _matmul,
    "matrix_transpose": lambda a, conjugate=False: ops.swapaxes(a, -1, -2),
    "norm": _norm,
    "one_hot": _one_hot,
    "ones": lambda shape, dtype="float32": ops.ones(as_shape(shape), dtype),
    "ones_like": lambda input, dtype=None: ops.ones_like(input, dtype),
    "pad": _pad,
    "range": _range,
    "repeat": lambda input, repeats, axis=None: ops.repeat(
        input, as_shape(repeats)[0] if isinstance(repeats, int) else repeats, axis
    ),
    "reshape": lambda tensor, shape: K["reshape"](tensor, shape),
    "reverse": lambda tensor, axis: K["reverse"](tensor, axis),
    "roll": lambda input, shift, axis: ops.roll(input, as_axes(shift), as_axes(axis)),
    "shape": lambda input, out_type=None: K["shape"](input),
    "size": lambda input, out_type=None: K["prod"](K["shape"](input)),
    "slice": _slice,
    "split": _split,
    "squared_difference": binary(lambda x, y: ops.square(x - y)),
    "squeeze": _squeeze,
    "stack": lambda values, axis=0: K["stack"](values, axis),
    "stop_gradient": lambda input: ops.stop_gradient(input),
    "tensordot": lambda a, b, axes: ops.tensordot(like(a, b), like(b, a), axes),
    "tile": lambda input, multiples: K["tile"](like(input, None), multiples),
    "transpose": lambda a, perm=None, conjugate=False: ops.transpose(a, as_axes(perm)),
    "unstack": lambda value, num=None, axis=0: (
        list(ops.unstack(value, num, axis)) if ops.is_tensor(value) else list(value)
    ),
    "where": lambda condition, x, y: ops.where(condition, like(x, y), like(y, x)),
    "zeros": lambda shape, dtype="float32": ops.zeros(as_shape(shape), dtype),
    "zeros_like": lambda input, dtype=None: ops.zeros_like(input, dtype),
    "nn.bias_add": images.bias_add,
    "nn.depth_to_space": images.depth_to_space,
    "nn.gelu": lambda features, approximate=False: ops.gelu(features, approximate),
    "nn.l2_normalize": l2_normalize,
    "nn.leaky_relu": lambda features, alpha=0.2: ops.leaky_relu(features, alpha),
    "nn.local_response_normalization": images.local_response_normalization,
    "nn.log_softmax": _softmax(ops.log_softmax),
    "nn.silu": lambda features, beta=1.0: features * ops.sigmoid(beta * features),
    "nn.softmax": _softmax(ops.softmax),
    "nn.space_to_depth": images.space_to_depth,
    "nn.avg_pool": windows.avg_pool,
    "nn.max_pool": windows.max_pool,
    "image.extract_patches": windows.extract_patches,
    "image.grayscale_to_rgb": lambda images: ops.repeat(images, 3, -1),
    "image.per_image_standardization": images.per_image_standardization,
    "image.resize": images.resize,
    "image.rgb_to_grayscale": images.rgb_to_grayscale,
    "v1.image.per_image_standardization": images.standardize_in_own_dtype,
    "v1.image.resize_images": images.resize_v1,
    "v1.where": where_by_rows,
}
OPERATIONS = {f"tf.{name}": function for name, function in _FUNCTIONS.items()}
