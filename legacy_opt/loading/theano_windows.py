"""Convolutions and poolings whose windows lie where Theano's `same` padding put them."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf
from tf_keras import layers

from legacy_opt.files.config.layers import COUNTS_PADDING, PADDING_BEFORE


def _padded(layer: layers.Layer, x: tf.Tensor, value: float) -> tf.Tensor:
    window = getattr(layer, "pool_size", None) or (np.array(layer.kernel_size) - 1) * layer.dilation_rate + 1
    sides = [(before, int(size) - 1 - before) for before, size in zip(layer.padding_before, window, strict=True)]
    sides.insert(0 if layer.data_format == "channels_first" else len(sides), (0, 0))
    return tf.pad(x, [(0, 0), *sides], constant_values=value)


def placed_as_on_theano(cls: type[layers.Layer]) -> type:
    """`cls` under its own name, with the settings that the reader adds."""

    def initialize(
        self: layers.Layer, padding_before: Sequence[int], counts_padding: bool = False, **kwargs: object
    ) -> None:
        cls.__init__(self, **kwargs)
        self.padding_before, self.counts_padding = tuple(padding_before), counts_padding

    def call(self: layers.Layer, inputs: tf.Tensor) -> tf.Tensor:
        self.padding = "valid"
        try:
            outputs = cls.call(self, _padded(self, inputs, inputs.dtype.min if "Max" in cls.__name__ else 0))
            if "Average" in cls.__name__ and not self.counts_padding:
                outputs /= cls.call(self, _padded(self, tf.ones_like(inputs), 0))
        finally:
            self.padding = "same"
        return outputs

    def get_config(self: layers.Layer) -> dict[str, object]:
        counts = {COUNTS_PADDING: True} if self.counts_padding else {}
        return cls.get_config(self) | {PADDING_BEFORE: list(self.padding_before)} | counts

    return type(cls.__name__, (cls,), {"__init__": initialize, "call": call, "get_config": get_config})
