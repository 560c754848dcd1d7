"""Strips the pruning wrappers of TensorFlow Model Optimization from a model in H5, and applies their masks."""

from dataclasses import replace

from legacy_opt.files.config.tree import Model
from legacy_opt.files.containers.flat_weights import FlatWeights
from legacy_opt.files.findings import Findings, Problem
from legacy_opt.files.weights.array import Array
from legacy_opt.files.weights.binding import stored_role
from legacy_opt.files.weights.weight import mismatch

WRAPPER = "PruneLowMagnitude"
_OF_A_WRAPPER = ("mask", "threshold", "pruning_step")


def _masked(array: Array, mask: Array) -> Array:
    return replace(array, read=lambda: array.read() * mask.read())


def _apply_masks(arrays: list[Array], wrapper: str, layer: str, *, is_alone: bool) -> list[Array]:
    """A wrapper has a mask for each kernel of its layer, in order."""
    own = [a for a in arrays if stored_role(a) in _OF_A_WRAPPER and (is_alone or wrapper in a.name.split("/"))]
    masks, kept = [array for array in own if stored_role(array) == "mask"], []
    for array in (array for array in arrays if array not in own):
        is_its_own = is_alone or bool({wrapper, layer} & set(array.name.split("/")))
        is_pruned = is_its_own and masks and masks[0].shape == array.shape and stored_role(array) != "depthwise_kernel"
        kept.append(_masked(array, masks.pop(0)) if is_pruned else array)
    if masks:
        raise mismatch(f"no weight of {layer!r} goes with {masks[0].name}")
    return kept


def strip(model: Model, flat: FlatWeights, findings: Findings) -> None:
    """Each layer takes the name of its wrapper, by which losses and other layers know it."""
    for top in model.layers:
        for layer in top.walk():
            if layer.class_name != WRAPPER or "pruning_schedule" not in layer.settings or "layer" not in layer.inner:
                continue
            inner, key = layer.inner["layer"], top.name
            flat.by_layer[key] = _apply_masks(flat.by_layer.get(key, []), layer.name, inner.name, is_alone=layer is top)
            if not flat.by_layer[key]:
                del flat.by_layer[key]
            kept = {name: layer.settings[name] for name in ("name", "batch_input_shape") if name in layer.settings}
            layer.class_name, layer.settings = inner.class_name, inner.settings | kept
            layer.inner, layer.cells = inner.inner, inner.cells
            findings.applied("stripped-pruning", "pruning wrappers are stripped, with their masks applied", layer.name)
            cause = "Pruning does not go on: further training moves the pruned weights away from zero."
            findings.gap(Problem(cause, "For inference alone, add --no-optimizer.", training_only=True))
