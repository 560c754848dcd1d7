"""Switches off the dropout and noise of a model that its release trained in inference mode."""

from legacy_opt.files.concerns.touching import touches
from legacy_opt.files.concerns.traits import Traits
from legacy_opt.files.config import functions, phase_marks
from legacy_opt.files.config.graph import graph_of
from legacy_opt.files.source import Source
from legacy_opt.files.supplied import Supplied


def switch_off(source: Source, supplied: Supplied) -> None:
    """Rewrite the tree in place. Where rates of zero do not say it all, `old_faults` reports the model instead."""
    traits = Traits(source, supplied)
    is_touched = any(source.origin.has(way) and touches(way, traits) for way in phase_marks.WAYS_TO_HIDE)
    if not is_touched or _has_more_than_noise(source, supplied):
        return
    for layer in source.model.walk():
        if layer.record and layer.has_a_phase:
            layer.settings |= dict.fromkeys(layer.record.noise, 0.0)
            reason = "this release ran this model in inference mode while it trained, so the layer was not random"
            source.findings.applied("unused-noise", reason, layer.name)


def _has_more_than_noise(source: Source, supplied: Supplied) -> bool:
    """Statistics, a call with a phase of its own, or code that may have shown a need for the phase."""
    known = functions.written_expressions(source.model, supplied)
    calls = [call for model in source.model.models() for call in graph_of(model).calls]
    return any(call.kwargs.get("training") is not None for call in calls) or any(
        layer.needs_code or layer.kind == "BatchNormalization" or (layer.kind == "Lambda" and layer not in known)
        for layer in source.model.walk()
    )
