"""Optimizers that are deliberately not the old one: the paper's rule, and stock Keras 3."""

from typing import NamedTuple

from legacy_opt.files.config.layer_shapes import Settings
from legacy_opt.files.supplied import short_name
from legacy_opt.files.training.optimizer_spec import OptimizerSpec
from legacy_opt.files.training.optimizers import EMA, RECORDS, Generation
from migration.rules.clipping import CLIPPING
from migration.rules.optimizers import STOCK
from migration.rules.recipe import Recipe

_QUIRKS: dict[str, tuple[object, str]] = {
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
_LOST_IN_STOCK: dict[str, tuple[object, str]] = {
    "decay": (0.0, "Keras 3 ignores `decay`, so its rate stays constant."),
    "epsilon_under_root": (
        True,
        "Keras 3 moved epsilon under the root: sqrt(v + epsilon) in place of sqrt(v) + epsilon.",
    ),
    "schedule_decay": (
        1.0,
        "Keras 3's Nadam fixes schedule_decay at 1, so its momentum warms up 250 times faster than at the old default.",
    ),
    "scaled_linear": (False, "This Ftrl kept its linear slot times the rate; Keras 3 reads it as it is."),
    "sparse_rows": (
        False,
        "OptimizerV2 left embedding rows that are not in the batch alone; Keras 3 keeps moving them.",
    ),
}
_OURS_ONLY = ("clip_order", *_LOST_IN_STOCK)
_STOCK_KEYS = {
    "AdamW": ("learning_rate", "beta_1", "beta_2", "epsilon", "amsgrad", "weight_decay"),
    "Lamb": ("learning_rate", "beta_1", "beta_2", "epsilon", "weight_decay"),
}
"""The arguments of the stock classes that are not those of their Keras 2.11 record."""


class Departure(NamedTuple):
    """One way in which a variant differs from the exact optimizer, and the exact one with only that changed."""

    cause: str
    alone: Recipe | None


def _with(recipe: Recipe, changes: Settings) -> Recipe:
    """`recipe` with each of `changes` made wherever its key occurs, in inner optimizers too."""
    inner = recipe.inner_optimizer
    config = {
        key: _with(inner, changes) if inner and value is inner else changes.get(key, value)
        for key, value in recipe.config.items()
    }
    return Recipe(recipe.module, recipe.name, config)


def _departures(exact: Recipe, table: dict[str, tuple[object, str]]) -> list[Departure]:
    settings = {key: value for part in exact.chain for key, value in part.config.items()}
    return [
        Departure(cause, _with(exact, {key: usual}))
        for key, (usual, cause) in table.items()
        if settings.get(key, usual) != usual
    ]


def paper(exact: Recipe) -> tuple[Recipe, list[Departure]]:
    return _with(exact, {key: usual for key, (usual, _) in _QUIRKS.items()}), _departures(exact, _QUIRKS)


def _as_stock(exact: Recipe, spec: OptimizerSpec) -> tuple[Recipe, list[Departure]]:
    """The innermost rule under its nearest stock name, with the arguments that this class has."""
    *wrappers, core = exact.chain
    config, name = dict(core.config), spec.core.record.nearest_stock or core.name
    departures = [
        Departure(f"Keras 3 has no {part.name}, so its effect is lost.", None)
        for part in wrappers
        if not part.is_stock and part.name != "OptimizerWrapper"
    ]
    departures += _departures(exact, _LOST_IN_STOCK)
    limits = [key for key in CLIPPING if config.get(key)]
    if len(limits) > 1:
        departures.append(Departure("Keras 3 takes only one kind of clipping.", None))
    if name != core.name or (name == "AdamW" and not core.is_stock):
        if name == core.name:
            departures.append(Departure("Keras 3's AdamW decays all weights alike, times the rate.", None))
        else:
            departures.append(Departure(f"Keras 3 has no {core.name}; {name} is the nearest.", None))
        kept = _STOCK_KEYS.get(name) or RECORDS[Generation.KERAS_211, name].defaults
        config = {key: value for key, value in config.items() if key in kept and value is not None}
    config = {key: value for key, value in config.items() if key not in (*_OURS_ONLY, *CLIPPING)}
    return Recipe(STOCK, name, config | {key: core.config[key] for key in limits[:1]}), departures


def renamed(exact: Recipe, spec: OptimizerSpec) -> tuple[Recipe, list[Departure]]:
    """What a user gets by giving the old arguments to the Keras 3 class of that name."""
    recipe, departures = _as_stock(exact, spec)
    config = recipe.config
    if spec.generation is Generation.GET_UPDATES and "global_clipnorm" in config:
        config["clipnorm"] = config.pop("global_clipnorm")
        departures.append(
            Departure("`clipnorm` limited the norm of all gradients together; in Keras 3 it limits each alone.", None)
        )
    if config.get("initial_accumulator_value") == 0:
        del config["initial_accumulator_value"]
        departures.append(Departure("Adagrad's accumulator started at 0; in Keras 3 it starts at 0.1.", None))
    return recipe, departures


def nearest_stock(exact: Recipe, spec: OptimizerSpec) -> Recipe:
    """The stock optimizer that drifts least from `exact`, which is the conversion of `spec`."""
    if exact.name == "LossScaleOptimizer":
        return Recipe(STOCK, exact.name, exact.config | {"inner_optimizer": nearest_stock(exact.chain[1], spec)})
    recipe, core = _as_stock(exact, spec)[0], exact.chain[-1]
    config, old = recipe.config, core.config
    rate, decay = config["learning_rate"], old.get("weight_decay")
    if old.get("epsilon_under_root") is False:
        config["epsilon"] = config["epsilon"] ** 2
    if spec.core.name in ("Addons>AdamW", "Addons>SGDW") and isinstance(decay, float) and isinstance(rate, float):
        config["weight_decay"] = decay / rate if rate else None  # Theirs was not multiplied by the rate.
    elif recipe.name == "AdamW" and not core.is_stock:
        config["weight_decay"] = float(max((l2 for _, l2 in old.get("decay_var_list", {}).values()), default=0.0))
    if old.get("decay") and isinstance(rate, float):
        schedule = {"initial_learning_rate": rate, "decay_steps": 1, "decay_rate": old["decay"]}
        config["learning_rate"] = Recipe("keras.optimizers.schedules", "InverseTimeDecay", schedule)
    return recipe


def slots_kept(recipe: Recipe, spec: OptimizerSpec) -> set[str]:
    """The slots of `spec` that an inexact optimizer can go on with."""
    core, record = recipe.chain[-1], spec.core.record
    if not record.stock_takes_slots and not core.config.get("unscaled_momentum"):
        return set()
    kept = {slot.name for slot in (EMA, *record.slots) if slot.needs is None or core.config.get(slot.needs)}
    wrappers = {part.name for part in recipe.chain[:-1]}
    for part in spec.chain[:-1]:
        if short_name(part.name) in wrappers:
            kept |= {slot.name for slot in part.record.slots}
    return kept | {EMA.name} if recipe.config.get("use_ema") else kept
