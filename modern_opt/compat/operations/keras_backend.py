"""Keras 2's `K`."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import keras
from keras import ops

from modern_opt.compat.activations import hard_sigmoid
from modern_opt.compat.operations.images import resize_by_factor
from modern_opt.compat.operations.python import OPERATIONS as OPERATORS
from modern_opt.compat.operations.python import binary, like
from modern_opt.compat.operations.shapes import as_axes, as_shape
from modern_opt.compat.operations.sizes import ON_JAX, Sizes, is_static
from modern_opt.compat.operations.windows import pool2d
from modern_opt.compat.ties import tied_max
from modern_opt.core.types import Tensor


def _with_equal_zeros(x: Tensor) -> Tensor:
    """Keras 3's `argmax` and `argmin` take -0.0, which a product with a mask leaves, to be less than 0.0."""
    return ops.where(ops.equal(x, 0), ops.zeros_like(x), x)


def _reduction(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def reduce(x: Any, axis: Any = None, keepdims: bool = False) -> Tensor:
        return function(like(x, None), axis=as_axes(axis), keepdims=keepdims)

    return reduce


def _mean(x: Tensor, **how: object) -> Tensor:
    """The mean of whole numbers is a whole number, cut towards zero."""
    dtype = keras.backend.standardize_dtype(x.dtype)
    if "int" not in dtype:
        return ops.mean(ops.cast(x, "float32") if dtype == "bool" else x, **how)
    total, count = ops.sum(x, **how), ops.sum(ops.ones_like(x), **how)
    return ops.cast(ops.sign(total) * (ops.abs(total) // count), dtype)


def unary(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda x: function(like(x, None))


def _dot(x: Any, y: Any) -> Tensor:
    x, y = like(x, y), like(y, x)
    return ops.tensordot(x, y, axes=[[len(x.shape) - 1], [max(len(y.shape) - 2, 0)]])


def _pair_of_axes(axes: int | Sequence[int] | None, default: tuple[int, int]) -> Sequence[int]:
    return default if axes is None else (axes, axes) if isinstance(axes, int) else axes


def _batch_dot(x: Tensor, y: Tensor, axes: int | Sequence[int] | None = None) -> Tensor:
    ranks = len(x.shape), len(y.shape)
    axes = _pair_of_axes(axes, (ranks[0] - 1, max(ranks[1] - 2, 1)))
    left, right = ([*letters[:rank]] for letters, rank in zip(("bcdefghi", "bjklmnop"), ranks, strict=True))
    left[axes[0]] = right[axes[1]] = "s"
    kept = [letter for letter in left + right[1:] if letter != "s"]
    product = ops.einsum(f"{''.join(left)},{''.join(right)}->{''.join(kept)}", x, y)
    return ops.expand_dims(product, 1) if len(kept) == 1 else product


def batch_matmul(x: Tensor, y: Tensor, axes: int | Sequence[int] | None = None) -> Tensor:
    """`batch_dot` before Keras 2.2.5. All leading axes are the batch, and `axes` only say what to transpose."""
    ranks = len(x.shape), len(y.shape)
    last, axes = max(ranks) - 1, _pair_of_axes(axes, (ranks[0] - 1, ranks[1] - 2))
    while len(x.shape) <= last:
        x = ops.expand_dims(x, -1)
    while len(y.shape) <= last:
        y = ops.expand_dims(y, -1)
    if last == 1:
        product = ops.sum((x if axes[0] == axes[1] else ops.transpose(x)) * y, axes[1])
    else:
        x = x if axes[0] == last else ops.swapaxes(x, -1, -2)
        product = ops.matmul(x, ops.swapaxes(y, -1, -2) if axes[1] == last else y)
    for _ in range(abs(ranks[0] - ranks[1])):
        product = ops.squeeze(product, sum(ranks) - 3 if ranks[0] > ranks[1] else ranks[0] - 1)
    return ops.expand_dims(product, 1) if len(product.shape) == 1 else product


def l2_normalize(x: Tensor, axis: Any = None, epsilon: float = 1e-12) -> Tensor:
    return x * ops.rsqrt(ops.maximum(ops.sum(ops.square(x), as_axes(axis), keepdims=True), epsilon))


def clip(x: Any, min_value: Any, max_value: Any) -> Tensor:
    """Like TensorFlow's, its gradient is 1 at the bounds themselves."""
    x = like(x, None)
    if max_value is not None:
        x = ops.where(x > like(max_value, x), like(max_value, x), x)
    return x if min_value is None else ops.where(x < like(min_value, x), like(min_value, x), x)


def maximum(x: Tensor, y: Tensor) -> Tensor:
    """In a tie, the whole gradient goes to `x`, as in TensorFlow."""
    return ops.where(x < y, y, x)


def minimum(x: Tensor, y: Tensor) -> Tensor:
    return ops.where(x > y, y, x)


def constant(value: Any, dtype: str | None = None, shape: Any = None) -> Tensor:
    tensor = like(value, ops.zeros((), dtype) if dtype == "float64" else None)  # Else it would pass through float32.
    tensor = tensor if dtype is None else ops.cast(tensor, dtype)
    if shape is None:
        return tensor
    return ops.reshape(tensor, as_shape(shape)) if len(tensor.shape) else ops.broadcast_to(tensor, as_shape(shape))


def where_by_rows(condition: Tensor, x: Any, y: Any) -> Tensor:
    """A condition of lower rank selects along the first axes."""
    x, y, condition = like(x, y), like(y, x), ops.cast(condition, "bool")
    extra = max(len(x.shape), len(y.shape)) - len(condition.shape)
    return ops.where(condition[(..., *[None] * extra)] if len(condition.shape) else condition, x, y)


def _switch(condition: Tensor, then_expression: Any, else_expression: Any) -> Tensor:
    """On TensorFlow 2, a vector selects along the last axis."""
    x, y = like(then_expression, else_expression), like(else_expression, then_expression)
    return ops.where(ops.cast(condition, "bool"), x, y) if len(condition.shape) == 1 else where_by_rows(condition, x, y)


def _pad_2d(x: Tensor, padding: Any = ((1, 1), (1, 1)), data_format: str | None = None) -> Tensor:
    rows, columns = map(as_shape, padding)
    return ops.pad(
        x, [(0, 0), (0, 0), rows, columns] if data_format == "channels_first" else [(0, 0), rows, columns, (0, 0)]
    )


def alike(values: Any) -> list[Tensor]:
    sample = next(filter(ops.is_tensor, values), None)
    return [like(value, sample) for value in values]


def _stack(x: Any, axis: int = 0) -> Any:
    is_shape = axis == 0 and all(
        is_static(item) or (ops.is_tensor(item) and not len(item.shape) and "int" in str(item.dtype)) for item in x
    )
    return Sizes(x) if is_shape else ops.stack(alike(x), axis)


def _concatenate(tensors: Any, axis: int = -1) -> Any:
    if all(isinstance(part, list | tuple) for part in tensors):  # Pieces of a shape.
        return Sizes(size for part in tensors for size in part)
    return ops.concatenate(alike(tensors), axis)


def tile(x: Tensor, n: Any) -> Tensor:
    as_shape(
        [
            size * times
            for size, times in zip(x.shape[::-1], as_shape(n)[::-1], strict=False)
            if isinstance(size, int) and isinstance(times, int)
        ]
    )
    return ops.tile(x, as_shape(n))


def _cast(x: Any, dtype: str) -> Tensor:
    if ON_JAX and is_static(x) and dtype in ("int32", "int64"):
        return x
    return ops.cast(like(x, None), dtype)


def _prod(x: Any, axis: Any = None, keepdims: bool = False) -> Any:
    if ON_JAX and isinstance(x, Sizes) and is_static(x) and not keepdims:
        return math.prod(x)
    return _reduction(ops.prod)(x, axis, keepdims)


_SAME = {
    name: unary(getattr(ops, name))
    for name in "abs cos exp log round sigmoid sign sin softplus softsign square tanh".split()
}
_REDUCTIONS = {name: _reduction(getattr(ops, name)) for name in "all any logsumexp max min std sum var".split()}
_COMPARISONS = {
    "equal": "eq",
    "not_equal": "ne",
    "greater": "gt",
    "greater_equal": "ge",
    "less": "lt",
    "less_equal": "le",
}
FUNCTIONS: dict[str, Callable[..., Any]] = {
    **_SAME,
    **_REDUCTIONS,
    **{name: OPERATORS[symbol] for name, symbol in _COMPARISONS.items()},
    "mean": _reduction(_mean),
    "argmax": lambda x, axis=-1: ops.argmax(_with_equal_zeros(x), axis),
    "argmin": lambda x, axis=-1: ops.argmin(_with_equal_zeros(x), axis),
    "batch_dot": _batch_dot,
    "batch_flatten": lambda x: ops.reshape(x, (ops.shape(x)[0], -1)),
    "cast": _cast,
    "cast_to_floatx": lambda x: _cast(x, "float32"),
    "clip": clip,
    "concatenate": _concatenate,
    "constant": lambda value, dtype=None, shape=None: constant(value, dtype or "float32", shape),
    "cumsum": lambda x, axis=0: ops.cumsum(x, axis),
    "dot": _dot,
    "dtype": lambda x: keras.backend.standardize_dtype(x.dtype),
    "elu": lambda x, alpha=1.0: ops.elu(x, alpha),
    "expand_dims": lambda x, axis=-1: ops.expand_dims(like(x, None), axis),
    "flatten": lambda x: ops.reshape(x, (-1,)),
    "gather": lambda reference, indices: ops.take(like(reference, None), like(indices, None), 0),
    "hard_sigmoid": hard_sigmoid,
    "identity": lambda x: x,
    "int_shape": lambda x: list(x.shape),
    "l2_normalize": l2_normalize,
    "maximum": binary(maximum),
    "minimum": binary(minimum),
    "ndim": lambda x: len(x.shape),
    "one_hot": lambda indices, num_classes: ops.one_hot(indices, as_shape(num_classes)[0]),
    "ones_like": lambda x, dtype=None: ops.ones_like(x, dtype),
    "permute_dimensions": lambda x, pattern: ops.transpose(x, tuple(pattern)),
    "pow": lambda x, a: OPERATORS["pow"](like(x, a), a),
    "prod": _prod,
    "relu": lambda x, alpha=0.0, max_value=None, threshold=0.0: keras.activations.relu(x, alpha, max_value, threshold),
    "repeat": lambda x, n: tile(ops.expand_dims(x, 1), (1, n, 1)),
    "repeat_elements": lambda x, rep, axis: ops.repeat(x, as_shape(rep)[0], axis),
    "reshape": lambda x, shape: ops.reshape(like(x, None), as_shape(shape)),
    "resize_images": resize_by_factor,
    "reverse": lambda x, axes: ops.flip(x, as_axes(axes)),
    "shape": lambda x: Sizes(ops.shape(x)),
    "softmax": lambda x, axis=-1: ops.softmax(x, axis),
    "spatial_2d_padding": _pad_2d,
    "sqrt": lambda x: ops.sqrt(clip(x, 0.0, None)),
    "squeeze": lambda x, axis: ops.squeeze(x, axis),
    "pool2d": pool2d,
    "stack": _stack,
    "stop_gradient": lambda variables: keras.tree.map_structure(ops.stop_gradient, variables),
    "switch": _switch,
    "v1.batch_dot": batch_matmul,
    "v2.resize_images": functools.partial(resize_by_factor, half_pixel_centers=True),
    "v1.switch": lambda condition, then_expression, else_expression: where_by_rows(
        condition, then_expression, else_expression
    ),
    "temporal_padding": lambda x, padding=(1, 1): ops.pad(x, [(0, 0), as_shape(padding), (0, 0)]),
    "theano.max": _reduction(tied_max),
    "theano.min": _reduction(lambda x, **how: -tied_max(-x, **how)),
    "tile": tile,
    "transpose": ops.transpose,
    "zeros_like": lambda x, dtype=None: ops.zeros_like(x, dtype),
}
OPERATIONS = {f"K.{name}": function for name, function in FUNCTIONS.items()}
