"""Random image layers that Keras 3 changed. Keras 2 had them for channels_last only."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from modern_opt.compat.operations.images import resize
from modern_opt.compat.registry import register
from modern_opt.core.types import Tensor

Size = int | Tensor
_ROWS, _COLUMNS = -3, -2


class _Augmentation(keras.layers.Layer):
    def __init__(self, each_image: bool = False, seed: int | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.each_image = each_image
        self.seed = seed
        self.seed_generator = keras.random.SeedGenerator(seed)

    def draw(self, images: Tensor) -> Tensor:
        """Numbers between 0 and 1 that broadcast against `images`."""
        batch = ops.shape(images)[:_ROWS] if self.each_image else (1,) * len(images.shape[:_ROWS])
        return keras.random.uniform((*batch, 1, 1, 1), dtype="float32", seed=self.seed_generator)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "each_image": self.each_image, "seed": self.seed}


@register
class RandomContrast(_Augmentation):
    """Scales the contrast by a number between `1 - factor[0]` and `1 + factor[1]`.

    Given one factor, the stock class only ever raises the contrast. It also cuts off negative values.

    Args:
        factor: One number stands for both.
        clip: Keep the result between 0 and 255, as Keras did from 2.9.
        each_image: Draw for each image, and not once for the batch.
    """

    def __init__(self, factor: float | Sequence[float], clip: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.factor = factor
        self.clip = clip

    def call(self, inputs: Tensor, training: bool = True) -> Tensor:
        images = ops.cast(inputs, self.compute_dtype)
        if not training:
            return images
        lower, upper = self.factor if isinstance(self.factor, Sequence) else (self.factor, self.factor)
        scale = ops.cast(1 - lower + (lower + upper) * self.draw(images), images.dtype)
        mean = ops.mean(images, (_ROWS, _COLUMNS), keepdims=True)
        changed = mean + (images - mean) * scale
        return ops.clip(changed, 0, 255) if self.clip else changed

    def compute_output_shape(self, input_shape: Sequence[int | None]) -> Sequence[int | None]:
        return input_shape

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "factor": self.factor, "clip": self.clip}


@register
class RandomCrop(_Augmentation):
    """A random crop in training. In inference, the middle of the image, resized; the stock class does nothing there.

    Args:
        resize_first: Resize the whole image and then crop it, as before Keras 2.7.
        each_image: Draw for each image, and not once for the batch.
    """

    def __init__(self, height: int, width: int, resize_first: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.height = height
        self.width = width
        self.resize_first = resize_first

    def call(self, inputs: Tensor, training: bool = True) -> Tensor:
        images = ops.cast(inputs, self.compute_dtype)
        if not training:
            return self._fitted(images)
        rows, columns = ops.shape(images)[_ROWS:-1]
        if isinstance(rows, int) and isinstance(columns, int):
            return self._cropped(images) if rows >= self.height and columns >= self.width else self._fitted(images)
        is_large_enough = ops.logical_and(rows >= self.height, columns >= self.width)
        return ops.cond(is_large_enough, lambda: self._cropped(images), lambda: self._fitted(images))

    def _cropped(self, images: Tensor) -> Tensor:
        for axis, size in ((_ROWS, self.height), (_COLUMNS, self.width)):
            choices = ops.cast(ops.shape(images)[axis] - size + 1, "float32")
            places = ops.reshape(ops.arange(size), (size, *[1] * (-axis - 1)))
            images = ops.take_along_axis(images, ops.cast(self.draw(images) * choices, "int32") + places, axis)
        return images

    def _fitted(self, images: Tensor) -> Tensor:
        rows, columns = ops.shape(images)[_ROWS:-1]
        if self.resize_first:
            size = (
                _larger(self.height, self.width * rows // columns),
                _larger(self.width, self.height * columns // rows),
            )
            return _middle(resize(images, size), self.height, self.width)
        height = _smaller(rows, columns * self.height // self.width)
        width = _smaller(columns, rows * self.width // self.height)
        return resize(_middle(images, height, width), (self.height, self.width))

    def compute_output_shape(self, input_shape: Sequence[int | None]) -> Sequence[int | None]:
        return (*input_shape[:_ROWS], self.height, self.width, input_shape[-1])

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "height": self.height, "width": self.width, "resize_first": self.resize_first}


def _larger(a: Size, b: Size) -> Size:
    """Known sizes stay numbers, since JAX takes no shape from a tensor."""
    return max(a, b) if isinstance(a, int) and isinstance(b, int) else ops.maximum(a, b)


def _smaller(a: Size, b: Size) -> Size:
    return a + b - _larger(a, b)


def _middle(images: Tensor, height: Size, width: Size) -> Tensor:
    for axis, size in ((_ROWS, height), (_COLUMNS, width)):
        images = ops.take(images, ops.arange(size) + (ops.shape(images)[axis] - size) // 2, axis)
    return images
