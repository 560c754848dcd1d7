"""Compares the stored arrays with the shapes that the architecture asks for."""

from collections.abc import Sequence

from legacy_opt.files.config.layer_shapes import Shape
from legacy_opt.files.config.shapes import trace_shapes
from legacy_opt.files.config.tree import Layer, Model
from legacy_opt.files.findings import Problem
from legacy_opt.files.weights.owners import owners
from legacy_opt.files.weights.weight import Weight, wrong_shape


def shapes_by_layer(weights: Sequence[Weight]) -> dict[str, dict[str, tuple[int, ...]]]:
    """For each layer of the outermost model, the shape of the first weight in it of each role."""
    found: dict[str, dict[str, tuple[int, ...]]] = {}
    for weight in weights:
        found.setdefault(str(weight.address.top), {}).setdefault(str(weight.address.role), weight.array.shape)
    return found


def check_shapes(model: Model, weights: Sequence[Weight]) -> None:
    """Refuse an array of the wrong shape. Sizes that only building tells are checked there."""
    arriving = trace_shapes(model).arriving
    stored = {weight.address: weight for weight in weights}
    for owner in owners(model):
        layer = owner.layer
        if layer.record is None:
            continue
        for role, wanted in layer.record.weights(layer.settings, arriving.get(layer)).items():
            weight = stored.get(owner.address.child(role))  # The repeat of a shared layer has none.
            if weight and wanted is not None and not _fits(weight.array.shape, wanted):
                raise wrong_shape(weight, wanted)


def _fits(shape: tuple[int, ...], wanted: Shape) -> bool:
    return len(shape) == len(wanted) and all(want in (None, size) for size, want in zip(shape, wanted, strict=True))


def first_calls_to_come(weights: Sequence[Weight]) -> list[Problem]:
    """A gap for each WeightNormalization that would still have set its weights from its first batch."""
    return [
        Problem(f"The layer {weight.layer!r} had never run, and no longer initializes itself from its first batch.")
        for weight in weights
        if weight.address.role == "initialized" and weight.learnable is False and not weight.array.read()
    ]


def infer_shared_axes(model: Model, weights: Sequence[Weight]) -> None:
    """Keras 1 did not save the `shared_axes` of a PReLU. Its slopes have the size 1 along them."""
    layers = {owner.address: owner.layer for owner in owners(model) if owner.layer.kind == "PReLU"}
    for weight in weights:
        if layer := layers.get(weight.address.parent):
            axes = [axis for axis, size in enumerate(weight.array.shape, 1) if size == 1]
            layer.settings["shared_axes"] = layer.settings.get("shared_axes") or axes or None


def infer_adapted_inputs(model: Model, weights: Sequence[Weight]) -> None:
    """`Normalization.adapt` declares an input without sizes, which a Sequential that starts with it takes over."""
    addresses = {owner.layer: owner.address for owner in owners(model)}
    shapes = {weight.address: weight.array.shape for weight in weights}

    def stored(layer: Layer, role: str) -> tuple[int, ...]:
        return shapes.get(addresses[layer].child(role), ()) if layer in addresses else ()

    for part in model.models():
        shape, layers = part.input_shape, _in_a_row(part)
        if not (shape and layers and layers[0].kind == "Normalization"):
            continue
        axes = layers[0].settings.get("axis", -1)
        axes = [] if axes is None else axes if isinstance(axes, list) else [axes]
        sizes = dict(zip(sorted(axis % len(shape) for axis in axes), stored(layers[0], "adapt_mean"), strict=False))
        if not sizes and len(layers) > 1 and layers[1].kind == "Dense":
            sizes = {len(shape) - 1: next(iter(stored(layers[1], "kernel")), 1)}
        for layer in (part.layers[0], layers[0]):
            if layer.input_shape:
                layer.settings["batch_input_shape"] = [size or sizes.get(axis) for axis, size in enumerate(shape)]


def _in_a_row(layer: Layer) -> list[Layer]:
    """The layers of a Sequential, and of those in it."""
    if isinstance(layer, Model) and layer.is_sequential:
        return [found for child in layer.layers for found in _in_a_row(child)]
    return [] if layer.kind == "InputLayer" else [layer]
