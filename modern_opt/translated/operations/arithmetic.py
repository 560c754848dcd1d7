"""Operations on single values, reductions and products."""

import functools
from collections.abc import Callable

from keras import ops

from modern_opt.compat.operations import OPERATIONS as TABLE
from modern_opt.core.types import Tensor
from modern_opt.translated.operations.values import Operation, Value, on_tensors, size, sizes, supported, tensor

_IN_THE_TABLE = {
    **{name: f"tf.{name.lower()}" for name in (
        "Abs Acos Asin Atan Atan2 Ceil Cos Cosh Equal Erf Exp Expm1 Floor FloorMod Greater Less Log Log1p "
        "Maximum Minimum Pow Reciprocal Round Rsqrt Sigmoid Sign Sin Sinh Sqrt Square Tan Tanh").split()},
    **{name: f"tf.nn.{name.lower()}" for name in "Elu Relu Relu6 Selu Softmax Softplus Softsign".split()},
    "AddV2": "add", "DivNoNan": "tf.divide_no_nan", "GreaterEqual": "ge", "LeakyRelu": "tf.nn.leaky_relu",
    "LessEqual": "le", "LogSoftmax": "tf.nn.log_softmax", "LogicalAnd": "and", "LogicalNot": "invert",
    "LogicalOr": "or", "MatMul": "tf.matmul", "Mul": "mul", "Neg": "neg", "NotEqual": "ne",
    "OnesLike": "tf.ones_like", "RealDiv": "truediv", "Select": "tf.v1.where", "SelectV2": "tf.where",
    "SquaredDifference": "tf.squared_difference", "StopGradient": "tf.stop_gradient", "Sub": "sub",
    "ZerosLike": "tf.zeros_like",
}  # fmt: skip


def _reduction(name: str) -> Operation:
    def reduce(x: Value, axes: Value, keep_dims: bool = False) -> Tensor:
        chosen = sizes(axes)
        return TABLE[f"tf.reduce_{name}"](tensor(x), chosen, keep_dims) if chosen else tensor(x)

    return reduce


def _place_of(find: Callable[..., Tensor]) -> Operation:
    return lambda x, axis, output_type="int64": ops.cast(find(tensor(x), size(axis)), supported(output_type))


def _cumprod(x: Tensor, axis: int, exclusive: bool, reverse: bool) -> Tensor:
    if reverse:
        return ops.flip(_cumprod(ops.flip(x, axis), axis, exclusive, False), axis)
    if exclusive:
        before = [slice(None)] * (axis % len(x.shape))
        x = ops.concatenate([ops.ones_like(x[(*before, slice(1))]), x[(*before, slice(-1))]], axis)
    return ops.cumprod(x, axis)


def _running(function: Callable[..., Tensor]) -> Operation:
    return lambda x, axis, exclusive=False, reverse=False: function(tensor(x), size(axis), exclusive, reverse)


def _bias_add(x: Tensor, bias: Tensor, data_format: str = "NHWC") -> Tensor:
    return x + (ops.reshape(bias, [-1] + [1] * (len(x.shape) - 2)) if data_format == "NCHW" else bias)


def _crossentropy(logits: Tensor, labels: Tensor) -> list[Tensor]:
    """TensorFlow takes `softmax - labels` for the gradient, also where the labels do not sum to 1."""
    total = ops.logsumexp(logits, -1)
    surplus = ops.stop_gradient(ops.sum(labels, -1) - 1) * (ops.stop_gradient(total) - total)
    return [surplus - ops.sum(labels * ops.log_softmax(logits), -1)]


def _sparse_crossentropy(logits: Tensor, labels: Tensor) -> list[Tensor]:
    return [-ops.take_along_axis(ops.log_softmax(logits), ops.cast(labels, "int32")[:, None], -1)[:, 0]]


_ON_TENSORS: dict[str, Callable[..., Tensor]] = {
    **{name: TABLE[key] for name, key in _IN_THE_TABLE.items()},
    "AddN": lambda *terms: functools.reduce(ops.add, terms),
    "BatchMatMulV2": lambda x, y, adj_x=False, adj_y=False: TABLE["tf.matmul"](x, y, adj_x, adj_y),
    "BiasAdd": _bias_add,
    "Cast": lambda x, DstT: ops.cast(x, supported(DstT)),
    "Einsum": lambda *factors, equation: ops.einsum(equation, *factors),
    "Erfc": lambda x: 1 - ops.erf(x),
    "FloorDiv": lambda x, y: TABLE["floordiv"](ops.stop_gradient(x), ops.stop_gradient(y)),  # PyTorch has no gradient.
    "IsFinite": ops.isfinite,
    "IsInf": ops.isinf,
    "IsNan": ops.isnan,
    "L2Loss": lambda x: ops.sum(ops.square(x)) / 2,
    "MulNoNan": lambda x, y: ops.where(ops.equal(y, 0) & ~ops.isfinite(x), ops.zeros_like(x), x) * y,
    "SoftmaxCrossEntropyWithLogits": _crossentropy,
    "SparseSoftmaxCrossEntropyWithLogits": _sparse_crossentropy,
    "Xlogy": lambda x, y: x * ops.log(ops.where(ops.equal(x, 0), ops.ones_like(y), y)),
}
OPERATIONS: dict[str, Operation] = {
    **{name: on_tensors(function) for name, function in _ON_TENSORS.items()},
    **{name: _reduction(name.lower()) for name in "All Any Max Mean Min Prod Sum".split()},
    "ArgMax": _place_of(TABLE["K.argmax"]),
    "ArgMin": _place_of(TABLE["K.argmin"]),
    "Cumprod": _running(_cumprod),
    "Cumsum": _running(TABLE["tf.cumsum"]),
}
