"""The epsilon that BatchNormalization really used. TensorFlow's fused kernel had a floor."""

from legacy_opt.files import changes
from legacy_opt.files.config.shapes import trace_shapes
from legacy_opt.files.config.tree import Layer, Model
from legacy_opt.files.findings import Findings
from legacy_opt.files.origin import Origin

FLOOR = 1.001e-5


def below_the_floor(model: Model) -> list[Layer]:
    """The layers with a smaller epsilon that the fused kernel could run."""
    found = [
        layer
        for layer in model.walk()
        if layer.kind == "BatchNormalization"
        and isinstance(epsilon := layer.settings.get("epsilon"), int | float)
        and epsilon < FLOOR
        and layer.settings.get("axis", -1) in (-1, 1, 3, [-1], [1], [3])
        and not layer.settings.get("renorm")
    ]
    arriving = trace_shapes(model).arriving if found else {}
    return [layer for layer in found if _takes_images(layer, arriving.get(layer), model)]


def _takes_images(layer: Layer, shape: tuple[int | None, ...] | None, model: Model) -> bool:
    """Behind a Lambda or a custom layer, the shape is open. The axis may tell, or else the model's kind."""
    if shape is not None:
        return len(shape) == 4
    return layer.settings.get("axis") in (3, [3]) or any(other.kind == "Conv2D" for other in model.walk())


def raise_to_the_floor(model: Model, origin: Origin, findings: Findings) -> None:
    if not origin.has(changes.FUSED_KERNEL_RAISES_EPSILON) or origin.has(changes.BATCHNORM_IS_NEVER_FUSED):
        return
    for layer in below_the_floor(model):
        layer.settings["epsilon"] = FLOOR
        findings.applied("raised-epsilon", f"the old fused kernel raised epsilon to {FLOOR}", layer.name)
