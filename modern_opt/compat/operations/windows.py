"""Pooling and patches."""

from collections.abc import Sequence

from keras import ops

from modern_opt.core.types import Tensor

Sizes = int | Sequence[int]


def pool2d(
    x: Tensor,
    pool_size: Sequence[int],
    strides: Sequence[int] = (1, 1),
    padding: str = "valid",
    data_format: str | None = None,
    pool_mode: str = "max",
) -> Tensor:
    pool = {"max": ops.max_pool, "avg": ops.average_pool}[pool_mode]
    if data_format != "channels_first":
        return pool(x, tuple(pool_size), tuple(strides), padding.lower(), "channels_last")
    last = pool2d(ops.transpose(x, (0, 2, 3, 1)), pool_size, strides, padding, None, pool_mode)
    return ops.transpose(last, (0, 3, 1, 2))


def _spatial(sizes: Sizes) -> list[int]:
    sizes = [sizes] if isinstance(sizes, int) else list(sizes)
    if len(sizes) == 4 and (sizes[0], sizes[3]) != (1, 1):
        raise ValueError("Only windows over the height and the width are translated.")
    return sizes[1:3] if len(sizes) == 4 else (2 * sizes)[:2]


def max_pool(input: Tensor, ksize: Sizes, strides: Sizes, padding: str) -> Tensor:
    return pool2d(input, _spatial(ksize), _spatial(strides), padding)


def avg_pool(input: Tensor, ksize: Sizes, strides: Sizes, padding: str) -> Tensor:
    return pool2d(input, _spatial(ksize), _spatial(strides), padding, pool_mode="avg")


def extract_patches(images: Tensor, sizes: Sizes, strides: Sizes, rates: Sizes, padding: str) -> Tensor:
    """From slices, since a convolution takes no strides together with rates."""
    windows, pads = [], [(0, 0)]
    for length, size, stride, rate in zip(images.shape[1:3], *map(_spatial, (sizes, strides, rates)), strict=True):
        if length is None:
            raise ValueError("Patches are translated only for images of a known size.")
        span = (size - 1) * rate + 1
        count = -(-length // stride) if padding == "SAME" else (length - span) // stride + 1
        extra = max((count - 1) * stride + span - length, 0)
        pads.append((extra // 2, extra - extra // 2))
        windows.append([slice(k * rate, k * rate + (count - 1) * stride + 1, stride) for k in range(size)])
    padded = ops.pad(images, [*pads, (0, 0)])
    return ops.concatenate([padded[:, rows, columns] for rows in windows[0] for columns in windows[1]], -1)
