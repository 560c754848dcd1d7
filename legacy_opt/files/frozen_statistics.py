"""Finds the BatchNormalization layers that were frozen only by the flag of a model around them."""

from legacy_opt.files.source import Source
from legacy_opt.files.weights.address import Address
from legacy_opt.files.weights.owners import owners


def in_frozen_models(source: Source) -> set[Address]:
    """Early releases did not save that flag. It shows in a nested model none of whose weights trained."""
    in_training = {address for weight in source.trained for address in weight.address.ancestors}
    could_train = {weight.address.parent for weight in source.weights if weight.learnable}
    return {
        owner.address
        for owner in (owners(source.model) if in_training else ())
        if owner.layer.kind == "BatchNormalization" and not owner.layer.is_flagged_frozen
        if owner.address in could_train and not in_training.issuperset(owner.address.ancestors)
    }
