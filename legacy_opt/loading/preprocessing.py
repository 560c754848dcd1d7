"""Preprocessing layers that computed something else in earlier releases."""

import tensorflow as tf
from tf_keras import layers

from legacy_opt import tf_private
from legacy_opt.loading.batch_normalization import Phase


class Discretization(layers.Discretization):
    """A value on a boundary goes into the bin below."""

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        is_above = tf.cast(inputs, tf.float32)[..., tf.newaxis] > tf.constant(self.bin_boundaries, tf.float32)
        return tf.reduce_sum(tf.cast(is_above, tf.int32), -1)


class Normalization(layers.Normalization):
    """To invert, it adds the mean first."""

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        if not self.invert:
            return super().call(inputs)
        return super().call(tf.cast(inputs, self.compute_dtype) + self.mean) - self.mean


class RandomContrast(layers.RandomContrast):
    """It does not clip."""

    def call(self, inputs: tf.Tensor, training: Phase = True) -> tf.Tensor:
        images = tf.cast(inputs, self.compute_dtype)
        return tf_private.backend.in_train_phase(
            lambda: tf.image.random_contrast(images, 1 - self.lower, 1 + self.upper, self.seed), images, training
        )


class RandomCrop(layers.RandomCrop):
    """In inference, it resizes first."""

    def call(self, inputs: tf.Tensor, training: Phase = True) -> tf.Tensor:
        cropped = super().call(inputs, True)
        rows, columns = tf.unstack(tf.shape(inputs)[-3:-1])
        size = tf.maximum([self.width * rows // columns, self.height * columns // rows], [self.height, self.width])
        top, left = tf.unstack((size - [self.height, self.width]) // 2)
        fitted = tf.image.crop_to_bounding_box(tf.image.resize(inputs, size), top, left, self.height, self.width)
        return tf_private.backend.in_train_phase(cropped, tf.cast(fitted, cropped.dtype), training)


def image_by_image(cls: type[layers.Layer]) -> type:
    """`cls` with a draw for each image of a batch."""

    def call(self: layers.Layer, inputs: tf.Tensor, training: Phase = True) -> tf.Tensor:
        whole = cls.call(self, inputs, training)
        if training is False or inputs.shape.rank != 4:
            return whole
        each = tf.map_fn(lambda image: cls.call(self, image, training), inputs, fn_output_signature=whole.dtype)
        return tf.ensure_shape(each, whole.shape)

    return type(cls.__name__, (cls,), {"call": call})
