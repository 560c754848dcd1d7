"""Image operations whose TensorFlow originals differ from those of `keras.ops`."""

from typing import Any

import keras
import numpy as np
from keras import ops

from modern_opt.compat.operations.shapes import as_shape
from modern_opt.core.types import Tensor


def _sample_axis(x: Tensor, axis: int, size: Any, method: str, align_corners: bool, half_pixel: bool) -> Tensor:
    old = ops.cast(ops.shape(x)[axis], "float32")
    new = ops.cast(size, "float32")
    scale = (old - 1) / ops.maximum(new - 1, 1) if align_corners else old / new
    places = ops.cast(ops.arange(size), "float32")
    if method == "nearest":
        nearest = ops.floor(places * scale + 0.5) if align_corners else ops.floor((places + 0.5 * half_pixel) * scale)
        return ops.take(x, ops.cast(ops.minimum(nearest, old - 1), "int32"), axis)
    places = (places + 0.5) * scale - 0.5 if half_pixel else places * scale
    low, high = (
        ops.take(x, ops.cast(ops.clip(edge(places), 0, old - 1), "int32"), axis) for edge in (ops.floor, ops.ceil)
    )
    share = ops.reshape(places - ops.floor(places), [-1] + [1] * (-axis - 1))
    return low + (high - low) * ops.cast(share, x.dtype)


def resize_v1(
    images: Tensor,
    size: Any,
    method: str | int = "bilinear",
    align_corners: bool = False,
    preserve_aspect_ratio: bool = False,
    half_pixel_centers: bool = False,
) -> Tensor:
    """TensorFlow 1 sampled from the corner of each pixel, where Keras 3 samples from its centre."""
    method = {0: "bilinear", 1: "nearest"}.get(method, method)  # type: ignore[arg-type]
    if method not in ("bilinear", "nearest") or preserve_aspect_ratio:
        raise ValueError(f"Only bilinear and nearest resizing to a given size is translated, not {method!r}.")
    if method == "bilinear" and "float" not in str(images.dtype):
        images = ops.cast(images, "float32")
    for axis, new in zip((-3, -2), as_shape(size), strict=True):
        images = _sample_axis(images, axis, new, method, align_corners, half_pixel_centers)
    return images


def resize(
    images: Tensor, size: Any, method: str = "bilinear", preserve_aspect_ratio: bool = False, antialias: bool = False
) -> Tensor:
    if method in ("bilinear", "nearest") and not antialias:
        return resize_v1(images, size, method, False, preserve_aspect_ratio, half_pixel_centers=True)
    if preserve_aspect_ratio:
        raise ValueError("`preserve_aspect_ratio` is not translated.")
    if method != "nearest" and "float" not in str(images.dtype):
        images = ops.cast(images, "float32")
    return ops.image.resize(images, as_shape(size), method, antialias, data_format="channels_last")


def resize_by_factor(
    x: Tensor,
    height_factor: int,
    width_factor: int,
    data_format: str,
    interpolation: str = "nearest",
    half_pixel_centers: bool = False,
) -> Tensor:
    """`K.resize_images`."""
    first = data_format == "channels_first"
    x = ops.transpose(x, (0, 2, 3, 1)) if first else x
    _, height, width, _ = ops.shape(x)
    x = resize_v1(
        x, (height * height_factor, width * width_factor), interpolation, half_pixel_centers=half_pixel_centers
    )
    return ops.transpose(x, (0, 3, 1, 2)) if first else x


def _require_channels_last(data_format: str | None) -> None:
    if data_format not in (None, "NHWC"):
        raise ValueError(f"Only the NHWC layout is translated, not {data_format}.")


def depth_to_space(input: Tensor, block_size: int, data_format: str = "NHWC") -> Tensor:
    _require_channels_last(data_format)
    _, height, width, depth = ops.shape(input)
    depth //= block_size**2
    blocks = ops.reshape(input, (-1, height, width, block_size, block_size, depth))
    return ops.reshape(ops.swapaxes(blocks, 2, 3), (-1, height * block_size, width * block_size, depth))


def space_to_depth(input: Tensor, block_size: int, data_format: str = "NHWC") -> Tensor:
    _require_channels_last(data_format)
    _, height, width, depth = ops.shape(input)
    height, width = height // block_size, width // block_size
    blocks = ops.reshape(input, (-1, height, block_size, width, block_size, depth))
    return ops.reshape(ops.swapaxes(blocks, 2, 3), (-1, height, width, depth * block_size**2))


def bias_add(value: Tensor, bias: Any, data_format: str | None = None) -> Tensor:
    _require_channels_last(data_format)
    return value + (bias if ops.is_tensor(bias) else ops.convert_to_tensor(np.asarray(bias), value.dtype))


def local_response_normalization(
    input: Tensor, depth_radius: int = 5, bias: float = 1, alpha: float = 1, beta: float = 0.5
) -> Tensor:
    channels = np.arange(input.shape[-1])
    window = ops.cast(np.abs(channels[:, None] - channels) <= depth_radius, input.dtype)
    return input / (bias + alpha * ops.matmul(ops.square(input), window)) ** beta


def per_image_standardization(image: Tensor) -> Tensor:
    image, axes = ops.cast(image, "float32"), (-3, -2, -1)
    floor = ops.rsqrt(ops.cast(ops.prod(ops.convert_to_tensor(ops.shape(image)[-3:])), "float32"))
    return (image - ops.mean(image, axes, keepdims=True)) / ops.maximum(ops.std(image, axes, keepdims=True), floor)


def standardize_in_own_dtype(image: Tensor) -> Tensor:
    """Whole numbers stand for the range from 0 to 1, in the result too."""
    dtype = keras.backend.standardize_dtype(image.dtype)
    if "float" in dtype:
        return ops.cast(per_image_standardization(image), dtype)
    limits = np.iinfo(dtype)
    standardized = per_image_standardization(ops.cast(image, "float32") * (1 / limits.max))
    return ops.cast(ops.clip(standardized * (limits.max + 0.5), limits.min, limits.max), dtype)


def rgb_to_grayscale(images: Tensor) -> Tensor:
    """Whole numbers stand for the range from 0 to 1."""
    dtype = keras.backend.standardize_dtype(images.dtype)
    if "float" in dtype:
        return ops.sum(images * ops.convert_to_tensor([0.2989, 0.5870, 0.1140], dtype), -1, keepdims=True)
    most = np.iinfo(dtype).max
    return ops.cast(rgb_to_grayscale(ops.cast(images, "float32") * (1 / most)) * (most + 0.5), dtype)
