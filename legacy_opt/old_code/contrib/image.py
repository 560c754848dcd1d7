"""Projective transforms of images. Each is eight numbers of a 3x3 matrix that maps an output pixel to its source."""

import functools

import tensorflow as tf


def _matrices(transforms: tf.Tensor) -> tf.Tensor:
    rows = tf.reshape(tf.cast(transforms, tf.float32), [-1, 8])
    return tf.reshape(tf.pad(rows, [[0, 0], [0, 1]], constant_values=1), [-1, 3, 3])


def _flat(matrices: tf.Tensor) -> tf.Tensor:
    rows = tf.reshape(matrices, [-1, 9])
    return rows[:, :8] / rows[:, 8:]


def _affine(*entries: tf.Tensor) -> tf.Tensor:
    return tf.pad(tf.stack(entries, 1), [[0, 0], [0, 2]])


def compose_transforms(*transforms: tf.Tensor) -> tf.Tensor:
    return _flat(functools.reduce(tf.matmul, map(_matrices, transforms)))


def translations_to_projective_transforms(translations: tf.Tensor, name: str | None = None) -> tf.Tensor:
    dx, dy = tf.unstack(tf.reshape(tf.cast(translations, tf.float32), [-1, 2]), axis=1)
    one, zero = tf.ones_like(dx), tf.zeros_like(dx)
    return _affine(one, zero, -dx, zero, one, -dy)


def angles_to_projective_transforms(
    angles: tf.Tensor, image_height: tf.Tensor, image_width: tf.Tensor, name: str | None = None
) -> tf.Tensor:
    """Rotations about the centre."""
    angles = tf.reshape(tf.cast(angles, tf.float32), [-1])
    cos, sin, x, y = tf.cos(angles), tf.sin(angles), (image_width - 1) / 2, (image_height - 1) / 2
    return _affine(cos, -sin, x - cos * x + sin * y, sin, cos, y - sin * x - cos * y)


def _as_batch(images: tf.Tensor) -> tuple[tf.Tensor, tuple[int | slice, ...]]:
    """With the index that undoes it."""
    images, everything = tf.convert_to_tensor(images), slice(None)
    if images.shape.rank == 2:
        return images[None, :, :, None], (0, everything, everything, 0)
    return (images[None], (0,)) if images.shape.rank == 3 else (images, (everything,))


def transform(
    images: tf.Tensor,
    transforms: tf.Tensor,
    interpolation: str = "NEAREST",
    output_shape: tf.Tensor | None = None,
    name: str | None = None,
) -> tf.Tensor:
    batch, as_given = _as_batch(images)
    moved = tf.raw_ops.ImageProjectiveTransformV2(
        images=batch,
        transforms=_flat(_matrices(transforms)),
        output_shape=tf.shape(batch)[1:3] if output_shape is None else output_shape,
        interpolation=interpolation.upper(),
    )
    if output_shape is None:
        moved.set_shape(batch.shape)
    return moved[as_given]


def rotate(images: tf.Tensor, angles: tf.Tensor, interpolation: str = "NEAREST", name: str | None = None) -> tf.Tensor:
    size = tf.cast(tf.shape(_as_batch(images)[0]), tf.float32)
    return transform(images, angles_to_projective_transforms(angles, size[1], size[2]), interpolation)


def translate(
    images: tf.Tensor, translations: tf.Tensor, interpolation: str = "NEAREST", name: str | None = None
) -> tf.Tensor:
    return transform(images, translations_to_projective_transforms(translations), interpolation)
