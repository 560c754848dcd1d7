"""Frozen BatchNormalization layers, which graph-mode releases still ran on the statistics of each batch."""

from collections.abc import Iterator

from legacy_opt.files import changes
from legacy_opt.files.findings import Problem
from legacy_opt.files.source import Source
from legacy_opt.files.weights.address import Address
from legacy_opt.files.weights.owners import owners


def in_frozen_models(source: Source) -> set[Address]:
    """Those that only the flag of a model around them froze. It went unsaved, and shows in what was not trained."""
    in_training = {address for weight in source.trained for address in weight.address.ancestors}
    could_train = {weight.address.parent for weight in source.weights if weight.learnable}
    return {
        owner.address
        for owner in (owners(source.model) if in_training else ())
        if owner.layer.kind == "BatchNormalization" and not owner.layer.is_flagged_frozen
        if owner.address in could_train and not in_training.issuperset(owner.address.ancestors)
    }


def gaps(source: Source) -> Iterator[Problem]:
    if source.optimizer is None or source.origin.has(changes.FROZEN_BATCHNORM_INFERS):
        return
    for owner in owners(source.model):
        if owner.frozen and owner.layer.kind == "BatchNormalization" and owner.layer.settings.get("renorm"):
            yield Problem(
                f"The frozen layer {owner.name!r} now trains without the correction of batch renormalization.",
                "Unfreeze it, or judge the model on your own data.",
                training_only=True,
            )
