"""Rules for preprocessing layers whose numbers would silently change in Keras 3."""

import numpy as np

from legacy_opt.files import changes
from migration.rules.draft import Draft, Rule
from migration.rules.recipe import COMPAT


def _just_above(boundary: float) -> float:
    """The next float32. Processors may read one of the very smallest as zero."""
    above, smallest = np.nextafter(np.float32(boundary), np.float32(np.inf)), np.finfo(np.float32).tiny
    return float(smallest if abs(above) < smallest else above)


def _lower_bins(draft: Draft) -> bool:
    if not draft.origin.has(changes.BINS_INCLUDE_UPPER_BOUNDARY):
        return False
    draft.config["bin_boundaries"] = [_just_above(boundary) for boundary in draft.config["bin_boundaries"]]
    return True


def _mean_first(draft: Draft) -> bool:
    is_early = draft.origin.has(changes.INVERSION_ADDS_THE_MEAN_FIRST)
    return is_early and bool(draft.config.get("invert")) and draft.become(COMPAT, "MeanFirstInversion")


def _resizing_crop(draft: Draft) -> bool:
    return draft.become(
        COMPAT,
        "RandomCrop",
        resize_first=not draft.origin.has(changes.RANDOM_CROP_CROPS_FIRST),
        each_image=draft.origin.has(changes.CROPS_EACH_IMAGE),
    )


def _two_sided_contrast(draft: Draft) -> bool:
    return draft.become(
        COMPAT,
        "RandomContrast",
        clip=draft.origin.has(changes.RANDOM_CONTRAST_CLIPS),
        each_image=draft.origin.has(changes.CONTRASTS_EACH_IMAGE),
    )


RULES = (
    Rule("lower-bins", ["Discretization"], _lower_bins, "each boundary moved up a little, to stay in the bin below"),
    Rule("mean-first", ["Normalization"], _mean_first, "to invert, it adds the mean before it scales"),
    Rule("resizing-crop", ["RandomCrop"], _resizing_crop, "in inference it crops and resizes; Keras 3's does nothing"),
    Rule(
        "two-sided-contrast",
        ["RandomContrast"],
        _two_sided_contrast,
        "the contrast goes down as well as up, within the old range of values",
        training_only=True,
    ),
)
