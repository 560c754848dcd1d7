"""Weights that were stored in another layout: by Keras 1, by Theano, or for cuDNN."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from legacy_opt.errors import MigrationError
from legacy_opt.files import changes
from legacy_opt.files.config.layers import Family
from legacy_opt.files.config.tree import Layer, Model
from legacy_opt.files.findings import Findings
from legacy_opt.files.origin import Origin
from legacy_opt.files.weights.array import Array
from legacy_opt.files.weights.owners import owners
from legacy_opt.files.weights.weight import Weight, as_stored, mismatch

Transform = Callable[[np.ndarray], np.ndarray]


class _Relayout(NamedTuple):
    rule: str
    reason: str
    transform: Transform


def join_gates(weight: Weight) -> None:
    """Give a weight whose parts are the gates of an RNN the layout that joins them."""

    def layout(parts: Sequence[Array]) -> Array:
        shape = (*parts[0].shape[:-1], sum(part.shape[-1] for part in parts))
        return Array(parts[0].name, shape, parts[0].dtype, lambda: np.concatenate([part.read() for part in parts], -1))

    if len({part.shape for part in weight.parts}) > 1 or not weight.parts[0].shape:
        raise mismatch(f"the gates of {weight.label} do not have one shape")
    weight.layout = layout


def _append(weight: Weight, transform: Transform) -> None:
    """Add `transform` to the weight's layout."""
    before, stored = weight.layout, weight.array.shape
    try:
        shape = transform(np.empty(stored, np.dtype([]))).shape  # Items of no size cost no memory.
    except (ValueError, IndexError) as error:
        raise mismatch(f"{weight.label} cannot have the shape {stored}") from error

    def layout(parts: Sequence[Array]) -> Array:
        array = before(parts)
        return Array(array.name, shape, array.dtype, lambda: np.ascontiguousarray(transform(array.read())))

    weight.layout = layout


def _keras1_kernel(layer: Layer, kernel: np.ndarray) -> np.ndarray:
    settings = layer.settings
    if layer.kind == "Conv1D":
        is_tf_layout = kernel.shape[:2] == (settings["kernel_size"], 1) and kernel.shape[3] == settings["filters"]
        return (kernel if is_tf_layout else kernel.transpose(2, 3, 1, 0))[:, 0]
    if settings.get("data_format") == "channels_first":
        return kernel.transpose(*range(2, kernel.ndim), 1, 0)
    return kernel


def _flip(kernel: np.ndarray) -> np.ndarray:
    """Theano convolves where TensorFlow correlates."""
    return np.flip(kernel, tuple(range(kernel.ndim - 2)))


def _from_cudnn(layer: Layer, role: str, array: np.ndarray) -> np.ndarray:
    """cuDNN reads each gate's block in column order."""
    if role == "bias":
        return array.reshape(2, -1) if layer.kind == "GRU" else array
    blocks = np.hsplit(array, 3 if layer.kind == "GRU" else 4)
    if role == "recurrent_kernel":
        return np.hstack([block.T for block in blocks])
    return np.hstack([block.T.reshape(block.shape, order="F") for block in blocks])


def _relayouts(layer: Layer, role: str, origin: Origin) -> Iterator[_Relayout]:
    if (layer.family is Family.CONVOLUTION or layer.kind == "ConvLSTM2D") and role.endswith("kernel"):
        if origin.has(changes.KERAS_1_SPELLING):
            reason = "Keras 1 convolution kernels were re-laid"
            yield _Relayout("keras1-kernel-layout", reason, functools.partial(_keras1_kernel, layer))
        # Keras flipped a depthwise kernel itself before it gave it to Theano.
        if origin.backend == "theano" and role != "depthwise_kernel":
            yield _Relayout("theano-kernel-flip", "Theano's convolution kernels were flipped", _flip)
    if layer.has_cudnn_layout:
        reason = "CuDNN kernels were re-laid for any device"
        yield _Relayout("cudnn-layout", reason, functools.partial(_from_cudnn, layer, role))


def _refuse_theano_padding(model: Model) -> None:
    for layer in model.walk():
        settings = layer.settings
        if layer.record is None or settings.get("padding") != "same":
            continue
        window = np.array(settings.get("kernel_size") or settings.get("pool_size") or 1)
        if (np.array(settings.get("strides") or 1) > 1).any() or (window % 2 == 0).any():
            raise MigrationError(
                f"Layer {layer.name!r} has 'same' padding with a stride or an even window, "
                "which Theano placed differently.",
                "Rebuild it as ZeroPadding and a 'valid' layer in the old environment, and save again.",
            )


def apply(model: Model, weights: Sequence[Weight], origin: Origin, findings: Findings) -> None:
    """Set the layout of each weight. `origin` is the release that wrote the file."""
    if origin.backend == "theano":
        _refuse_theano_padding(model)
    layers = {owner.address: owner.layer for owner in owners(model) if owner.roles}
    for weight in weights:
        if layer := layers.get(weight.address.parent):
            for rule, reason, transform in _relayouts(layer, str(weight.address.role), origin):
                _append(weight, transform)
                findings.applied(rule, reason)
        if len(weight.parts) > 1:
            findings.applied("keras1-gate-weights", "the separate weights of each RNN gate were joined")


def sum_cudnn_biases(model: Model, weights: Sequence[Weight]) -> None:
    """Make each CuDNNLSTM a plain LSTM. Its two biases only matter apart while it trains."""
    addresses = {owner.address for owner in owners(model) if owner.layer.kind == "CuDNNLSTM"}
    for weight in weights:
        if weight.address.parent in addresses and weight.address.role == "bias":
            array = weight.array
            weight.parts, weight.layout = [Array.holding(array.name, array.read().reshape(2, -1).sum(0))], as_stored
    for layer in model.walk():
        if layer.kind == "CuDNNLSTM":
            layer.class_name = "LSTM"
            layer.settings.update(activation="tanh", recurrent_activation="sigmoid")
