"""Which optimizer a config describes."""

import math
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import TypeGuard

from legacy_opt.errors import MigrationError
from legacy_opt.files import changes
from legacy_opt.files.config import catalog
from legacy_opt.files.config.layer_shapes import Settings
from legacy_opt.files.config.tree import arguments_of
from legacy_opt.files.findings import Option, Problem
from legacy_opt.files.origin import Origin
from legacy_opt.files.supplied import NOTHING, Supplied, short_name
from legacy_opt.files.training.optimizers import (
    RECORDS,
    SHARED_KEYS,
    TF_TRAIN_CLASSES,
    Generation,
    OptimizerRecord,
    records_named,
)
from legacy_opt.files.weights.weight import Weight

EXAMPLE = """For example: --optimizer '{"class_name": "Adam", "config": {"learning_rate": 0.001}}'"""
MAY_BE_SCHEDULES = ("learning_rate", "weight_decay")
SPELLINGS = {"lr": "learning_rate", "weight_decay_rate": "weight_decay"}
_WITHOUT_EFFECT = ("name", "is_legacy_optimizer", "jit_compile", "use_locking", "sequential_update")
_NUMBERS = ("decay", "clipnorm", "clipvalue", "global_clipnorm", "weight_decay", "num_updates", "initial_lr")


def clips_each_tensor(origin: Origin) -> bool:
    """Whether a `get_updates` optimizer did. Keras 2.11 had none, so from then on it is one of `legacy_opt`."""
    return origin.has(changes.CLIPNORM_IS_PER_TENSOR) and not origin.has(changes.KERAS_211_OPTIMIZERS)


@dataclass
class OptimizerSpec:
    """An old optimizer.

    Attributes:
        name: The class's name. Those of TensorFlow Addons start with `Addons>`.
        settings: Its own settings with defaults filled in. The rate is `learning_rate`.
        saved: `class_name` and `config` as they were stored.
        inner: The optimizer that a wrapper drives.
        replaces_stored: Whether the user gave it in place of the file's. Otherwise it describes what ran.
        saved_again: Whether `legacy_opt` saved it. Its config then holds no limit that it did not apply.
        compiled_for_weights: Whether `compile` got `weighted_metrics` or `sample_weight_mode` with it.
        applied_by_hand: Whether the user's own code gave it gradients, with `apply_gradients`. None if that is open.
    """

    name: str
    generation: Generation
    settings: Settings
    saved: Settings = field(repr=False)
    inner: "OptimizerSpec | None" = None
    given_by_user: bool = False
    replaces_stored: bool = False
    saved_again: bool = False
    compiled_for_weights: bool = False
    applied_by_hand: bool | None = False

    def ignored_its_clipping(self, origin: Origin) -> bool:
        if self.applied_by_hand and not origin.has(changes.APPLY_GRADIENTS_CLIPS):
            return not self.replaces_stored
        clipped_after_all = self.compiled_for_weights and origin.has(changes.CLIPS_IF_COMPILED_FOR_WEIGHTS)
        return origin.has(changes.IGNORES_CLIPPING) and not (
            self.replaces_stored or self.saved_again or clipped_after_all
        )

    @property
    def limits(self) -> list[str]:
        """Those that an OptimizerV2 has among the two that all releases took."""
        given = arguments_of(self.saved) | self.settings
        keys = ("clipnorm", "clipvalue") if self.generation is Generation.V2 else ()
        return [key for key in keys if given.get(key) is not None]

    @property
    def limits_of_zero(self) -> list[str]:
        """Those of an OptimizerV2 that leave no gradient. To BERT's optimizer, a global norm of 0 is no limit."""
        has_global_norm = self.generation is Generation.V2 and self.name != "AdamWeightDecay"
        keys = [*self.limits, "global_clipnorm"] if has_global_norm else self.limits
        return [key for key in keys if self.settings.get(key) == 0]

    def scaled_its_linear_slot(self, origin: Origin) -> bool:
        shrinks = self.generation is Generation.V2 and self.settings.get("l2_shrinkage_regularization_strength")
        return bool(shrinks) and origin.has(changes.FTRL_SCALES_ITS_SLOT)

    @property
    def record(self) -> OptimizerRecord:
        """Only a spec that is not `unknown` has one."""
        return RECORDS[self.generation, self.name]

    @property
    def chain(self) -> list["OptimizerSpec"]:
        """Itself, then each optimizer that it wraps."""
        return [self, *self.inner.chain] if self.inner else [self]

    @property
    def members(self) -> list[tuple["OptimizerSpec", list[str]]]:
        """The optimizers of a MultiOptimizer, each with the names of its weights."""
        if self.name != "Addons>MultiOptimizer":
            return []
        groups = self.settings.get("optimizer_specs")
        if not _are_groups(groups):
            raise MigrationError("MultiOptimizer's `optimizer_specs` must each have an `optimizer` and `weights`.")
        return [(describe_optimizer(group["optimizer"], Generation.V2), group["weights"]) for group in groups]

    @property
    def core(self) -> "OptimizerSpec":
        """The innermost optimizer, which holds the update rule."""
        return self.chain[-1]

    @property
    def unknown(self) -> "OptimizerSpec | None":
        """This one or an inner one, if its class is not known. Other keys mean another class."""
        if (
            (self.generation, self.name) not in RECORDS
            or self.unknown_keys()
            or self.record.is_wrapper != bool(self.inner)
        ):
            return self
        return self.inner.unknown if self.inner else None

    def unknown_keys(self) -> list[str]:
        return sorted(self.settings.keys() - self.record.defaults.keys() - SHARED_KEYS[self.generation])

    def is_among(self, names: Collection[str]) -> bool:
        """Whether it, or one that it wraps, has one of these lower-case class names."""
        return any(short_name(part.name).lower() in names for part in self.chain)

    def has_slots_for(self, weight: Weight) -> bool:
        """Whether it keeps state for a trainable weight. A LearningRateMultiplier's factor 0 freezes one."""
        for part in self.chain:
            factors = part.settings.get("lr_multipliers") if part.name == "LearningRateMultiplier" else None
            if isinstance(factors, dict) and factor_of(weight.name, factors) == 0:
                return False
        return True

    @property
    def needs_eager_execution(self) -> bool:
        """The generation of an unknown class is only a guess."""
        return not self.unknown and self.generation is Generation.KERAS_211

    def obstacle(self, supplied: Supplied) -> Problem | None:
        """Why it cannot be rebuilt, if it cannot."""
        if self.is_among(supplied.optimizers):
            return None
        remedy = "The model comes without it. Pass its source with --code to keep it, and its state."
        if unknown := self.unknown:
            is_named = (unknown.generation, unknown.name) in RECORDS
            keys = f" with the keys {unknown.unknown_keys()}" if is_named else ""
            cause = f"The optimizer {unknown.name}{keys} is not one that keras-migrate knows."
            return Problem(cause, remedy, (Option.CODE,))
        values = [part.settings.get(key) for part in self.chain for key in MAY_BE_SCHEDULES]
        for name in (name for value in values for name in catalog.schedules_in(value)):
            if name not in catalog.KNOWN_SCHEDULES and not supplied.has(name):
                return Problem(f"The optimizer {self} follows the unknown schedule {name}.", remedy, (Option.CODE,))
        return next(filter(None, (member.obstacle(NOTHING) for member, _ in self.members)), None)

    def __str__(self) -> str:
        name = self.name.replace("Addons>", "Addons ")
        return f"{name}({self.inner})" if self.inner else name


def factor_of(variable_name: str, factors: dict[str, float]) -> float | None:
    """A LearningRateMultiplier's factor for a variable: that of the first key that occurs in its name."""
    return next((factor for key, factor in factors.items() if key in variable_name), None)


def describe_optimizer(saved: object, assume: Generation | None = None) -> OptimizerSpec:
    """Read `{"class_name": ..., "config": {...}}`.

    Args:
        saved: A config from a file, or from the user, who may leave out keys.
        assume: The generation, where the config bears no mark of one.
    """
    if not (isinstance(saved, dict) and _is_config(saved)):
        raise MigrationError("An optimizer must be given as its class name and its config.", EXAMPLE)
    config = dict(saved.get("config", {}))
    name = _plain_name(saved["class_name"], config, assume)
    inner = _take_inner(name, config)
    generation = _generation(saved["class_name"], name, config, assume)
    inner_spec = None
    if inner and name == "LossScaleOptimizer":  # It serves two generations.
        inner_spec = describe_optimizer(inner, assume)
        generation = inner_spec.generation
    elif inner:
        inner_spec = describe_optimizer(inner, generation)
    record = RECORDS.get((generation, name))
    spellings = SPELLINGS | dict(record.spellings if record else {})
    keys = sorted(config, key=lambda key: key == "lr")  # Where both names of the rate are given, `lr` won.
    given = {spellings.get(key, key): config[key] for key in keys if key not in _WITHOUT_EFFECT}
    settings = (record.defaults if record else {}) | {key: value for key, value in given.items() if value is not None}
    return OptimizerSpec(name, generation, settings, {"config": {}, **saved}, inner_spec)


def _is_config(value: Settings) -> bool:
    return isinstance(value.get("class_name"), str) and isinstance(value.get("config", {}), dict)


def _are_groups(value: object) -> TypeGuard[list[Settings]]:
    return isinstance(value, list) and all(
        isinstance(group, dict) and "optimizer" in group and isinstance(group.get("weights"), list) for group in value
    )


def _is_from_tf_train(class_name: str) -> bool:
    return class_name.startswith("tf.train.") or class_name in TF_TRAIN_CLASSES


def _plain_name(class_name: str, config: Settings, assume: Generation | None) -> str:
    if _is_from_tf_train(class_name):
        plain = class_name.removeprefix("tf.train.").removesuffix("Optimizer")
        return TF_TRAIN_CLASSES.get(f"{plain}Optimizer", plain)
    name = class_name.removeprefix("Custom>").removeprefix("legacy_opt>").removeprefix("experimentalOptimizer>")
    name = name.replace("tfa.optimizers.", "Addons>")
    if name.startswith("LossScaleOptimizer"):
        return "LossScaleOptimizer"
    is_v2 = assume is Generation.V2
    if name == "AdamW" and is_v2 and "weight_decay" in config and "is_legacy_optimizer" not in config:
        return "Addons>AdamW"
    known = {known.lower(): known for generation, known in RECORDS if generation is not Generation.TF_TRAIN}
    if name.lower() in known:  # Wrappers saved their inner class in lower case.
        return known[name.lower()]
    # In a file, Addons classes always have their prefix. A user may leave it out.
    return f"Addons>{name}" if f"addons>{name.lower()}" in known and (is_v2 or not config) else name


def _take_inner(name: str, config: Settings) -> object:
    """Remove the inner optimizer from a wrapper's config, and return it."""
    if not any(record.is_wrapper for record in records_named(name)):
        return None
    if "optimizer_name" in config:
        return {"class_name": config.pop("optimizer_name"), "config": config.pop("optimizer_config", {})}
    if old := arguments_of(config.pop("loss_scale", None)):  # Before TensorFlow 2.4.
        config["dynamic"] = "increment_period" in old
        config["initial_scale"] = old.get("initial_loss_scale", old.get("loss_scale_value"))
        config["dynamic_growth_steps"] = old.get("increment_period")
    inner = config.pop("inner_optimizer", None) or config.pop("optimizer", None)
    if not isinstance(inner, str):
        return inner
    shared = [key for key in config if name == "LearningRateMultiplier" and key != "lr_multipliers"]
    return {"class_name": inner, "config": {key: config.pop(key) for key in shared}}


def _generation(class_name: str, name: str, config: Settings, assume: Generation | None) -> Generation:
    if _is_from_tf_train(class_name):
        return Generation.TF_TRAIN
    if "is_legacy_optimizer" in config or "use_ema" in config:
        return Generation.KERAS_211
    if "decay_var_list" in config or ("name" in config and ("decay" in config or assume is None)):
        return Generation.V2
    homes = [record.generation for record in records_named(name)]
    if assume and (assume in homes or not homes):
        return assume
    homes = [home for home in homes if home is not Generation.TF_TRAIN]  # No file of Keras names one of those.
    return homes[0] if homes else Generation.GET_UPDATES


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and math.isfinite(value)


def _wanted_type(key: str, value: object, default: object) -> str | None:
    """What a setting should have been, if it is something else."""
    if key in _NUMBERS or isinstance(default, int | float):
        is_schedule = key in MAY_BE_SCHEDULES and isinstance(value, dict) and _is_config(value)
        return None if _is_number(value) or is_schedule else "a number"
    if key.startswith(("exclude_from", "include_in")):
        return (
            None if isinstance(value, list) and all(isinstance(item, str) for item in value) else "a list of patterns"
        )
    if key == "lr_multipliers":
        return None if isinstance(value, dict) and all(map(_is_number, value.values())) else "a factor for each name"
    if key == "decay_var_list":
        pairs = list(value.values()) if isinstance(value, dict) else [None]
        fits = all(isinstance(pair, list) and len(pair) == 2 and all(map(_is_number, pair)) for pair in pairs)
        return None if fits else "two factors for each name"
    return None


def check_types(spec: OptimizerSpec) -> None:
    """Refuse a known optimizer whose settings, or whose inner optimizer's, are of the wrong type."""
    for part in (*spec.chain, *(member for member, _ in spec.members if not member.unknown)):
        for key, value in part.settings.items():
            if value is not None and (wanted := _wanted_type(key, value, part.record.defaults.get(key))):
                raise MigrationError(
                    f"{part.name}'s `{key}` must be {wanted}, not {value!r}.", f"Supply a correct config. {EXAMPLE}"
                )
