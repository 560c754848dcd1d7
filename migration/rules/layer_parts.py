"""Rules for activations, initializers, regularizers and constraints."""

from typing import Any

from legacy_opt.files.config import catalog
from migration.rules.recipe import HOSTED, Draft, NotConvertibleError, Recipe, Rule

_KNOWN = {"initializer": catalog.INITIALIZERS, "regularizer": catalog.REGULARIZERS, "constraint": catalog.CONSTRAINTS}
_ACTIVATION_NAMES = {"softmax_v2": "softmax", "swish": "silu"}


def _activation(value: Any) -> Any:
    if not isinstance(value, dict):
        return _ACTIVATION_NAMES.get(value, value)
    config = {key: item for key, item in value["config"].items() if key not in ("name", "dtype", "trainable")}
    if value["class_name"] == "LeakyReLU":
        config["negative_slope"] = config.pop("alpha", 0.3)
    if value["class_name"] == "ThresholdedReLU":
        return Recipe("keras.layers", "ReLU", {"threshold": config.get("theta", 1.0)})
    return Recipe("keras.layers", value["class_name"], config)


def _part(kind: str, value: Any, draft: Draft) -> Any:
    name = catalog.object_name(value)
    if kind != "initializer" and draft.supplied.has(name):
        return Recipe(HOSTED, f"Old{kind.capitalize()}", {"saved": value})
    if kind == "activation":
        return _activation(value)
    if name == "RadialConstraint":
        raise NotConvertibleError("has a RadialConstraint, which Keras 3 dropped")
    return Recipe(f"keras.{kind}s", name, dict(value["config"])) if name in _KNOWN[kind] else None


def _parts(draft: Draft) -> bool:
    for key, value in list(draft.config.items()):
        kind = catalog.part_kind(key)
        if kind and value is not None and draft.kind != "Addons>FilterResponseNormalization":
            draft.config[key] = _part(kind, value, draft)
            if draft.config[key] is None:
                del draft.config[key]
                draft.findings.note(
                    f"The initializer {catalog.object_name(value)!r} became the default one. "
                    "Stored weights do not depend on it."
                )
    return False


RULES = (Rule("parts", None, _parts),)
