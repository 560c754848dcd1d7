"""Weights that were stored in another layout: by Keras 1, by Theano, or for cuDNN."""

import functools
from collections.abc import Callable, Sequence

import numpy as np

from legacy_opt.errors import MigrationError
from legacy_opt.files.config.tree import Config, all_layers
from legacy_opt.files.origin import Origin
from legacy_opt.files.source import Array, Weight
from legacy_opt.files.weights.owners import STATISTICS, Holder, holders, mismatch

Transform = Callable[[np.ndarray], np.ndarray]
_CONVOLUTIONS = ("Conv1D", "Conv2D", "Conv3D", "Conv2DTranspose", "ConvLSTM2D", "SeparableConv2D", "DepthwiseConv2D")
# Keras 1 listed kernel, recurrent kernel and bias for one gate after another.
_KERAS1_GATES = {"LSTM": (0, 2, 1, 3), "GRU": (0, 1, 2)}


def _join_gates(parts: Sequence[Array]) -> Array:
    shape = (*parts[0].shape[:-1], sum(part.shape[-1] for part in parts))
    return Array(parts[0].name, shape, parts[0].dtype, lambda: np.concatenate([part.read() for part in parts], -1))


def bind_keras1(name: str, found: list[Holder], arrays: list[Array]) -> list[Weight]:
    """Keras 1 named weights in many ways, so they go by position."""
    places = []
    for holder in found:
        per_gate = holder.layer["class_name"] in _KERAS1_GATES and len(arrays) > sum(len(h.roles or ()) for h in found)
        gates = len(_KERAS1_GATES[holder.layer["class_name"]]) if per_gate else 1
        places += [(holder, role) for _ in range(gates) for role in holder.roles or ()]
    places.sort(key=lambda place: place[0].frozen or place[1] in STATISTICS)
    if len(places) != len(arrays):
        raise mismatch(f"layer {name!r} needs {len(places)} arrays, and the file has {len(arrays)}")
    weights = []
    for holder in found:
        for role in holder.roles or ():
            parts = [array for (h, r), array in zip(places, arrays, strict=True) if h is holder and r == role]
            if len(parts) > 1:
                parts = [parts[gate] for gate in _KERAS1_GATES[holder.layer["class_name"]]]
            weights.append(holder.weight(role, *parts))
            if len(parts) > 1:
                weights[-1].layout = _join_gates
    return weights


def _then(weight: Weight, transform: Transform) -> None:
    """Add `transform` to the weight's layout."""
    before = weight.layout

    def layout(parts: Sequence[Array]) -> Array:
        array = before(parts)
        return Array(array.name, shape, array.dtype, lambda: np.ascontiguousarray(transform(array.read())))

    shape = transform(np.empty(weight.array.shape, np.dtype([]))).shape  # Items of no size cost no memory.
    weight.layout = layout


def _keras1_kernel(kernel: np.ndarray, config: Config, kind: str) -> np.ndarray:
    if kind == "Conv1D":
        is_tf_layout = kernel.shape[:2] == (config["kernel_size"], 1) and kernel.shape[3] == config["filters"]
        return (kernel if is_tf_layout else kernel.transpose(2, 3, 1, 0))[:, 0]
    if config.get("data_format") == "channels_first":
        return kernel.transpose(*range(2, kernel.ndim), 1, 0)
    return kernel


def _flip(kernel: np.ndarray) -> np.ndarray:
    """Theano convolves where TensorFlow correlates."""
    return np.flip(kernel, tuple(range(kernel.ndim - 2)))


def _from_cudnn(kernel: np.ndarray, gates: int, role: str) -> np.ndarray:
    """cuDNN reads each gate's block in column order."""
    blocks = np.hsplit(kernel, gates)
    return np.hstack(
        [block.T if role == "recurrent_kernel" else block.T.reshape(block.shape, order="F") for block in blocks]
    )


def _refuse_theano_padding(model: Config) -> None:
    for layer in all_layers(model):
        config = layer["config"]
        window, strides = (
            np.array(value or 1)
            for value in (config.get("kernel_size", config.get("pool_size")), config.get("strides"))
        )
        if config.get("padding") == "same" and ((strides > 1).any() or (window % 2 == 0).any()):
            raise MigrationError(
                f"Layer {config['name']!r} has 'same' padding with a stride or an even window, "
                "which Theano placed differently.",
                "Rebuild it as ZeroPadding and a 'valid' layer in the old environment, and save again.",
            )


def apply(model: Config, weights: list[Weight], origin: Origin, *, keras1: bool) -> list[str]:
    """Set the layout of each weight, and return the names of the rules that applied."""
    if origin.backend == "theano":
        _refuse_theano_padding(model)
    by_address = {holder.address: holder.layer for holder in holders(model) if holder.roles}
    applied = []
    for weight in weights:
        layer, role = by_address.get(weight.address[:-1]), weight.address[-1]
        if layer is None:
            continue
        kind, config = layer["class_name"], layer["config"]
        steps: dict[str, Transform] = {}
        if kind in _CONVOLUTIONS and role.endswith("kernel"):
            if keras1:
                steps["keras1-kernel-layout"] = functools.partial(_keras1_kernel, config=config, kind=kind)
            if origin.backend == "theano":
                steps["theano-kernel-flip"] = _flip
        elif (kind == "CuDNNLSTM" and not config.get("laid_out")) or config.get("stored_for_cudnn"):
            if role != "bias":
                steps["cudnn-layout"] = functools.partial(_from_cudnn, gates=4 if kind == "CuDNNLSTM" else 3, role=role)
            elif kind == "GRU":
                steps["cudnn-layout"] = lambda bias: bias.reshape(2, -1)
        for transform in steps.values():
            _then(weight, transform)
        applied += [*steps, *["keras1-gate-weights"] * (len(weight.parts) > 1)]
    for layer in all_layers(model):
        layer["config"].pop("stored_for_cudnn", None)
        if layer["class_name"] == "CuDNNLSTM":
            layer["config"]["laid_out"] = True
    return list(dict.fromkeys(applied))


def sum_cudnn_biases(model: Config, weights: list[Weight]) -> None:
    """Make each CuDNNLSTM a plain LSTM. Its two biases only matter apart while it trains."""
    addresses = {holder.address for holder in holders(model) if holder.layer["class_name"] == "CuDNNLSTM"}
    for weight in weights:
        if weight.address[:-1] in addresses and weight.address[-1] == "bias":
            array = weight.array
            weight.parts = [Array.holding(array.name, array.read().reshape(2, -1).sum(0))]
    for layer in all_layers(model):
        if layer["class_name"] == "CuDNNLSTM":
            layer["class_name"] = "LSTM"
            layer["config"].update(activation="tanh", recurrent_activation="sigmoid")
            del layer["config"]["laid_out"]
