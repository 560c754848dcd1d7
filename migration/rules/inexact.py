"""Optimizers that are deliberately not the old one: the paper's rule, and stock Keras 3."""

from typing import Any, NamedTuple

from migration.rules.optimizers import CLIPPING, STOCK
from migration.rules.recipe import Recipe

_QUIRKS: dict[str, tuple[Any, str]] = {
    "ignore_second_moment": (
        False,
        "The original AdaBound never used its second moment: it clips Adam's scalar rate, "
        "where the paper clips a rate for each weight.",
    ),
    "undecayed_rate": (False, "The original AdamW decays weights at the undecayed rate, ignoring `decay`."),
    "unscaled_momentum": (
        False,
        "The original LARS keeps raw gradients as momentum and scales by rate and trust afterwards; "
        "the paper scales first.",
    ),
    "max_trust": (None, "The original LARS caps the trust ratio at 50."),
    "gradient_limit": (None, "The original LARS clips each gradient value at 10."),
    "count_per_group": (
        False,
        "The original multiplier advances the step counter once for each weight with a factor, and once more, "
        "which speeds up `decay` and bias correction.",
    ),
    "clip_per_group": (
        False,
        "The original multiplier applies `clipnorm` within each group of weights, not to all together.",
    ),
}
_LOST_IN_STOCK: dict[str, tuple[Any, str]] = {
    "decay": (0.0, "Keras 3 ignores `decay`, so its rate stays constant."),
    "epsilon_under_root": (
        True,
        "Keras 3 moved epsilon under the root: sqrt(v + epsilon) in place of sqrt(v) + epsilon.",
    ),
    "schedule_decay": (
        1.0,
        "Keras 3's Nadam fixes schedule_decay at 1, so its momentum warms up 250 times faster than at the old default.",
    ),
    "sparse_rows": (
        False,
        "OptimizerV2 left embedding rows that are not in the batch alone; Keras 3 keeps moving them.",
    ),
}
_OURS_ONLY = ("clip_order", "epsilon_under_root", "schedule_decay", "sparse_rows", "decay")
_ADAM_KEYS = ("learning_rate", "beta_1", "beta_2", "epsilon", "amsgrad")
_NEAREST = {
    "AdaBound": "Adam",
    "RectifiedAdam": "Adam",
    "AdaBelief": "Adam",
    "LAMB": "Lamb",
    "LARSOptimizer": "SGD",
    "SGDW": "SGD",
}
_STOCK_KEYS = {
    "Adam": _ADAM_KEYS,
    "AdamW": (*_ADAM_KEYS, "weight_decay"),
    "Lamb": (*_ADAM_KEYS[:4], "weight_decay"),
    "SGD": ("learning_rate", "momentum", "nesterov"),
}


class Departure(NamedTuple):
    """One way in which a variant differs from the exact optimizer, and the exact one with only that changed."""

    cause: str
    alone: Recipe | None


def _with(recipe: Recipe, changes: dict[str, Any]) -> Recipe:
    """`recipe` with each of `changes` made wherever its key occurs, in inner optimizers too."""
    config = {key: changes.get(key, value) for key, value in (recipe.config or {}).items()}
    inner = {
        key: _with(value, changes)
        for key, value in config.items()
        if key.endswith("optimizer") and isinstance(value, Recipe)
    }
    return Recipe(recipe.module, recipe.name, config | inner)


def chain(recipe: Recipe) -> list[Recipe]:
    inner = [
        value for key, value in (recipe.config or {}).items() if key.endswith("optimizer") and isinstance(value, Recipe)
    ]
    return [recipe, *(chain(inner[0]) if inner else ())]


def _departures(exact: Recipe, table: dict[str, tuple[Any, str]]) -> list[Departure]:
    settings = {key: value for part in chain(exact) for key, value in (part.config or {}).items()}
    return [
        Departure(cause, _with(exact, {key: usual}))
        for key, (usual, cause) in table.items()
        if settings.get(key, usual) != usual
    ]


def paper(exact: Recipe) -> tuple[Recipe, list[Departure]]:
    return _with(exact, {key: usual for key, (usual, _) in _QUIRKS.items()}), _departures(exact, _QUIRKS)


def _as_stock(exact: Recipe) -> tuple[Recipe, list[Departure]]:
    """The innermost rule under its nearest stock name, with the arguments that this class has."""
    core = chain(exact)[-1]
    config = dict(core.config or {})
    name = _NEAREST.get(core.name, core.name)
    departures = [
        Departure(f"Keras 3 has no {part.name}, so its effect is lost.", None)
        for part in chain(exact)[:-1]
        if not part.is_stock and part.name != "OptimizerWrapper"
    ]
    departures += _departures(exact, _LOST_IN_STOCK)
    limits = [key for key in CLIPPING if config.get(key)]
    if len(limits) > 1:
        departures.append(Departure("Keras 3 takes only one kind of clipping.", None))
    if core.name in _NEAREST or (core.name == "AdamW" and not core.is_stock):
        what = (
            f"Keras 3's {name} decays all weights alike, times the rate"
            if name == "AdamW"
            else f"Keras 3 has no {core.name}; {name} is the nearest"
        )
        departures.append(Departure(f"{what}.", None))
        config = {key: value for key, value in config.items() if key in _STOCK_KEYS[name] and value is not None}
    config = {key: value for key, value in config.items() if key not in (*_OURS_ONLY, *CLIPPING)}
    return Recipe(STOCK, name, config | {key: (core.config or {})[key] for key in limits[:1]}), departures


def renamed(exact: Recipe, *, clipnorm_was_global: bool) -> tuple[Recipe, list[Departure]]:
    """What a user gets by giving the old arguments to the Keras 3 class of that name."""
    recipe, departures = _as_stock(exact)
    config = recipe.config or {}
    if clipnorm_was_global and "global_clipnorm" in config:
        config["clipnorm"] = config.pop("global_clipnorm")
        departures.append(
            Departure("`clipnorm` limited the norm of all gradients together; in Keras 3 it limits each alone.", None)
        )
    if config.get("initial_accumulator_value") == 0:
        del config["initial_accumulator_value"]
        departures.append(Departure("Adagrad's accumulator started at 0; in Keras 3 it starts at 0.1.", None))
    return recipe, departures


def nearest_stock(exact: Recipe) -> Recipe:
    """The stock optimizer that drifts least from `exact`."""
    if exact.name == "LossScaleOptimizer":
        return Recipe(STOCK, exact.name, (exact.config or {}) | {"inner_optimizer": nearest_stock(chain(exact)[1])})
    recipe, core = _as_stock(exact)[0], chain(exact)[-1]
    config, old = recipe.config or {}, core.config or {}
    rate = config["learning_rate"]
    if old.get("epsilon_under_root") is False:
        config["epsilon"] = config["epsilon"] ** 2
    if (
        recipe.name in ("AdamW", "SGD")
        and core.module.endswith("addons")
        and isinstance(old["weight_decay"], float)
        and isinstance(rate, float)
    ):
        config["weight_decay"] = old["weight_decay"] / rate if rate else None
    elif recipe.name == "AdamW" and not core.is_stock:
        config["weight_decay"] = float(max((l2 for _, l2 in old.get("decay_var_list", {}).values()), default=0.0))
    if old.get("decay") and isinstance(rate, float):
        schedule = {"initial_learning_rate": rate, "decay_steps": 1, "decay_rate": old["decay"]}
        config["learning_rate"] = Recipe("keras.optimizers.schedules", "InverseTimeDecay", schedule)
    return recipe
