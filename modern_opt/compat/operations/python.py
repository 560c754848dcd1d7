"""Operators, built-ins and NumPy, on numbers and on tensors."""

import math
import operator
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from keras import ops

from modern_opt.compat.operations.sizes import Sizes, is_static, is_symbol, item_by_item

MAX_VALUES = 2**28
_MAX_ITEMS = 10_000
_NUMPY = (
    "array",
    "asarray",
    "cos",
    "exp",
    "float32",
    "log",
    "log10",
    "log2",
    "power",
    "prod",
    "reshape",
    "sin",
    "sqrt",
)


def like(value: Any, other: Any) -> Any:
    """`value` as a tensor. As in TensorFlow, a constant takes the type of the tensor beside it."""
    if ops.is_tensor(value):
        return value
    if is_symbol(value):
        return ops.convert_to_tensor(value, other.dtype if ops.is_tensor(other) else "int32")
    if isinstance(value, list | tuple) and any(map(is_symbol, value)):
        return ops.stack([like(item, other) for item in value])
    if isinstance(value, list | tuple) and any(ops.is_tensor(item) for item in value):
        return ops.stack([like(item, next(filter(ops.is_tensor, value))) for item in value])
    if ops.is_tensor(other):
        return (
            ops.cast(ops.convert_to_tensor(np.asarray(value)), other.dtype) if np.ndim(value) else _scalar(value, other)
        )
    array = np.asarray(value)
    return ops.convert_to_tensor(array.astype({"f": "float32", "i": "int32"}.get(array.dtype.kind, array.dtype)))


def _scalar(value: Any, other: Any) -> Any:
    dtype = keras.backend.standardize_dtype(other.dtype)
    return ops.convert_to_tensor(np.asarray(value).item() if "float" not in dtype else float(value), dtype)


def binary(on_tensors: Callable[..., Any], on_numbers: Callable[..., Any] | None = None) -> Callable[..., Any]:
    """Numbers stay numbers, so that shapes stay static on JAX."""

    def apply(x: Any, y: Any) -> Any:
        if on_numbers and not (ops.is_tensor(x) or ops.is_tensor(y)):
            return on_numbers(x, y)
        return on_tensors(like(x, y), like(y, x))

    return item_by_item(apply) if on_numbers else apply


def _add(x: Any, y: Any) -> Any:
    if isinstance(x, list | tuple) and isinstance(y, list | tuple):
        return _bounded([*x, *y])
    return x + y


def _multiply(x: Any, y: Any) -> Any:
    items, count = (x, y) if isinstance(x, list | tuple | str) else (y, x)
    if isinstance(items, list | tuple | str) and isinstance(count, int):
        _bounded(range(len(items) * count))
    product = x * y
    return float(product) if isinstance(product, int) and abs(product) > 2**63 else product


def _bounded(items: Any) -> Any:
    if len(items) > _MAX_ITEMS:
        raise ValueError("An expression builds a sequence that is too long.")
    return items


def _power(x: Any, y: Any) -> Any:
    return float(x) ** y if isinstance(x, int) and isinstance(y, int) and abs(y) > 8 else _multiply(x**y, 1)


def _divide_as_python_2(x: Any, y: Any) -> Any:
    def is_integer(value: Any) -> bool:
        return "int" in keras.backend.standardize_dtype(value.dtype) if ops.is_tensor(value) else is_static(value)

    return OPERATIONS["floordiv" if is_integer(x) and is_integer(y) else "truediv"](x, y)


def _getitem(x: Any, index: Any) -> Any:
    if isinstance(x, Sizes) and isinstance(index, slice):
        return Sizes(x[index])
    if not ops.is_tensor(x):
        return x[tuple(index) if isinstance(index, list) else index]
    index = tuple(index) if isinstance(index, list) else (index,)
    if keras.backend.backend() != "torch":
        return x[tuple(like(part, None) if is_symbol(part) else part for part in index)]
    for place, part in enumerate(index):  # PyTorch has no negative steps.
        if isinstance(part, slice) and (part.step or 1) < 0:
            before = [item for item in index[:place] if item is not None]
            after = [item for item in index[place:] if item is not None]
            axis = -len(after) if any(item is Ellipsis for item in before) else len(before)
            x = ops.take(x, np.arange(x.shape[axis])[part].copy(), axis)
            index = (*index[:place], slice(None), *index[place + 1 :])
    return x[index]


def _on_numbers(function: Callable[..., Any]) -> Callable[..., Any]:
    def apply(*args: Any, **kwargs: Any) -> Any:
        result = function(*args, **kwargs)
        return result.item() if isinstance(result, np.generic) else result

    return apply


def _sum(items: Any, start: Any = 0) -> Any:
    for item in _bounded(items):
        start = OPERATIONS["add"](start, item)
    return start


OPERATIONS: dict[str, Callable[..., Any]] = {
    "add": binary(ops.add, _add),
    "sub": binary(ops.subtract, operator.sub),
    "mul": binary(ops.multiply, _multiply),
    "truediv": binary(ops.divide, operator.truediv),
    "div": item_by_item(_divide_as_python_2),
    "floordiv": binary(ops.floor_divide, operator.floordiv),
    "mod": binary(ops.mod, operator.mod),
    "pow": binary(ops.power, _power),
    "matmul": binary(ops.matmul),
    "and": binary(ops.logical_and),
    "or": binary(ops.logical_or),
    "lt": binary(ops.less, operator.lt),
    "le": binary(ops.less_equal, operator.le),
    "eq": binary(ops.equal, operator.eq),
    "ne": binary(ops.not_equal, operator.ne),
    "gt": binary(ops.greater, operator.gt),
    "ge": binary(ops.greater_equal, operator.ge),
    "neg": operator.neg,
    "invert": ops.logical_not,
    "getitem": _getitem,
    "abs": lambda x: ops.abs(x) if ops.is_tensor(x) else abs(x),
    "sum": _sum,
    **{function.__name__: function for function in (float, int, len, list, max, min, tuple)},
    **{f"np.{name}": _on_numbers(getattr(np, name)) for name in _NUMPY},
    **{f"math.{name}": getattr(math, name) for name in ("ceil", "exp", "floor", "log", "pow", "sqrt")},
}
