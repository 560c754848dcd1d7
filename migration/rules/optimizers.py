"""From an old optimizer to the Keras 3 one that continues it exactly."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from legacy_opt.files.config import catalog
from legacy_opt.files.config.layer_shapes import Settings
from legacy_opt.files.config.tree import arguments_of
from legacy_opt.files.findings import Findings
from legacy_opt.files.origin import Origin
from legacy_opt.files.supplied import NOTHING, Supplied
from legacy_opt.files.training.optimizer_spec import MAY_BE_SCHEDULES, OptimizerSpec, factor_of
from legacy_opt.files.training.optimizers import Generation
from legacy_opt.files.weights.weight import Weight
from migration.rules import ecosystem
from migration.rules.clipping import CLIPPING, clipping
from migration.rules.recipe import HOSTED, Recipe, WeightKey

Value = TypeVar("Value")
STOCK = "keras.optimizers"
_AROUND_A_STEP = ("use_ema", "ema_momentum", "ema_overwrite_frequency")
_LIKE_STOCK: dict[str, Settings] = {
    "Nadam": {"schedule_decay": 1.0},
    "RMSprop": {"epsilon_under_root": True},
    "Adagrad": {"epsilon_under_root": True},
}
"""The settings with which our class computes what the stock one of its name does."""


@dataclass
class Context:
    """What the conversion of an optimizer depends on, besides its config.

    Attributes:
        weights: Those that it trains. Without them, settings that select weights by name are passed on as they are.
        tables: The old names of the weights that get sparse gradients.
    """

    origin: Origin
    findings: Findings = field(default_factory=Findings)
    weights: Sequence[Weight] | None = None
    tables: Sequence[str] = ()
    supplied: Supplied = NOTHING

    @classmethod
    def for_weights(
        cls, origin: Origin, findings: Findings, weights: Sequence[Weight], supplied: Supplied = NOTHING
    ) -> "Context":
        return cls(origin, findings, weights, [weight.name for weight in weights if weight.is_table], supplied)

    def resolve(self, choose: Callable[[str], Value | None]) -> dict[WeightKey, Value]:
        """`choose(old name)` for each weight where that is not None."""
        self.findings.applied("weights-by-name", "rules that select weights were resolved against the old names")
        chosen = {weight: choose(weight.name) for weight in self.weights or ()}
        return {WeightKey(weight): value for weight, value in chosen.items() if value is not None}

    def patterns(self, patterns: list[str] | None) -> list[str] | list[WeightKey]:
        """Patterns that select the same weights by their new paths."""
        if self.weights is None or not patterns:
            return list(patterns or ())
        return [replace(key, as_pattern=True) for key in self.resolve(lambda name: _matches(patterns, name) or None)]

    def clipping(self, spec: OptimizerSpec) -> Settings:
        return clipping(spec, self.origin, self.findings, has_tables=bool(self.tables))


def _matches(patterns: list[str], name: str) -> bool:
    return any(re.search(pattern, name) for pattern in patterns)


def _schedule_or_number(value: float | Settings | None, supplied: Supplied) -> float | Recipe | None:
    if not isinstance(value, dict):
        return None if value is None else float(value)
    name = catalog.object_name(value)
    if name in catalog.ADDONS_SCHEDULES:
        return ecosystem.schedule(name, arguments_of(value))
    if name not in catalog.KNOWN_SCHEDULES or supplied.has(name):
        return Recipe(HOSTED, "OldSchedule", {"saved": value})
    config = {key: item for key, item in arguments_of(value).items() if item is not None}
    if name == catalog.WARM_UP:
        later = _schedule_or_number(config.get("decay_schedule_fn"), supplied)
        return Recipe(
            "modern_opt.bert",
            name,
            {key: config[key] for key in config if key != "name"} | {"decay_schedule_fn": later},
        )
    return Recipe(f"{STOCK}.schedules", name, config)


def _plain_settings(spec: OptimizerSpec, context: Context) -> Settings:
    """The settings without clipping, and without a `decay` that was not applied."""
    config = {
        # Keras 3 refuses `momentum=0`, and takes 0.0.
        key: float(value) if type(value) is int and isinstance(spec.record.defaults.get(key), float) else value
        for key, value in spec.settings.items()
        if key not in CLIPPING and (key != "decay" or value > 0)
    }
    return config | {
        key: _schedule_or_number(config[key], context.supplied) for key in MAY_BE_SCHEDULES if key in config
    }


def _successor(spec: OptimizerSpec, config: Settings) -> Recipe:
    module, _, name = spec.record.becomes.rpartition(".")
    return Recipe(module, name, config)


def _sparse_options(spec: OptimizerSpec, context: Context) -> Settings:
    if not context.tables:
        return {}
    context.findings.applied(
        "summed-rows", "repeated embedding rows are summed before squaring; stock Keras 3 does not"
    )
    if not spec.record.skips_absent_rows:
        return {}
    context.findings.applied(
        "absent-rows", "embedding rows that are not in the batch are treated as OptimizerV2 treated them"
    )
    return {"sparse_rows": True}


def _same_settings(spec: OptimizerSpec, context: Context) -> Recipe:
    """The rule for a successor that takes the old arguments."""
    config = _plain_settings(spec, context) | context.clipping(spec) | _sparse_options(spec, context)
    config |= {key: context.patterns(value) for key, value in config.items() if key.startswith("exclude_from")}
    return _successor(spec, config)


def _built_in(spec: OptimizerSpec, context: Context) -> Recipe:
    """The rule for a class that stock Keras 3 has too, though with fewer options."""
    config, findings = _plain_settings(spec, context), context.findings
    own: Settings = {key: config.pop(key) for key in ("schedule_decay", "decay") if key in config}
    if "schedule_decay" in own:
        findings.applied("momentum-schedule", "Keras 3's Nadam fixes schedule_decay at 1")
    if spec.name == "Adagrad":
        config.setdefault("initial_accumulator_value", 0.0)
    if (
        spec.name in ("RMSprop", "Adagrad")
        and spec.generation is not Generation.KERAS_211
        and not config.get("momentum")
    ):
        own["epsilon_under_root"] = False
        findings.applied(
            "epsilon-outside-root", "the step divides by sqrt(v) + epsilon; Keras 3 moved epsilon under the root"
        )
    if "decay" in own:
        findings.applied("rate-decay", "`decay` keeps lowering the rate, which stays settable; Keras 3 ignores it")
    if spec.scaled_its_linear_slot(context.origin):
        own["scaled_linear"] = True
        findings.applied("scaled-linear", "with shrinkage, Ftrl keeps the linear slot of a dense weight times the rate")
    limits = context.clipping(spec)
    is_linear = spec.name == "SGD" and not (spec.record.skips_absent_rows and config["momentum"])
    if not (own or "clip_order" in limits or (context.tables and not is_linear)):
        return Recipe(STOCK, spec.name, config | limits)
    return _successor(spec, config | _LIKE_STOCK.get(spec.name, {}) | own | limits | _sparse_options(spec, context))


def _only_stock(spec: OptimizerSpec, context: Context) -> Recipe:
    """The rule for a class that came with Keras 2.11, and that `modern_opt` has no copy of."""
    config, limits = _plain_settings(spec, context), context.clipping(spec)
    if excluded := config.pop("exclude_from_weight_decay", None):
        pair = [0.0, config.pop("weight_decay")]
        decayed = context.resolve(lambda name: None if _matches(excluded, name) else pair)
        return Recipe("modern_opt", "AdamW", config | limits | {"decay_var_list": decayed})
    limits.pop("clip_order", None)
    if not context.tables:
        return _successor(spec, config | limits)
    _sparse_options(spec, context)
    return _wrapped(_successor(spec, config | limits))


def _wrapped(stock: Recipe) -> Recipe:
    """A stock optimizer inside the wrapper that takes care of sparse gradients."""
    config = dict(stock.config)
    outer = {key: config.pop(key) for key in _AROUND_A_STEP if key in config}
    return Recipe("modern_opt", "OptimizerWrapper", {"optimizer": replace(stock, config=config), **outer})


def _adabound(spec: OptimizerSpec, context: Context) -> Recipe:
    names = {
        "beta1": "beta_1",
        "beta2": "beta_2",
        "final_lr": "final_learning_rate",
        "initial_lr": "initial_learning_rate",
    }
    config = {names.get(key, key): value for key, value in _plain_settings(spec, context).items()}
    context.findings.applied("adabound-quirk", "the original AdaBound never used its second moment, and still does not")
    return _successor(spec, config | context.clipping(spec) | {"ignore_second_moment": True})


def _adamw(spec: OptimizerSpec, context: Context) -> Recipe:
    config = _plain_settings(spec, context)
    if context.weights is not None and config["decay_var_list"]:
        config["decay_var_list"] = context.resolve(spec.settings["decay_var_list"].get)
    if config.get("decay"):
        context.findings.applied("adamw-quirk", "the original AdamW's weight decay ignores `decay`, and still does")
    return _successor(spec, config | context.clipping(spec) | {"undecayed_rate": True})


def _lars(spec: OptimizerSpec, context: Context) -> Recipe:
    config = _plain_settings(spec, context) | {"max_trust": 50.0, "gradient_limit": 10.0, "unscaled_momentum": True}
    if config.pop("decay", None):
        context.findings.note("LARSOptimizer ignored `decay`, and still does.")
    if context.weights is not None:
        config["exclude"] = list(context.resolve(lambda name: "batch_normalization" in name or "bias" in name or None))
    reason = "the original LARS caps trust at 50, clips gradients at 10 and keeps raw gradients as momentum"
    context.findings.applied("lars-quirks", reason)
    return _successor(spec, config | context.clipping(spec))


def _lamb(spec: OptimizerSpec, context: Context) -> Recipe:
    """Without a list of its own, the adaptation spares what the decay spares."""
    spared = spec.settings["exclude_from_layer_adaptation"] or spec.settings["exclude_from_weight_decay"]
    return _same_settings(replace(spec, settings=spec.settings | {"exclude_from_layer_adaptation": spared}), context)


def _sgdw(spec: OptimizerSpec, context: Context) -> Recipe:
    """Without momentum, its sparse step bypassed the decay."""
    spared = list(spec.settings["exclude_from_weight_decay"] or ())
    if not spec.settings["momentum"]:
        dense = {weight.name for weight in context.weights or () if weight.penalized}
        spared += [re.escape(table) for table in context.tables if table not in dense]
    return _same_settings(replace(spec, settings=spec.settings | {"exclude_from_weight_decay": spared}), context)


def _berts(spec: OptimizerSpec, context: Context) -> Recipe:
    """A weight that both lists name decays."""
    settings = dict(spec.settings)
    included, excluded = settings.pop("include_in_weight_decay"), settings["exclude_from_weight_decay"] or []
    if included:
        settings["exclude_from_weight_decay"] = [f"^(?!.*(?:{'|'.join(included)})).*(?:{item})" for item in excluded]
    return _same_settings(replace(spec, settings=settings), context)


def _multi(spec: OptimizerSpec, context: Context) -> Recipe:
    optimizers, groups = [], []
    for member, names in spec.members:
        weights = None if context.weights is None else [weight for weight in context.weights if weight.name in names]
        own = replace(context, weights=weights, tables=[table for table in context.tables if table in names])
        optimizers.append(rewrite_optimizer(member, own))
        groups.append(names if weights is None else list(own.resolve(lambda _: True)))
    return _successor(spec, {"optimizers": optimizers, "groups": groups})


def _rescaling(spec: OptimizerSpec, context: Context) -> Recipe:
    return _successor(spec, spec.settings | {"optimizer": rewrite_optimizer(spec.chain[1], context)})


def _multiplier(spec: OptimizerSpec, context: Context) -> Recipe:
    given = spec.settings["lr_multipliers"]
    factors = (
        context.resolve(lambda name: factor_of(name, given)) if context.weights is not None and given else dict(given)
    )
    reason = "the original counts and clips once for each weight with a factor, and once for the rest"
    context.findings.applied("multiplier-quirks", reason)
    inner = rewrite_optimizer(spec.chain[1], context)
    return _successor(
        spec, {"optimizer": inner, "lr_multipliers": factors, "count_per_group": True, "clip_per_group": True}
    )


def _loss_scale(spec: OptimizerSpec, context: Context) -> Recipe:
    inner = rewrite_optimizer(spec.chain[1], context)
    if not spec.settings["dynamic"]:
        if context.tables and inner.is_stock:  # A stock class cannot unscale a sparse gradient.
            inner = _wrapped(inner)
        return replace(inner, config=inner.config | {"loss_scale_factor": float(spec.settings["initial_scale"])})
    scaling = {key: spec.settings[key] for key in ("initial_scale", "dynamic_growth_steps")}
    context.findings.applied("skipped-steps", "a step that overflows is skipped, yet counts; in Keras 3 it does not")
    return _successor(spec, {"inner_optimizer": inner, **scaling})


def _addons_wrapper(spec: OptimizerSpec, context: Context) -> Recipe:
    """Only the wrapper's clipping was applied."""
    inner = spec.chain[1]
    unclipped = replace(inner, settings={key: value for key, value in inner.settings.items() if key not in CLIPPING})
    config = {key: value for key, value in _plain_settings(spec, context).items() if key != "decay"} | context.clipping(
        spec
    )
    if (updates := config.pop("num_updates", None)) is not None:
        config["average_decay"] = min(config["average_decay"], (1 + updates) / (10 + updates))
    return _successor(spec, config | {"optimizer": rewrite_optimizer(unclipped, context)})


_WITH_QUIRKS: dict[str, Callable[[OptimizerSpec, Context], Recipe]] = {
    "AdaBound": _adabound,
    "AdamW": _adamw,
    "LARSOptimizer": _lars,
    "AdamWeightDecay": _berts,
    "Addons>MultiOptimizer": _multi,
    "Addons>LAMB": _lamb,
    "Addons>SGDW": _sgdw,
    "NormalizedOptimizer": _rescaling,
    "ClippedOptimizer": _rescaling,
    "LearningRateMultiplier": _multiplier,
    "LossScaleOptimizer": _loss_scale,
}


def rewrite_optimizer(spec: OptimizerSpec, context: Context) -> Recipe:
    """A stock class wherever that is exact, and else one of `modern_opt`."""
    record = spec.record
    if record.becomes == f"{STOCK}.{record.nearest_stock}":
        return _only_stock(spec, context)
    if spec.name in _WITH_QUIRKS:
        return _WITH_QUIRKS[spec.name](spec, context)
    if record.is_wrapper:
        return _addons_wrapper(spec, context)
    has_stock_namesake = record.becomes == f"modern_opt.{record.nearest_stock}" and record.nearest_stock == spec.name
    return _built_in(spec, context) if has_stock_namesake else _same_settings(spec, context)
