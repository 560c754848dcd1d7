"""Compares the stored arrays with the shapes that the architecture asks for."""

from collections.abc import Sequence

from legacy_opt.files.config.layer_shapes import Shape
from legacy_opt.files.config.shapes import trace_shapes
from legacy_opt.files.config.tree import Model
from legacy_opt.files.weights.owners import owners
from legacy_opt.files.weights.weight import Weight, wrong_shape


def first_kernel_shape(model: Model, weights: Sequence[Weight]) -> tuple[int, ...] | None:
    """The shape of the kernel in the model's first layer, if that has one."""
    first = model.layers[0].name if model.layers else None
    kernels = (weight for weight in weights if weight.address.top == first and weight.address.role == "kernel")
    return next((kernel.array.shape for kernel in kernels), None)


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
