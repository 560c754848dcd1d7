"""A nested Sequential without layers passed its input on, as for a shortcut. Keras 3 cannot build one."""

from legacy_opt.files.config.masks import trace_masks
from legacy_opt.files.config.tree import Layer, Model
from legacy_opt.files.findings import Findings, Problem
from legacy_opt.files.origin import Origin


def fill(root: Model, origin: Origin, findings: Findings) -> None:
    """Give each a layer that does nothing. A subclass may have done its work without any."""
    nested = [model for model in root.models() if model.is_sequential and not model.subclass and model is not root]
    empty = [model for model in nested if all(layer.kind == "InputLayer" for layer in model.layers)]
    for model in empty:
        model.layers.append(Layer("Activation", {"name": f"{model.name}_identity", "activation": "linear"}))
    if not empty or origin.standalone:
        return
    reached = trace_masks(root).reached
    if masked := next((model for model in empty if model.layers[-1] in reached), None):
        cause = f"A mask reaches {masked.name!r}, which has no layers. It goes on, though TensorFlow 1 lost it there."
        findings.gap(Problem(cause, "Compare with your old predictions, with --data."))
