"""Weights that were stored in another layout: by Keras 1, by Theano, or for cuDNN."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from legacy_opt.files import changes
from legacy_opt.files.config.layers import Family
from legacy_opt.files.config.tree import Layer, Model, arguments_of
from legacy_opt.files.findings import Findings, Problem
from legacy_opt.files.origin import Origin
from legacy_opt.files.weights.array import Array
from legacy_opt.files.weights.owners import owners
from legacy_opt.files.weights.weight import Weight, as_stored, mismatch, some_names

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


def _keras1_axes(layer: Layer, shape: tuple[int, ...]) -> list[int]:
    """The axes of a Keras 1 kernel, in the order of Keras 2. That of a Conv1D had one more, of size 1."""
    settings = layer.settings
    if layer.kind == "Conv1D":
        is_tf_layout = shape[:2] == (settings["kernel_size"], 1) and shape[3:] == (settings["filters"],)
        return [0, 2, 3] if is_tf_layout else [2, 1, 0]
    if settings.get("data_format") == "channels_first":
        return [*range(2, len(shape)), 1, 0]
    return list(range(len(shape)))


def _keras1_kernel(layer: Layer, kernel: np.ndarray) -> np.ndarray:
    axes = _keras1_axes(layer, kernel.shape)
    spare = [axis for axis in range(kernel.ndim) if axis not in axes]
    return kernel.transpose(*axes, *spare).reshape([kernel.shape[axis] for axis in axes])


def _move_constraint(layer: Layer, weight: Weight, findings: Findings) -> None:
    """A constraint names axes of the Keras 1 kernel, which `weight` must still have."""
    arguments = arguments_of(layer.settings.get(f"{weight.address.role}_constraint"))
    given, shape = arguments.get("axis"), weight.array.shape
    named = [axis for axis in (given if isinstance(given, list) else [given]) if isinstance(axis, int)]
    if not shape or not named:
        return
    old = {axis % len(shape) for axis in named}
    moved = [new for new, axis in enumerate(_keras1_axes(layer, shape)) if axis in old]
    if moved != sorted(old):
        layer.settings[f"{weight.address.role}_constraint"]["config"]["axis"] = moved
        findings.applied("keras1-constraint-axes", "the axes of a constraint moved with its kernel's", layer.name)


def _flip(kernel: np.ndarray) -> np.ndarray:
    """Theano convolves where TensorFlow correlates."""
    return np.flip(kernel, tuple(range(kernel.ndim - 2)))


def _squared(variance: np.ndarray) -> np.ndarray:
    return np.square(variance) if variance.itemsize else variance  # `_append` asks for the shape with empty items.


def _from_cudnn(layer: Layer, role: str, array: np.ndarray) -> np.ndarray:
    """cuDNN reads each gate's block in column order."""
    if role == "bias":
        return array.reshape(2, -1) if layer.kind == "GRU" else array
    blocks = np.hsplit(array, 3 if layer.kind == "GRU" else 4)
    if role == "recurrent_kernel":
        return np.hstack([block.T for block in blocks])
    return np.hstack([block.T.reshape(block.shape, order="F") for block in blocks])


def _unsorted_axes(layer: Layer) -> list[int] | None:
    axes = layer.settings.get("axis") if layer.kind == "LayerNormalization" else None
    is_listed = isinstance(axes, list) and all(isinstance(axis, int) and axis >= 0 for axis in axes)
    return axes if is_listed and axes != sorted(axes or ()) else None


def _in_order_of(axes: list[int], array: np.ndarray) -> np.ndarray:
    """Keras 2 made the weight in the order of `axes`, and then reshaped it, where one would transpose."""
    return array.reshape([size for _, size in sorted(zip(axes, array.shape, strict=True))])


def _is_window(layer: Layer, role: str) -> bool:
    return (layer.family is Family.CONVOLUTION or layer.kind == "ConvLSTM2D") and role.endswith("kernel")


def _relayouts(layer: Layer, role: str, origin: Origin) -> Iterator[_Relayout]:
    if _is_window(layer, role):
        if origin.has(changes.KERAS_1_SPELLING):
            reason = "Keras 1 convolution kernels were re-laid"
            yield _Relayout("keras1-kernel-layout", reason, functools.partial(_keras1_kernel, layer))
        # Keras flipped a depthwise kernel itself before it gave it to Theano.
        if origin.backend == "theano" and role != "depthwise_kernel":
            yield _Relayout("theano-kernel-flip", "Theano's convolution kernels were flipped", _flip)
    if layer.has_cudnn_layout:
        reason = "CuDNN kernels were re-laid for any device"
        yield _Relayout("cudnn-layout", reason, functools.partial(_from_cudnn, layer, role))
    if axes := _unsorted_axes(layer):
        reason = "the axes of a LayerNormalization were sorted, and its weights reshaped"
        yield _Relayout("sorted-axes", reason, functools.partial(_in_order_of, axes))
    if role == "adapt_variance" and origin.has(changes.NORMALIZATION_DIVIDES_BY_VARIANCE):
        reason = "Normalization divided by its variance, which is therefore stored squared"
        yield _Relayout("squared-variance", reason, _squared)


def apply(model: Model, weights: Sequence[Weight], origin: Origin, findings: Findings) -> None:
    """Set the layout of each weight. `origin` is the release that wrote the file."""
    layers = {owner.address: owner.layer for owner in owners(model) if owner.roles}
    for weight in weights:
        if layer := layers.get(weight.address.parent):
            if origin.has(changes.KERAS_1_SPELLING) and _is_window(layer, str(weight.address.role)):
                _move_constraint(layer, weight, findings)
            for rule, reason, transform in _relayouts(layer, str(weight.address.role), origin):
                _append(weight, transform)
                findings.applied(rule, reason)
        if len(weight.parts) > 1:
            findings.applied("keras1-gate-weights", "the separate weights of each RNN gate were joined")
    for layer in layers.values():
        if axes := _unsorted_axes(layer):
            layer.settings["axis"] = sorted(axes)
    if origin.backend == "theano":
        _report_unflipped(weights, findings)


def _report_unflipped(weights: Sequence[Weight], findings: Findings) -> None:
    """Only its code says whether a custom layer convolves with an array, and along which axes."""
    if kernels := [weight for weight in weights if weight.learnable is None and len(weight.array.shape) > 2]:
        cause = (
            f"If your code convolves with {some_names(kernels)}, the results are wrong: "
            "Theano flipped a kernel, and TensorFlow does not."
        )
        remedy = "In that case, reverse the kernel's window in your code, and compare with --data of the old stack."
        findings.gap(Problem(cause, remedy))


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
