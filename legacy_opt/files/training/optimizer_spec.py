"""Which optimizer a config describes. One class name has meant up to four different things."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any

from legacy_opt.errors import MigrationError
from legacy_opt.files.config import catalog
from legacy_opt.files.training.optimizers import DEFAULTS, SHARED_KEYS, Generation

_SPELLINGS = {"lr": "learning_rate", "weight_decay_rate": "weight_decay", "sequential_update": None}
_WITHOUT_EFFECT = ("name", "is_legacy_optimizer", "jit_compile", "use_locking", None)
_WRAPPERS = ("NormalizedOptimizer", "ClippedOptimizer", "LearningRateMultiplier", "LossScaleOptimizer",
             "Addons>Lookahead", "Addons>MovingAverage")  # fmt: skip


@dataclass
class OptimizerSpec:
    """An old optimizer.

    Attributes:
        name: The class's name. Those of TensorFlow Addons start with `Addons>`.
        settings: Its own settings with defaults filled in. The rate is `learning_rate`.
        saved: `class_name` and `config` as they were stored.
        inner: The optimizer that a wrapper drives.
    """

    name: str
    generation: Generation
    settings: dict[str, Any]
    saved: dict[str, Any] = field(repr=False)
    inner: "OptimizerSpec | None" = None
    given_by_user: bool = False

    @property
    def unknown_keys(self) -> list[str]:
        allowed = {*DEFAULTS[self.generation].get(self.name, ()), *SHARED_KEYS[self.generation]}
        return sorted(self.settings.keys() - allowed)

    @property
    def unknown(self) -> "OptimizerSpec | None":
        """This one or an inner one, if its class is not known. Other keys mean another class."""
        if (
            self.name not in DEFAULTS[self.generation]
            or self.unknown_keys
            or (self.name in _WRAPPERS) != bool(self.inner)
        ):
            return self
        return self.inner.unknown if self.inner else None

    def is_among(self, names: Collection[str]) -> bool:
        """Whether it, or one that it wraps, has one of these lower-case class names."""
        return any(part.name.lower().rpartition(">")[2] in names for part in self.chain)

    def obstacle(self, is_supplied: Callable[[str], bool]) -> str | None:
        """Why it cannot be rebuilt without its source, if it cannot."""
        remedy = "The model comes without it. Pass its source with --code to keep it, and its state."
        if unknown := self.unknown:
            keys = f" with the keys {unknown.unknown_keys}" * (unknown.name in DEFAULTS[unknown.generation])
            return f"The optimizer {unknown.name}{keys} is not one that keras-migrate knows. {remedy}"
        schedules = [
            value
            for spec in self.chain
            for value in map(spec.settings.get, ("learning_rate", "weight_decay"))
            if isinstance(value, dict)
        ]
        for name in map(catalog.object_name, schedules):
            if name not in catalog.SCHEDULES and not is_supplied(name):
                return f"The optimizer {self} follows the unknown schedule {name}. {remedy}"
        return None

    @property
    def chain(self) -> list["OptimizerSpec"]:
        return [self, *(self.inner.chain if self.inner else ())]

    @property
    def core(self) -> "OptimizerSpec":
        """The innermost optimizer, which holds the update rule."""
        return self.chain[-1]

    def __str__(self) -> str:
        name = self.name.replace("Addons>", "Addons ")
        return f"{name}({self.inner})" if self.inner else name


def describe_optimizer(saved: Any, assume: Generation | None = None) -> OptimizerSpec:
    """Read `{"class_name": ..., "config": {...}}`.

    Args:
        saved: A config from a file, or from the user, who may leave out keys.
        assume: The generation, where the config bears no mark of one.
    """
    if not (
        isinstance(saved, dict)
        and isinstance(saved.get("class_name"), str)
        and isinstance(saved.get("config", {}), dict)
    ):
        raise MigrationError(
            "An optimizer must be given as its class name and its config.",
            'For example: {"class_name": "Adam", "config": {"learning_rate": 0.001}}',
        )
    config = dict(saved.get("config", {}))
    name = _plain_name(saved["class_name"], config, assume)
    inner = _take_inner(name, config)
    generation = _generation(saved["class_name"], name, config, assume)
    inner_spec = inner and describe_optimizer(inner, assume if name == "LossScaleOptimizer" else generation)
    if name == "LossScaleOptimizer" and inner_spec:
        generation = inner_spec.generation
    spellings = _SPELLINGS | ({"beta1": "beta_1", "beta2": "beta_2"} if generation is Generation.TF_TRAIN else {})
    given: dict[Any, Any] = {
        spellings.get(key, key): config[key] for key in sorted(config, key=lambda key: key == "lr")
    }
    given = {key: value for key, value in given.items() if key not in _WITHOUT_EFFECT and value is not None}
    settings = DEFAULTS[generation].get(name, {}) | given
    return OptimizerSpec(name, generation, settings, {"config": {}, **saved}, inner_spec or None)


def _plain_name(class_name: str, config: dict[str, Any], assume: Generation | None) -> str:
    if class_name.startswith("tf.train.") or class_name == "AdamOptimizer":
        return class_name.removeprefix("tf.train.").removesuffix("Optimizer")
    name = class_name.removeprefix("Custom>").removeprefix("experimentalOptimizer>")
    name = name.replace("tfa.optimizers.", "Addons>")
    if name.startswith("LossScaleOptimizer"):
        return "LossScaleOptimizer"
    known = {known.lower(): known for classes in DEFAULTS.values() for known in classes}
    if name.lower() in known:  # Wrappers saved their inner class in lower case.
        is_addons = (
            name == "AdamW"
            and "weight_decay" in config
            and assume is Generation.V2
            and "is_legacy_optimizer" not in config
        )
        return "Addons>AdamW" if is_addons else known[name.lower()]
    # In a file, Addons classes always have their prefix. A user may leave it out.
    is_v2 = assume is Generation.V2 or not config
    return f"Addons>{name}" if f"addons>{name.lower()}" in known and is_v2 else name


def _take_inner(name: str, config: dict[str, Any]) -> Any:
    if name not in _WRAPPERS:
        return None
    if "optimizer_name" in config:
        return {"class_name": config.pop("optimizer_name"), "config": config.pop("optimizer_config", {})}
    if isinstance(scale := config.pop("loss_scale", None), dict):  # Before TensorFlow 2.4.
        old = scale["config"]
        config["dynamic"] = "increment_period" in old
        config["initial_scale"] = old.get("initial_loss_scale", old.get("loss_scale_value"))
        config["dynamic_growth_steps"] = old.get("increment_period")
    inner = config.pop("inner_optimizer", None) or config.pop("optimizer", None)
    if not isinstance(inner, str):
        return inner
    shared = [key for key in config if name == "LearningRateMultiplier" and key != "lr_multipliers"]
    return {"class_name": inner, "config": {key: config.pop(key) for key in shared}}


def _generation(class_name: str, name: str, config: dict[str, Any], assume: Generation | None) -> Generation:
    if class_name.startswith("tf.train.") or class_name == "AdamOptimizer":
        return Generation.TF_TRAIN
    if "is_legacy_optimizer" in config or "use_ema" in config:
        return Generation.KERAS_211
    if "decay_var_list" in config or ("name" in config and ("decay" in config or assume is None)):
        return Generation.V2
    homes = [generation for generation, classes in DEFAULTS.items() if name in classes]
    if assume in homes or (assume and not homes):
        return assume
    return homes[0] if homes else Generation.GET_UPDATES
