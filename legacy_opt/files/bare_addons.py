"""Optimizers, losses and metrics of Addons, which TensorFlow 2.0 and 2.1 saved without the prefix `Addons>`.

A bare name could as well be the user's own, so only their word that they had Addons makes it that of Addons.
A bare function always needs its source: too many scripts had a `contrastive_loss` of their own.
"""

from collections.abc import Callable, Iterator

from legacy_opt.files import changes, releases
from legacy_opt.files.config.layer_shapes import Settings
from legacy_opt.files.config.tree import arguments_of, objects_in
from legacy_opt.files.findings import Option, Problem
from legacy_opt.files.origin import Origin
from legacy_opt.files.supplied import Supplied
from legacy_opt.files.training.optimizers import RECORDS, Generation

_PREFIX = "Addons>"
_ALWAYS_SAVED = {
    "ContrastiveLoss": {"margin"},
    "GIoULoss": {"mode"},
    "PinballLoss": {"tau"},
    "SigmoidFocalCrossEntropy": {"from_logits", "alpha", "gamma"},
    "TripletHardLoss": {"margin", "soft"},
    "TripletSemiHardLoss": {"margin"},
    "CohenKappa": {"num_classes", "weightage"},
    "F1Score": {"num_classes", "average"},
    "FBetaScore": {"num_classes", "average", "beta"},
    "RSquare": set(),
}
_ALSO_SAVED = {"name", "dtype", "reduction", "distance_metric", "threshold", "sparse_labels", "regression"}


def _is_of_addons(saved: Settings) -> bool:
    """By its settings too. Apart from the triplet losses, each class gave its objects a name."""
    name, config = saved["class_name"], arguments_of(saved)
    if name not in _ALWAYS_SAVED:
        is_other_adamw = "decay_var_list" in config
        return (Generation.V2, _PREFIX + name) in RECORDS and not is_other_adamw
    is_named = config.get("name") is not None or name.startswith("Triplet")
    return is_named and config.keys() - _ALSO_SAVED == _ALWAYS_SAVED[name]


def _bare_objects(compiled: Settings, origin: Origin, is_supplied: Callable[[str], bool]) -> list[Settings]:
    if origin.has(changes.SAVES_PACKAGE_OF_OPTIMIZERS) or not origin.has(changes.TENSORFLOW_2):
        return []
    return [saved for saved in objects_in(compiled) if _is_of_addons(saved) and not is_supplied(saved["class_name"])]


def add_prefixes(compiled: Settings, origin: Origin, supplied: Supplied) -> list[str]:
    """Returns the names that got one."""
    names = []
    for saved in _bare_objects(compiled, origin, supplied.has_class):
        names.append(saved["class_name"])
        saved["class_name"] = _PREFIX + saved["class_name"]
    return names


def gaps(compiled: Settings, origin: Origin, supplied: Supplied) -> Iterator[Problem]:
    if names := dict.fromkeys(saved["class_name"] for saved in _bare_objects(compiled, origin, supplied.has)):
        pins = releases.requirement(releases.beside_addons([origin], [])[0])
        yield Problem(
            f"This TensorFlow did not save which package {' and '.join(names)} came from.",
            f'If that was TensorFlow Addons, name its release with --saved-by, as in "{pins}".',
            (Option.SAVED_BY,),
            training_only=True,
        )
