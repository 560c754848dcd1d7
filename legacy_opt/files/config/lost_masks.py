"""Where early tf.keras lost a mask: `__call__` cleared it on an output that already had one.

A nested model ran its layers without `__call__`, so this only happened to the layers of the outermost one.
"""

from collections import Counter

from legacy_opt.files import changes
from legacy_opt.files.config import graph
from legacy_opt.files.config.masks import trace_masks
from legacy_opt.files.config.tree import Layer, Model
from legacy_opt.files.findings import Findings, Problem
from legacy_opt.files.origin import Origin

_JUDGE = "Here the mask goes on, as in later releases. Compare with your old predictions, with --data."


def idle_layers(model: Model) -> list[Layer]:
    """Those that a mask can reach, and that return their very input."""
    reached = trace_masks(model).reached
    return [layer for layer in model.layers if layer in reached and layer.returns_its_input]


def masking_models(model: Model) -> list[Layer]:
    leaving = trace_masks(model).leaving_models
    return [layer for layer in model.layers if layer in leaving]


def mark(model: Model, origin: Origin, findings: Findings) -> None:
    """Set `ends_masks`. Call this before a Sequential model is given its input."""
    idle = idle_layers(model) if origin.has(changes.IDLE_LAYERS_DROP_MASKS) else []
    losing = idle + (masking_models(model) if origin.has(changes.NESTED_MODELS_DROP_MASKS) else [])
    if losing and model.is_sequential and not model.input_shape:
        cause = f"In a Sequential without an input shape, this release may have lost the mask at {losing[0].name!r}."
        findings.gap(Problem(cause, _JUDGE))
        return
    for layer in losing:
        layer.ends_masks = True
    if shared := _sharing_their_input(model, idle):
        cause = (
            f"Layer {shared[0].name!r} cleared the mask of its input, also for the layers that your code called on "
            "that input later. The file does not hold the order of those calls."
        )
        findings.gap(Problem(cause, _JUDGE))


def _sharing_their_input(model: Model, layers: list[Layer]) -> list[Layer]:
    if not layers:
        return []
    network = graph.graph_of(model)
    uses = Counter([*(ref for call in network.calls for ref in call.refs), *graph.refs_in(network.outputs)])
    return [call.layer for call in network.calls if call.layer in layers and uses[call.refs[0]] > 1]
