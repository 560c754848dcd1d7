"""Layers that the flags call trainable, and that an OptimizerV2 never updated.

It made slots for a weight with its first gradient. The flags can disagree: a model's own is seldom
saved, and one that changed after `compile` had no effect.
"""

from legacy_opt.files.config import graph, outputs
from legacy_opt.files.config.layers import STATISTICS
from legacy_opt.files.findings import Problem
from legacy_opt.files.source import Source
from legacy_opt.files.training.objectives import Objectives
from legacy_opt.files.weights.weight import some_names


def leave_out(source: Source) -> None:
    """Take those layers out of the weights that train."""
    state, model = source.state, source.model
    has_own_steps = model.own_steps or source.further or any(layer.is_whole_model for layer in model.layers)
    if not state.slots or state.trained is not None or source.objectives is None or has_own_steps:
        return
    updated = {slot.weight.address.parent for slot in state.slots}
    under_a_loss = _under_a_loss(source, source.objectives)
    idle = {
        weight.address.parent: weight.layer
        for weight in source.trained
        if weight.learnable and weight.address.parent not in updated and weight.address.top in under_a_loss
    }
    with_slots = {slot.weight for slot in state.slots}
    if single := [w for w in source.trained if w.learnable and w.address.parent in updated and w not in with_slots]:
        cause = f"The optimizer updated only part of a layer, and never {some_names(single)}. No config keeps that."
        remedy = "After each load, set the `trainable` of those variables to False before you train."
        source.findings.gap(Problem(cause, remedy, training_only=True))
    if not idle:
        return
    # Freezing one that merely got no gradient would take it from the batch's statistics to its moving ones.
    if any(weight.address.role in STATISTICS and weight.address.parent in idle for weight in source.weights):
        names = [repr(name) for name in dict.fromkeys(idle.values())]
        listed = ", ".join(names) if len(names) < 4 else f"{names[0]} to {names[-1]}, {len(names)} in all"
        cause = (
            f"The optimizer never updated some layers that are marked trainable: {listed}. "
            "They were frozen when the model was compiled, or no gradient reaches them."
        )
        remedy = "They are left trainable. If they were frozen, set their `trainable` to False and compile again."
        source.findings.gap(Problem(cause, remedy, training_only=True))
    else:
        state.trained = [weight for weight in source.trained if weight.address.parent not in idle]


def _under_a_loss(source: Source, objectives: Objectives) -> set[str]:
    """The layers of the outermost model on which a loss depends."""
    ends = zip(outputs.output_refs(source.model), objectives.losses, strict=False)
    needed = {ref.key for ref, loss in ends if loss}
    for call in reversed(graph.graph_of(source.model).calls):
        if call.key in needed:
            needed |= {ref.key for ref in call.refs}
    return {name for name, _ in needed}
