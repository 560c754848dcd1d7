"""The layers of Addons up to 0.6, which had no prefix `Addons>`, and other groups in their normalizations.

A bare name could as well be the user's own, so only their word that they had such an Addons makes it that of Addons.
"""

from dataclasses import replace

from legacy_opt.files import changes
from legacy_opt.files.config.recognition import why_not_keras_own
from legacy_opt.files.config.tree import Layer
from legacy_opt.files.origin import Origin
from legacy_opt.files.supplied import Supplied

GROUPED = ("Addons>GroupNormalization", "Addons>InstanceNormalization")
REMEDY = 'If they are those of TensorFlow Addons, say so with --saved-by "tensorflow==2.0 tensorflow-addons==0.6".'
_BARE = {
    "GroupNormalization": "Addons>GroupNormalization",
    "InstanceNormalization": "Addons>InstanceNormalization",
    "Maxout": "Addons>Maxout",
    "WeightNormalization": "Addons>WeightNormalization",
    "GeLU": "Addons>GELU",
}
_ALWAYS_SAVED = {**dict.fromkeys(GROUPED, "groups"), "Addons>WeightNormalization": "data_init"}


def could_be_one(layer: Layer, origin: Origin) -> bool:
    """By its name and its settings. The InstanceNormalization of keras-contrib had no `groups`."""
    name = _BARE.get(layer.class_name)
    if name is None or not origin.has(changes.TENSORFLOW_2) or origin.has(changes.SAVES_PACKAGE_OF_OPTIMIZERS):
        return False
    is_complete = name not in _ALWAYS_SAVED or _ALWAYS_SAVED[name] in layer.settings
    return is_complete and why_not_keras_own(replace(layer, class_name=name)) is None


def add_prefixes(root: Layer, origin: Origin, supplied: Supplied) -> list[str]:
    """Returns the names that got one."""
    names = []
    for layer in root.walk() if origin.has(changes.ADDONS_HAS_NO_PACKAGE) else ():
        if could_be_one(layer, origin) and not supplied.has_class(layer.class_name):
            names.append(layer.class_name)
            layer.class_name = _BARE[layer.class_name]
    return names


def regroup(root: Layer, origin: Origin) -> None:
    for layer in root.walk() if origin.has(changes.ADDONS_GROUPS_RUNS_OF_VALUES) else ():
        if layer.class_name in GROUPED:
            layer.settings["groups"] = -1 if "Instance" in layer.class_name else layer.settings.get("groups")
            layer.class_name = "Addons>EarlyGroupNormalization"
