"""Max poolings with Theano's gradient, which goes whole to each of the values that tie."""

import itertools

import tensorflow as tf
from tf_keras import layers

from legacy_opt.old_functions import max_for_each_tie


def _window_axes(layer: layers.Layer, rank: int) -> range:
    return range(2, rank) if layer.data_format == "channels_first" else range(1, rank - 1)


def over_windows(cls: type[layers.Layer]) -> type:
    def call(self: layers.Layer, inputs: tf.Tensor) -> tf.Tensor:
        rank = inputs.shape.rank
        sides, places = [(0, 0)] * rank, [[slice(None)]] * rank
        for axis, size, stride in zip(_window_axes(self, rank), self.pool_size, self.strides, strict=True):
            if self.padding == "same":  # `theano_windows` has padded for windows that are not centred.
                sides[axis] = ((size - 1) // 2, size // 2)
            places[axis] = [slice(start, start + 1 - size or None, stride) for start in range(size)]
        padded = tf.pad(inputs, sides, constant_values=inputs.dtype.min)
        return max_for_each_tie(tf.stack([padded[place] for place in itertools.product(*places)]), 0)

    return type(cls.__name__, (cls,), {"call": call})


def over_all(cls: type[layers.Layer]) -> type:
    def call(self: layers.Layer, inputs: tf.Tensor) -> tf.Tensor:
        return max_for_each_tie(inputs, list(_window_axes(self, inputs.shape.rank)), self.keepdims)

    return type(cls.__name__, (cls,), {"call": call})


CLASSES = [
    *map(over_windows, (layers.MaxPooling1D, layers.MaxPooling2D, layers.MaxPooling3D)),
    *map(over_all, (layers.GlobalMaxPooling1D, layers.GlobalMaxPooling2D, layers.GlobalMaxPooling3D)),
]
