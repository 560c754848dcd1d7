"""Defaults and positions of arguments that have changed since, so that the same call would silently mean another thing.

A position that now holds an argument of another kind is left out: today's class rejects the value.
"""

import inspect
from collections.abc import Callable, Mapping

from legacy_opt.files import changes
from legacy_opt.files.origin import Origin
from legacy_opt.loading.optimizers import EARLY_EPSILON

Arguments = dict[str, object]
_FOCAL = "gamma from_logits label_smoothing axis"
_ORDERS = {
    changes.SALT_COMES_SECOND: {"Hashing": "num_bins salt name"},
    changes.GAMMA_COMES_FIRST: {
        "BinaryFocalCrossentropy": f"{_FOCAL} reduction name",
        "binary_focal_crossentropy": f"y_true y_pred {_FOCAL}",
    },
    changes.DECAY_HAS_NO_POSITION: {"SGD": "lr momentum nesterov", "Adam": "lr beta_1 beta_2 amsgrad"},
}
_WITH_EPSILON = ("Adadelta", "Adagrad", "Adam", "Adamax", "Nadam", "RMSprop")
_DEFAULTS: dict[tuple[changes.Change, bool], Mapping[str, Arguments]] = {
    (changes.FLATTEN_FOLLOWS_THE_SETTING, False): {"Flatten": {"data_format": "channels_last"}},
    (changes.LOOKUPS_MASK_BY_DEFAULT, True): {"StringLookup": {"mask_token": ""}, "IntegerLookup": {"mask_token": 0}},
    (changes.COUNTS_ARE_PADDED_BY_DEFAULT, True): {"TextVectorization": {"pad_to_max_tokens": True}},
    (changes.TRANSFORMS_FILL_WITH_ZEROS, True): {
        name: {"fill_mode": "constant"} for name in ("RandomRotation", "RandomTranslation")
    },
    (changes.EPSILON_IS_SMALLER_BY_DEFAULT, True): {name: {"epsilon": EARLY_EPSILON} for name in _WITH_EPSILON},
}
"""For the releases that had a change, or lacked it."""
_IGNORED = {changes.ATTENTION_DROPS_ITS_PENALTY: {"MultiHeadAttention": "activity_regularizer"}}
CHANGED = {name for table in (*_ORDERS.values(), *_DEFAULTS.values(), *_IGNORED.values()) for name in table}


def _listed(tables: Mapping[changes.Change, Mapping[str, str]], name: str, origin: Origin) -> list[str]:
    return [key for change, table in tables.items() if origin.has(change) for key in table.get(name, "").split()]


def _defaults(name: str, origin: Origin) -> Arguments:
    tables = [table for (change, had_it), table in _DEFAULTS.items() if origin.has(change) == had_it]
    return {key: value for table in tables for key, value in table.get(name, {}).items()}


def _fits(order: list[str], args: tuple[object, ...]) -> bool:
    """Code whose era is a guess may be from before that order. A number in the place of a flag shows it."""
    flags = [value for key, value in zip(order, args, strict=False) if key in ("nesterov", "amsgrad")]
    return len(args) <= len(order) and all(isinstance(flag, bool) for flag in flags)


def as_meant(
    today: Callable[..., object], origin: Origin, args: tuple[object, ...], kwargs: Arguments, **more: object
) -> tuple[tuple[object, ...], Arguments]:
    """What to call `today` with, for a call of its namesake in `origin`. `more` are further defaults."""
    old_defaults = more | _defaults(today.__name__, origin)
    kwargs = kwargs | dict.fromkeys(_listed(_IGNORED, today.__name__, origin))
    if (order := _listed(_ORDERS, today.__name__, origin)) and _fits(order, args):
        return (), old_defaults | dict(zip(order, args, strict=False)) | kwargs
    if not old_defaults:
        return args, kwargs
    function = today.__init__ if isinstance(today, type) else today  # type: ignore[misc]
    by_position = [name for name in inspect.signature(function).parameters if name != "self"][: len(args)]
    meant = {key: value for key, value in old_defaults.items() if key not in by_position} | kwargs
    if meant.get("max_tokens", args[0] if args else None) is None:  # There is nothing to pad to.
        meant.pop("pad_to_max_tokens", None)
    return args, meant


def with_old_signature(cls: type, origin: Origin, today: type | None = None) -> type:
    """`cls`, or a subclass if `origin` read its arguments otherwise. `today` is the class that it stands for."""
    name = cls.__name__
    if not (_listed(_ORDERS, name, origin) or _listed(_IGNORED, name, origin) or _defaults(name, origin)):
        return cls

    def __init__(self: object, *args: object, **kwargs: object) -> None:
        args, kwargs = as_meant(today or cls, origin, args, kwargs)
        cls.__init__(self, *args, **kwargs)  # type: ignore[misc]

    return type(cls)(name, (cls,), {"__init__": __init__, "__module__": cls.__module__})
