"""Theano's `same` padding. It put a fixed number of zeros before each axis, where TensorFlow centres the windows."""

import numpy as np

from legacy_opt.errors import MigrationError
from legacy_opt.files import changes
from legacy_opt.files.config.layers import COUNTS_PADDING, PADDING_BEFORE
from legacy_opt.files.config.tree import Layer, Model
from legacy_opt.files.origin import Origin


def _sizes(layer: Layer, key: str) -> np.ndarray:
    """One for each axis of a window."""
    rank = next(int(digit) for digit in layer.class_name if digit.isdigit())
    return np.resize(layer.settings.get(key) or 1, rank)


def window_of(layer: Layer) -> np.ndarray:
    """How far a window of a convolution or a pooling reaches along each axis."""
    if "Pooling" in layer.class_name:
        return _sizes(layer, "pool_size")
    return (_sizes(layer, "kernel_size") - 1) * _sizes(layer, "dilation_rate") + 1


def mark(model: Model, written_by: Origin) -> None:
    """Give each layer whose windows lay otherwise than on TensorFlow the settings that say how."""
    for layer in model.walk() if written_by.backend == "theano" else ():
        if layer.kind == "ConvLSTM2D" and (_sizes(layer, "kernel_size") % 2 == 0).any():
            raise _refusal(layer, "an even window, which Theano placed differently on the layer's state")
        if layer.record and layer.settings.get("padding") == "same":
            _mark_layer(layer, written_by)


def _mark_layer(layer: Layer, written_by: Origin) -> None:
    window, is_pooling = window_of(layer), "Pooling" in layer.class_name
    before = window - 1 - ((window > 2) & (window % 2 == 1)) if is_pooling else window // 2
    strides = window if is_pooling and layer.settings.get("strides") is None else _sizes(layer, "strides")
    is_centred = ((before == (window - 1) // 2) & ((strides == 1) | (window == 1))).all()
    if "Separable" in layer.class_name and (window % 2 == 0).any():
        raise _refusal(layer, "'same' padding and an even window, for which Theano gave one position too many")
    if "Transpose" in layer.class_name or layer.kind == "ConvLSTM2D":
        if not is_centred or (strides > 1).any():
            raise _refusal(layer, "'same' padding with a stride or an even window, which Theano placed differently")
        return
    counts = layer.kind in ("AveragePooling1D", "AveragePooling2D") and written_by.has(changes.AVERAGE_COUNTS_PADDING)
    if counts:
        layer.settings[COUNTS_PADDING] = True
    if counts or not is_centred:
        layer.settings[PADDING_BEFORE] = before.tolist()


def _refusal(layer: Layer, what: str) -> MigrationError:
    return MigrationError(
        f"Layer {layer.name!r} has {what}.", "Rebuild that layer in Keras 3, and copy the weights with h5py."
    )
