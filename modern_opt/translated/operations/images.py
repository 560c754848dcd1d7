"""Convolutions, pooling, resizing and batch normalization."""

import math
from collections.abc import Callable, Sequence

from keras import ops

from modern_opt.compat.operations import OPERATIONS as TABLE
from modern_opt.compat.operations.images import resize_v1
from modern_opt.core.types import Tensor
from modern_opt.translated.operations.values import Operation, Value, on_tensors, shape, tensor

_FOR_EACH_AXIS = ("ksize", "strides", "dilations")
_LAST = "channels_last"


def _channels_last(function: Callable[..., Tensor]) -> Operation:
    """`function` gets images with their channels last, and the attributes of their spatial axes alone."""

    def apply(x: Value, *others: Value, data_format: str = "NHWC", **attributes: Sequence[int]) -> Tensor:
        is_first = data_format.startswith("NC")
        spatial = slice(2, None) if is_first else slice(1, -1)
        attributes |= {key: tuple(attributes[key][spatial]) for key in _FOR_EACH_AXIS if key in attributes}
        widths = attributes.pop("explicit_paddings", ())
        x = TABLE["tf.pad"](tensor(x), list(zip(widths[::2], widths[1::2], strict=True))) if widths else tensor(x)
        y = function(ops.moveaxis(x, 1, -1) if is_first else x, *others, **attributes)
        return ops.moveaxis(y, -1, 1) if is_first else y

    return apply


def _convolution(convolve: Callable[..., Tensor]) -> Operation:
    def apply(x: Tensor, kernel: Value, strides: Sequence[int], padding: str, dilations: object = 1) -> Tensor:
        return convolve(x, tensor(kernel), strides, "same" if padding == "SAME" else "valid", _LAST, dilations)

    return _channels_last(apply)


def _transposed(
    x: Tensor, kernel: Value, to: Sequence[int], strides: Sequence[int], padding: str, dilations: Sequence[int] = (1, 1)
) -> Tensor:
    """The whole result, cut to the part that the convolution's input had."""
    y = ops.conv_transpose(x, tensor(kernel), strides, "valid", None, _LAST, dilations)
    y = ops.pad(y, [(0, 0), *((0, stride) for stride in strides), (0, 0)])
    kept = []
    for axis, (length, stride, rate) in enumerate(zip(to, strides, dilations, strict=True)):
        surplus = (ops.shape(x)[axis + 1] - 1) * stride + (kernel.shape[axis] - 1) * rate + 1 - length
        start = (surplus + abs(surplus)) // 4 if padding == "SAME" else 0
        kept.append(slice(start, start + length))
    return y[(slice(None), *kept)]


def _backprop_input(to: Value, kernel: Value, x: Value, **attributes: object) -> Value | Sequence[Value]:
    if attributes["padding"] == "EXPLICIT":
        raise ValueError("A transposed convolution with explicit padding is not translated.")
    lengths = shape(to)[2:] if attributes.get("data_format") == "NCHW" else shape(to)[1:3]
    return _channels_last(_transposed)(x, kernel, lengths, **attributes)


def _batch_norm(
    x: Tensor,
    scale: Tensor,
    offset: Tensor,
    mean: Tensor,
    variance: Tensor,
    epsilon: float = 1e-4,
    exponential_avg_factor: float = 1.0,
    data_format: str = "NHWC",
    is_training: bool = True,
) -> list[Tensor]:
    """In training, it returns the variance with Bessel's correction, and moves both statistics by the factor."""
    channels = 1 if data_format.startswith("NC") else len(x.shape) - 1
    axes = [axis for axis in range(len(x.shape)) if axis != channels]
    mean, variance = ops.stop_gradient(mean), ops.stop_gradient(variance)
    exact, statistics = ops.cast(x, scale.dtype), [mean, variance]
    if is_training:
        before, mean = statistics, ops.mean(exact, axes)
        variance = ops.mean(ops.square(exact - ops.mean(exact, axes, keepdims=True)), axes)
        count = ops.cast(math.prod(ops.shape(x)[axis] for axis in axes), scale.dtype)
        statistics = [mean, variance * count / ops.maximum(count - 1, 1)]
        if exponential_avg_factor != 1:
            statistics = [
                old + exponential_avg_factor * (new - old) for old, new in zip(before, statistics, strict=True)
            ]

    def spread(values: Tensor) -> Tensor:
        return ops.reshape(values, [-1] + [1] * (len(x.shape) - channels - 1))

    y = (exact - spread(mean)) * spread(scale * ops.rsqrt(variance + epsilon)) + spread(offset)
    return [ops.cast(y, x.dtype), *map(ops.stop_gradient, statistics)]


def _resize(method: str) -> Operation:
    def resize(x: Value, to: Value, align_corners: bool = False, half_pixel_centers: bool = False) -> Tensor:
        return resize_v1(tensor(x), shape(to), method, align_corners, half_pixel_centers=half_pixel_centers)

    return resize


def _patches(x: Tensor, ksizes: Sequence[int], strides: Sequence[int], rates: Sequence[int], padding: str) -> Tensor:
    return TABLE["tf.image.extract_patches"](x, ksizes, strides, rates, padding)


OPERATIONS: dict[str, Operation] = {
    "AvgPool": _channels_last(TABLE["tf.nn.avg_pool"]),
    "Conv2D": _convolution(ops.conv),
    "Conv2DBackpropInput": _backprop_input,
    "Conv3D": _convolution(ops.conv),
    "DepthToSpace": _channels_last(TABLE["tf.nn.depth_to_space"]),
    "DepthwiseConv2dNative": _convolution(ops.depthwise_conv),
    "ExtractImagePatches": on_tensors(_patches),
    "FusedBatchNormV3": on_tensors(_batch_norm),
    "LRN": on_tensors(TABLE["tf.nn.local_response_normalization"]),
    "MaxPool": _channels_last(TABLE["tf.nn.max_pool"]),
    "ResizeBilinear": _resize("bilinear"),
    "ResizeNearestNeighbor": _resize("nearest"),
    "SpaceToDepth": _channels_last(TABLE["tf.nn.space_to_depth"]),
}
