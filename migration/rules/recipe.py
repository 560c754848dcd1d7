"""What rules work on, and what they produce."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any

from legacy_opt.files.config.blockers import Supplied
from legacy_opt.files.origin import Origin

COMPAT = "modern_opt.compat"
HOSTED = "migration.custom_code.hosted"


@dataclass(eq=False)
class Recipe:
    """How to make one Keras 3 object: `module.name(**config)`, or the function itself if `config` is None.

    `module` and `name` come from the rules' own tables, or were checked against them.
    """

    module: str
    name: str
    config: dict[str, Any] | None = field(default_factory=dict)

    @property
    def is_stock(self) -> bool:
        return self.module.partition(".")[0] == "keras"

    def __str__(self) -> str:
        inner = (self.config or {}).get("optimizer") or (self.config or {}).get("inner_optimizer")
        return f"{self.module}.{self.name}" + (f"({inner})" if isinstance(inner, Recipe) else "")


def recipes_in(value: Any) -> list[Recipe]:
    if isinstance(value, Recipe):
        return [value, *recipes_in(value.config)]
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return [recipe for item in items for recipe in recipes_in(item)]


@dataclass
class Findings:
    """The account of a rewrite.

    Attributes:
        rules: For each rule that changed something, its reason and where it applied.
        blockers: What cannot be converted.
        gaps: What is left behind.
        notes: What else the user should know.
        expressions: The recovered source of each Lambda layer, by layer.
        drifts: Whether `--stock` made training differ on purpose.
    """

    rules: dict[str, tuple[str, list[str]]] = field(default_factory=dict)
    blockers: list[str] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    expressions: dict[str, str] = field(default_factory=dict)
    drifts: bool = False

    def applied(self, rule: str, reason: str, where: str | None = None) -> None:
        self.rules.setdefault(rule, (reason, []))[1].extend([where] if where else [])

    def drift(self, text: str) -> None:
        self.gaps.append(text)
        self.drifts = True

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)


class NotConvertibleError(Exception):
    """Raised by a rule. Its message completes the sentence "Layer 'name' ..."."""


@dataclass
class Draft:
    """One layer on its way to Keras 3. Rules change `module`, `name` and `config`.

    Attributes:
        kind: The old class's name.
        masked: Whether a mask can reach the layer.
        trains: Whether the model comes with a loss, so that training-only differences matter.
    """

    kind: str
    module: str
    name: str
    config: dict[str, Any]
    origin: Origin
    supplied: Supplied
    findings: Findings
    masked: bool = False
    trains: bool = False

    def become(self, module: str, name: str, **settings: Any) -> bool:
        self.module, self.name = module, name
        self.config.update(settings)
        return True

    def drop(self, *keys: str) -> bool:
        return bool([self.config.pop(key) for key in keys if key in self.config])

    def recipe(self) -> Recipe:
        return Recipe(self.module, self.name, self.config)


@dataclass(frozen=True)
class Rule:
    """`apply` returns whether it changed the draft.

    Attributes:
        kinds: The old classes that it is for. None means all.
        reason: For the report. None for a change of spelling that is not worth a line.
        training_only: Predictions are the same without it, so `--stock` may skip it.
    """

    name: str
    kinds: Collection[str] | None
    apply: Callable[[Draft], Any]
    reason: str | None = None
    training_only: bool = False
