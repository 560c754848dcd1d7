"""Whether one change touches one model."""

from legacy_opt.files.changes import Change
from legacy_opt.files.concerns import addons, layers, objectives, operations, optimizers, regularizers
from legacy_opt.files.concerns.traits import Conditions, Traits

_CONDITIONS: Conditions = {
    change: condition
    for topic in (addons, layers, objectives, operations, optimizers, regularizers)
    for change, condition in topic.CONDITIONS.items()
}


def touches(change: Change, traits: Traits) -> bool:
    if change in _CONDITIONS:
        return _CONDITIONS[change](traits)
    subject = change.concerns
    return subject is None or bool(
        any(layer.class_name in subject.layers for layer in traits.source.model.walk())
        or (subject.masked_layers and any(layer.kind in subject.masked_layers for layer in traits.masks.reached))
        or (subject.operations and traits.operations & set(subject.operations))
        or (subject.objectives and traits.objectives & set(subject.objectives))
    )
