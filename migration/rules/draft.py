"""A layer on its way to Keras 3, and the rules that change it."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field

from legacy_opt.files.config.layer_shapes import Settings
from legacy_opt.files.findings import Findings
from legacy_opt.files.origin import Origin
from legacy_opt.files.supplied import Supplied
from migration.rules.recipe import Recipe


class NotConvertibleError(Exception):
    """Raised by a rule. Its message completes the sentence "Layer 'name' ..."."""


@dataclass
class Draft:
    """One layer. Rules change `module`, `name` and `config`, which start as the stock class with the old settings.

    Attributes:
        kind: The old class's name.
        masked: Whether a mask can reach the layer.
        trains: Whether the model comes with a loss, so that training-only differences matter.
        takes_state: Whether it gets several tensors, such as an initial state.
        has_few_axes: Whether all its inputs are known to have at most three axes.
        frozen_by_holder: Whether its own flag says trainable, inside a model or wrapper that is flagged frozen.
        in_a_frozen_model: For a BatchNormalization, likewise, where only the optimizer may show that flag.
        sizes: The number of values in each of the layer's own weights, by role.
        stock: Whether only stock classes are allowed.
        factors: What the weights of each role are to be multiplied by, for each equal part of their last axis.
    """

    kind: str
    config: Settings
    origin: Origin
    supplied: Supplied
    findings: Findings
    masked: bool = False
    trains: bool = False
    takes_state: bool = False
    has_few_axes: bool = False
    frozen_by_holder: bool = False
    in_a_frozen_model: bool = False
    module: str = "keras.layers"
    name: str = ""
    sizes: dict[str, int] = field(default_factory=dict)
    stock: bool = False
    factors: dict[str, tuple[float, ...]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.name = self.name or self.kind

    def become(self, module: str, name: str, **settings: object) -> bool:
        """Returns True, so that a rule can end with it."""
        self.module, self.name = module, name
        self.config.update(settings)
        return True

    def drop(self, *keys: str) -> bool:
        """Returns whether there was anything to drop."""
        present = self.config.keys() & keys
        for key in present:
            del self.config[key]
        return bool(present)

    def recipe(self) -> Recipe:
        return Recipe(self.module, self.name, self.config, factors=self.factors)


@dataclass(frozen=True)
class Rule:
    """One named change. `apply` returns whether it changed the draft.

    Attributes:
        kinds: The old classes that it is for. None means all.
        reason: For the report. None for a change of spelling that is not worth a line.
        training_only: Predictions are the same without it, so `--stock` may skip it.
    """

    name: str
    kinds: Collection[str] | None
    apply: Callable[[Draft], bool]
    reason: str | None = None
    training_only: bool = False
