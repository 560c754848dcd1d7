"""The epsilon that BatchNormalization really used. TensorFlow's fused kernel had a floor."""

from legacy_opt.files import changes
from legacy_opt.files.config.shapes import trace_shapes
from legacy_opt.files.config.tree import Layer, Model
from legacy_opt.files.findings import Findings
from legacy_opt.files.origin import Origin

FLOOR = 1.001e-5
IMAGES, VOLUMES = 4, 5


def fused_ranks(origin: Origin) -> tuple[int, ...]:
    """Those of the tensors that the fused kernel took."""
    if origin.has(changes.BATCHNORM_IS_NEVER_FUSED):
        return ()
    return (IMAGES, VOLUMES) if origin.has(changes.VOLUMES_ARE_FUSED) else (IMAGES,)


def below_the_floor(model: Model, rank: int) -> list[Layer]:
    """The layers with a smaller epsilon that the fused kernel could run, on tensors of this rank."""
    axes = (-1, 1, rank - 1, 1 - rank)
    found = [
        layer
        for layer in model.walk()
        if layer.kind == "BatchNormalization"
        and isinstance(epsilon := layer.settings.get("epsilon"), int | float)
        and epsilon < FLOOR
        and layer.settings.get("axis", -1) in (*axes, *([axis] for axis in axes))
        and not layer.settings.get("renorm")
    ]
    arriving = trace_shapes(model).arriving if found else {}
    return [layer for layer in found if _takes(rank, layer, arriving.get(layer), model)]


def _takes(rank: int, layer: Layer, shape: tuple[int | None, ...] | None, model: Model) -> bool:
    """Behind a Lambda or a custom layer, the shape is open. The axis may tell, or else the model's kind."""
    if shape is not None:
        return len(shape) == rank
    has_such_convolutions = any(other.kind == f"Conv{rank - 2}D" for other in model.walk())
    return layer.settings.get("axis") in (rank - 1, [rank - 1]) or has_such_convolutions


def raise_to_the_floor(model: Model, origin: Origin, findings: Findings) -> None:
    if not origin.has(changes.FUSED_KERNEL_RAISES_EPSILON):
        return
    for layer in (layer for rank in fused_ranks(origin) for layer in below_the_floor(model, rank)):
        layer.settings["epsilon"] = FLOOR
        findings.applied("raised-epsilon", f"the old fused kernel raised epsilon to {FLOOR}", layer.name)
