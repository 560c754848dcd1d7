"""Optimizers of Addons in files from TensorFlow 2.0 and 2.1, which saved them without the prefix `Addons>`.

A bare name could as well be the user's own, so only their word that they had Addons makes it that of Addons.
Bare layers and losses need their source: Addons 0.6 had other formulas for its normalizations and its focal loss.
"""

from collections.abc import Iterator

from legacy_opt.files import changes, releases
from legacy_opt.files.config.layer_shapes import Settings
from legacy_opt.files.config.tree import arguments_of
from legacy_opt.files.findings import Option, Problem
from legacy_opt.files.origin import Origin
from legacy_opt.files.supplied import Supplied
from legacy_opt.files.training.optimizers import RECORDS, Generation

_PREFIX = "Addons>"


def _bare_optimizers(compiled: Settings, origin: Origin, supplied: Supplied) -> Iterator[Settings]:
    if origin.has(changes.SAVES_PACKAGE_OF_OPTIMIZERS) or not origin.has(changes.TENSORFLOW_2):
        return
    saved = compiled.get("optimizer_config")
    while isinstance(saved, dict):
        name, config = str(saved.get("class_name")), arguments_of(saved)
        is_other_adamw = "decay_var_list" in config
        if (Generation.V2, _PREFIX + name) in RECORDS and not (is_other_adamw or supplied.has(name)):
            yield saved
        saved = config.get("optimizer")


def add_prefixes(compiled: Settings, origin: Origin, supplied: Supplied) -> list[str]:
    """Returns the names that got one."""
    names = []
    for saved in _bare_optimizers(compiled, origin, supplied):
        names.append(saved["class_name"])
        saved["class_name"] = _PREFIX + saved["class_name"]
    return names


def gaps(compiled: Settings, origin: Origin, supplied: Supplied) -> Iterator[Problem]:
    if names := [saved["class_name"] for saved in _bare_optimizers(compiled, origin, supplied)]:
        pins = f"{releases.requirement(origin)} {releases.ADDONS}==0.6"
        yield Problem(
            f"This TensorFlow did not save which package {' and '.join(names)} came from.",
            f'If that was TensorFlow Addons, say so with --saved-by "{pins}", or with your own version of it.',
            (Option.SAVED_BY,),
            training_only=True,
        )
