"""From an old optimizer to the Keras 3 one that continues it exactly."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from legacy_opt.files import changes
from legacy_opt.files.config import catalog
from legacy_opt.files.origin import Origin
from legacy_opt.files.training.optimizer_spec import OptimizerSpec
from legacy_opt.files.training.optimizers import Generation
from migration.rules.recipe import HOSTED, Findings, Recipe

STOCK, OURS, ADDONS = "keras.optimizers", "modern_opt", "modern_opt.addons"
CLIPPING = ("clipnorm", "global_clipnorm", "clipvalue")
_AROUND_A_STEP = ("use_ema", "ema_momentum", "ema_overwrite_frequency")
_ONLY_STOCK = ("Lion", "Adafactor", "AdamW")
_LAZY_IN_V2 = ("SGD", "RMSprop", "Adadelta", "Adamax", "Nadam", "Ftrl")


@dataclass
class Setting:
    """What the conversion of an optimizer depends on, besides its config.

    Attributes:
        tables: Old names of the trained weights that get sparse gradients.
        names: For each trained weight's old name, the end of its new path. Without
            it, rules that select weights by name are passed on as they are.
    """

    origin: Origin
    findings: Findings = field(default_factory=Findings)
    tables: list[str] = field(default_factory=list)
    names: Mapping[str, str] | None = None

    def applied(self, rule: str, reason: str) -> None:
        self.findings.applied(rule, reason)

    def resolve(self, choose: Callable[[str], Any]) -> dict[str, Any]:
        """`choose(old name)` for each weight where that is not None, under a key that selects only it."""
        self.applied("weights-by-name", "rules that select weights were resolved against the old names")
        return {f"/{tail}:0": value for name, tail in (self.names or {}).items() if (value := choose(name)) is not None}

    def patterns(self, patterns: list[str] | None) -> list[str]:
        if self.names is None or not patterns:
            return list(patterns or ())
        return [
            f"{re.escape(key)}$" for key in self.resolve(lambda name: any(re.search(p, name) for p in patterns) or None)
        ]


def schedule_or_number(value: Any) -> Any:
    if not isinstance(value, dict):
        return None if value is None else float(value)
    name = catalog.object_name(value)
    if name not in catalog.SCHEDULES:
        return Recipe(HOSTED, "OldSchedule", {"saved": value})
    return Recipe(
        "keras.optimizers.schedules", name, {key: item for key, item in value["config"].items() if item is not None}
    )


def plain_settings(spec: OptimizerSpec) -> dict[str, Any]:
    """Without clipping, and without a `decay` of zero."""
    config = {key: value for key, value in spec.settings.items() if key not in CLIPPING and (key != "decay" or value)}
    return config | {key: schedule_or_number(config[key]) for key in ("learning_rate", "weight_decay") if key in config}


def clipping(spec: OptimizerSpec, setting: Setting) -> dict[str, Any]:
    """The limits as this generation meant them, and their order where that matters."""
    limits = {key: float(spec.settings[key]) for key in CLIPPING if spec.settings.get(key, 0) > 0}
    origin = setting.origin
    order = ["clipnorm", "global_clipnorm", "clipvalue", "sum_rows"]
    if spec.generation is Generation.KERAS_211:
        limits = dict(list(limits.items())[:1])
    elif spec.generation is Generation.GET_UPDATES:
        if spec.name == "AdaBound" or origin.has(changes.CLIPNORM_IS_PER_TENSOR):
            order = ["clipnorm", "sum_rows", "global_clipnorm", "clipvalue"]
        else:
            order = ["sum_rows", "clipnorm", "global_clipnorm", "clipvalue"]
            if "clipnorm" in limits:
                limits["global_clipnorm"] = limits.pop("clipnorm")
                setting.applied(
                    "global-clipnorm", "standalone Keras's clipnorm limited the norm of all gradients together"
                )
    elif limits and not spec.given_by_user and origin.has(changes.IGNORES_CLIPPING):
        setting.applied(
            "ignored-clipping", "TensorFlow 2.0 and 2.1 saved clipnorm and clipvalue, but never applied them"
        )
        return {}
    elif origin.has(changes.CLIPS_VALUES_FIRST):
        order = ["clipvalue", "clipnorm", "global_clipnorm", "sum_rows"]
    if len(limits) > 1:
        setting.applied("two-kinds-of-clipping", "stock Keras 3 takes one kind of clipping")
    return limits | ({"clip_order": order} if len(limits) > 1 or (limits and setting.tables) else {})


def _sparse_options(spec: OptimizerSpec, setting: Setting) -> dict[str, Any]:
    if not setting.tables:
        return {}
    setting.applied("summed-rows", "repeated embedding rows are summed before squaring; stock Keras 3 does not")
    if spec.generation is Generation.V2 and (spec.name in _LAZY_IN_V2 or spec.name.startswith("Addons>")):
        setting.applied(
            "absent-rows", "embedding rows that are not in the batch are treated as OptimizerV2 treated them"
        )
        return {"sparse_rows": True}
    return {}


def _built_in(spec: OptimizerSpec, setting: Setting) -> Recipe:
    config, old = plain_settings(spec), spec.generation is not Generation.KERAS_211
    own: dict[str, Any] = {}
    if spec.name == "Nadam" and old:
        own["schedule_decay"] = (
            config.pop("schedule_decay", None)
            if spec.generation is Generation.GET_UPDATES
            else config.pop("decay", 0.0)
        )
        setting.applied("momentum-schedule", "Keras 3's Nadam fixes schedule_decay at 1")
    if spec.name == "Adagrad" and spec.generation is Generation.GET_UPDATES:
        config["initial_accumulator_value"] = 0.0
    if spec.name in ("RMSprop", "Adagrad") and old and not config.get("momentum"):
        own["epsilon_under_root"] = False
        setting.applied(
            "epsilon-outside-root", "the step divides by sqrt(v) + epsilon; Keras 3 moved epsilon under the root"
        )
    if "decay" in config:
        own["decay"] = config.pop("decay")
        setting.applied("rate-decay", "`decay` keeps lowering the rate, which stays settable; Keras 3 ignores it")
    limits = clipping(spec, setting)
    is_linear = spec.name == "SGD" and not (spec.generation is Generation.V2 and config["momentum"])
    if not (own or "clip_order" in limits or (setting.tables and not is_linear)):
        return Recipe(STOCK, spec.name, config | limits)
    defaults: dict[str, dict[str, Any]] = {
        "Nadam": {"schedule_decay": 1.0},
        "RMSprop": {"epsilon_under_root": True},
        "Adagrad": {"epsilon_under_root": True},
    }
    return Recipe(OURS, spec.name, config | defaults.get(spec.name, {}) | own | limits | _sparse_options(spec, setting))


def _only_stock(spec: OptimizerSpec, setting: Setting) -> Recipe:
    config, limits = plain_settings(spec), clipping(spec, setting)
    if excluded := config.pop("exclude_from_weight_decay", None):
        pair = [0.0, config.pop("weight_decay")]
        decayed = setting.resolve(lambda name: None if any(re.search(pattern, name) for pattern in excluded) else pair)
        return Recipe(OURS, "AdamW", config | limits | {"decay_var_list": decayed})
    limits.pop("clip_order", None)
    if not setting.tables:
        return Recipe(STOCK, spec.name, config | limits)
    _sparse_options(spec, setting)
    outer = {key: config.pop(key) for key in _AROUND_A_STEP if key in config}
    return Recipe(OURS, "OptimizerWrapper", {"optimizer": Recipe(STOCK, spec.name, config | limits), **outer})


def _adabound(spec: OptimizerSpec, setting: Setting) -> Recipe:
    names = {
        "beta1": "beta_1",
        "beta2": "beta_2",
        "final_lr": "final_learning_rate",
        "initial_lr": "initial_learning_rate",
    }
    config = {names.get(key, key): value for key, value in plain_settings(spec).items()}
    setting.applied("adabound-quirk", "the original AdaBound never used its second moment, and still does not")
    return Recipe(OURS, "AdaBound", config | clipping(spec, setting) | {"ignore_second_moment": True})


def _adamw(spec: OptimizerSpec, setting: Setting) -> Recipe:
    if spec.generation is Generation.KERAS_211:
        return _only_stock(spec, setting)
    config = plain_settings(spec)
    if setting.names is not None and config["decay_var_list"]:
        config["decay_var_list"] = setting.resolve(spec.settings["decay_var_list"].get)
    if config.get("decay"):
        setting.applied("adamw-quirk", "the original AdamW's weight decay ignores `decay`, and still does")
    return Recipe(OURS, "AdamW", config | clipping(spec, setting) | {"undecayed_rate": True})


def _lars(spec: OptimizerSpec, setting: Setting) -> Recipe:
    config = plain_settings(spec) | {"max_trust": 50.0, "gradient_limit": 10.0, "unscaled_momentum": True}
    if config.pop("decay", None):
        setting.findings.note("LARSOptimizer ignored `decay`, and still does.")
    if setting.names is not None:
        config["exclude"] = list(setting.resolve(lambda name: "batch_normalization" in name or "bias" in name or None))
    setting.applied(
        "lars-quirks", "the original LARS caps trust at 50, clips gradients at 10 and keeps raw gradients as momentum"
    )
    return Recipe(OURS, "LARSOptimizer", config | clipping(spec, setting))


def _rescaling(spec: OptimizerSpec, setting: Setting) -> Recipe:
    return Recipe(OURS, spec.name, spec.settings | {"optimizer": rewrite_optimizer(_inner(spec), setting)})


def _multiplier(spec: OptimizerSpec, setting: Setting) -> Recipe:
    factors = dict(spec.settings["lr_multipliers"])
    if setting.names is not None and factors:
        given = factors
        factors = setting.resolve(lambda name: next((factor for key, factor in given.items() if key in name), None))
    setting.applied(
        "multiplier-quirks", "the original counts and clips once for each weight with a factor, and once for the rest"
    )
    inner = rewrite_optimizer(_inner(spec), setting)
    return Recipe(
        OURS,
        spec.name,
        {"optimizer": inner, "lr_multipliers": factors, "count_per_group": True, "clip_per_group": True},
    )


def _loss_scale(spec: OptimizerSpec, setting: Setting) -> Recipe:
    inner = rewrite_optimizer(_inner(spec), setting)
    if not spec.settings["dynamic"]:
        return Recipe(
            inner.module,
            inner.name,
            (inner.config or {}) | {"loss_scale_factor": float(spec.settings["initial_scale"])},
        )
    scaling = {key: spec.settings[key] for key in ("initial_scale", "dynamic_growth_steps")}
    return Recipe(STOCK, spec.name, {"inner_optimizer": inner, **scaling})


def _addons(spec: OptimizerSpec, setting: Setting) -> Recipe:
    config = plain_settings(spec) | clipping(spec, setting) | _sparse_options(spec, setting)
    if spec.name == "Addons>LAMB":
        config["exclude_from_layer_adaptation"] = (
            config["exclude_from_layer_adaptation"] or config["exclude_from_weight_decay"]
        )
    if spec.name == "Addons>SGDW" and not config["momentum"]:  # Its sparse step bypassed the decay.
        config["exclude_from_weight_decay"] = [
            *(config["exclude_from_weight_decay"] or ()),
            *map(re.escape, setting.tables),
        ]
    config |= {key: setting.patterns(value) for key, value in config.items() if key.startswith("exclude_from")}
    return Recipe(ADDONS, spec.name.removeprefix("Addons>"), config)


def _addons_wrapper(spec: OptimizerSpec, setting: Setting) -> Recipe:
    """Only the wrapper's clipping was applied."""
    inner = _inner(spec)
    settings = {key: value for key, value in inner.settings.items() if key not in CLIPPING}
    config = {key: value for key, value in plain_settings(spec).items() if key != "decay"} | clipping(spec, setting)
    if (updates := config.pop("num_updates", None)) is not None:
        config["average_decay"] = min(config["average_decay"], (1 + updates) / (10 + updates))
    unclipped = OptimizerSpec(inner.name, inner.generation, settings, inner.saved, inner.inner)
    return Recipe(
        ADDONS, spec.name.removeprefix("Addons>"), config | {"optimizer": rewrite_optimizer(unclipped, setting)}
    )


def _inner(spec: OptimizerSpec) -> OptimizerSpec:
    return spec.chain[1]


_REWRITES: dict[str, Callable[[OptimizerSpec, Setting], Recipe]] = {
    **dict.fromkeys(("SGD", "RMSprop", "Adagrad", "Adadelta", "Adam", "Adamax", "Nadam", "Ftrl"), _built_in),
    **dict.fromkeys(_ONLY_STOCK, _only_stock),
    **{f"Addons>{name}": _addons for name in ("AdamW", "SGDW", "LAMB", "RectifiedAdam", "AdaBelief")},
    "Addons>Lookahead": _addons_wrapper,
    "Addons>MovingAverage": _addons_wrapper,
    "AdaBound": _adabound,
    "AdamW": _adamw,
    "LARSOptimizer": _lars,
    "NormalizedOptimizer": _rescaling,
    "ClippedOptimizer": _rescaling,
    "LearningRateMultiplier": _multiplier,
    "LossScaleOptimizer": _loss_scale,
}


def rewrite_optimizer(spec: OptimizerSpec, setting: Setting) -> Recipe:
    """A stock class wherever that is exact, and else one of `modern_opt`."""
    return _REWRITES[spec.name](spec, setting)
