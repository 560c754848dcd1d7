"""Switches off the dropout and noise of a model that its release trained in inference mode."""

from legacy_opt.files.concerns.touching import touches
from legacy_opt.files.concerns.traits import Traits
from legacy_opt.files.config import phase_marks
from legacy_opt.files.source import Source
from legacy_opt.files.supplied import Supplied


def switch_off(source: Source, supplied: Supplied) -> None:
    """Rewrite the tree in place. Where rates of zero do not say it all, `old_faults` reports the model instead."""
    traits = Traits(source, supplied)
    is_touched = any(source.origin.has(way) and touches(way, traits) for way in phase_marks.WAYS_TO_HIDE)
    if not is_touched or _has_more_than_noise(traits):
        return
    for layer in source.model.walk():
        if layer.record and layer.has_a_phase:
            layer.settings |= dict.fromkeys(layer.record.noise, 0.0)
            reason = "this release ran this model in inference mode while it trained, so the layer was not random"
            source.findings.applied("unused-noise", reason, layer.name)


def _has_more_than_noise(traits: Traits) -> bool:
    """Statistics, a call with a phase of its own, or code that may have shown a need for the phase."""
    has_code = traits.unknown_lambdas or any(layer.needs_code for layer in traits.source.model.walk())
    is_told = any(call.kwargs.get("training") is not None for call in traits.calls)
    return bool(has_code or is_told or traits.layers_of("BatchNormalization"))
