"""Rules for activations, initializers, regularizers and constraints."""

from legacy_opt.files.config import catalog
from legacy_opt.files.config.catalog import Part
from legacy_opt.files.config.tree import arguments_of
from migration.rules import ecosystem
from migration.rules.draft import Draft, NotConvertibleError, Rule
from migration.rules.recipe import COMPAT, HOSTED, Function, Recipe, named_in

_ACTIVATION_NAMES = {"log_softmax_v2": "log_softmax", "softmax_v2": "softmax", "swish": "silu", **ecosystem.ACTIVATIONS}


def _activation(value: object) -> str | Function | Recipe:
    name = catalog.object_name(value)
    if not isinstance(value, dict):
        return _ACTIVATION_NAMES.get(name, name)
    config = {key: item for key, item in arguments_of(value).items() if key not in ("name", "dtype", "trainable")}
    if name == "LeakyReLU":
        config["negative_slope"] = config.pop("alpha", 0.3)
        if config["negative_slope"] < 0:
            return Recipe(COMPAT, "ReflectingReLU", config)
    if name == "ThresholdedReLU":
        return Recipe("keras.layers", "ReLU", {"threshold": config.get("theta", 1.0)})
    return Recipe("keras.layers", name, config)


def _parts(draft: Draft) -> bool:
    if draft.kind == "Addons>FilterResponseNormalization":  # Its class keeps their configs as they are.
        return False
    for key, value in list(draft.config.items()):
        part, name = catalog.part_of(key), catalog.object_name(value)
        if part is None or value is None or isinstance(value, Recipe):  # An inner layer has had its rules.
            continue
        is_own = name in (
            catalog.ACTIVATION_LAYERS if part is Part.ACTIVATION and isinstance(value, dict) else catalog.PARTS[part]
        )
        if part is Part.INITIALIZER and not is_own:
            del draft.config[key]
            draft.findings.note(f"The initializer {name!r} became the default one. Stored weights do not depend on it.")
        elif part is not Part.INITIALIZER and (draft.supplied.has_part(name) or not is_own):
            draft.config[key] = Recipe(HOSTED, f"Old{part.capitalize()}", {"saved": value})
        elif part is Part.ACTIVATION:
            draft.config[key] = _activation(value)
        elif name == "RadialConstraint":
            raise NotConvertibleError("has a RadialConstraint, which Keras 3 dropped")
        else:
            draft.config[key] = Recipe(f"keras.{part}s", name, dict(arguments_of(value)))
    return False


def _slopes_in_two_directions(draft: Draft) -> bool:
    halves = [half for key in ("layer", "backward_layer") if isinstance(half := draft.config.get(key), Recipe)]
    if any(named.name == "PReLU" for named in named_in(halves)):
        raise NotConvertibleError("has a PReLU as its activation, whose slopes Keras 3 loses when it loads the model")
    return False


RULES = (Rule("parts", None, _parts), Rule("slopes-in-two-directions", ["Bidirectional"], _slopes_in_two_directions))
