"""What rules produce: how to make each Keras 3 object, as data."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from legacy_opt.files.config.graph import CallKey, Ref, Structure
from legacy_opt.files.config.layer_shapes import Settings, Shape
from legacy_opt.files.weights.address import Address
from legacy_opt.files.weights.weight import Weight

COMPAT = "modern_opt.compat"
HOSTED = "migration.custom_code.hosted"
TRANSLATED = "modern_opt.translated"


@dataclass(eq=False)
class Named:
    """Something that a module exports. Both names come from the rules' own tables, or were checked against them."""

    module: str
    name: str

    @property
    def is_stock(self) -> bool:
        return self.module.partition(".")[0] == "keras"

    def __str__(self) -> str:
        return f"{self.module}.{self.name}"


class Function(Named):
    """A function that is passed on as it is."""


@dataclass(eq=False)
class Recipe(Named):
    """One object: `module.name(**config)`. The config may hold further recipes.

    Attributes:
        address, old_name: Those of the old layer that it stands for.
        factors: See `Draft`.
        has_twin: Whether a Bidirectional makes its backward layer of it too.
    """

    config: Settings = field(default_factory=dict)
    address: Address | None = None
    old_name: str | None = None
    factors: dict[str, tuple[float, ...]] = field(default_factory=dict)
    has_twin: bool = False

    @property
    def inner_optimizer(self) -> "Recipe | None":
        inner = self.config.get("optimizer") or self.config.get("inner_optimizer")
        return inner if isinstance(inner, Recipe) else None

    @property
    def chain(self) -> list["Recipe"]:
        """For an optimizer: itself, then each that it wraps."""
        return [self, *self.inner_optimizer.chain] if self.inner_optimizer else [self]

    def __str__(self) -> str:
        return f"{super().__str__()}({self.inner_optimizer})" if self.inner_optimizer else super().__str__()


@dataclass(frozen=True)
class WeightKey:
    """Stands for the text that selects one weight by its new path, which only building tells."""

    weight: Weight
    as_pattern: bool = False


class ByWidth(NamedTuple):
    """A choice by the size of an output's last axis, which only building may tell."""

    if_one: Recipe
    otherwise: Recipe


class InputRecipe(NamedTuple):
    name: str
    batch_shape: Shape | None
    dtype: str
    sparse: bool


class Step(NamedTuple):
    """One call. Its outputs become those of `key`, in place of any that `key` had."""

    key: CallKey
    layer: "LayerRecipe"
    inputs: Structure
    kwargs: dict[str, Structure]
    first_output_only: bool = False


class SideOutput(NamedTuple):
    """A tensor that was added as a metric, or else as a loss."""

    metric_name: str | None
    tensor: Ref


class OldNames(NamedTuple):
    """The arguments of `compat.NamedModel`."""

    output_names: list[str]
    renamed: dict[str, str]
    logs_by_batch_size: bool


@dataclass(eq=False)
class ModelRecipe:
    """A model, as its calls in order.

    Attributes:
        inputs: `Ref`s, nested as the model takes them. `outputs` likewise.
        names: The new name of each layer, by its old one.
        layers: The recipe of each layer that is called as it was, by its old name.
        old_names: Those by which dictionaries name the inputs and outputs, where a stock model would not take them.
        own_steps: The name of the user's class whose `train_step` and `test_step` it runs.
        steps_origin: The stamp of the release that those run as.
        conforms_inputs: Whether its release cast an input, and added or removed a last axis, as Keras 3 does.
    """

    name: str
    is_sequential: bool
    inputs: Structure
    outputs: Structure
    names: dict[str, str]
    input_layers: dict[str, InputRecipe] = field(default_factory=dict)
    layers: dict[str, "LayerRecipe"] = field(default_factory=dict)
    steps: list[Step] = field(default_factory=list)
    side_outputs: list[SideOutput] = field(default_factory=list)
    trainable: bool = True
    old_names: OldNames | None = None
    own_steps: str | None = None
    steps_origin: Settings | None = None
    conforms_inputs: bool = True


LayerRecipe = Recipe | ModelRecipe


def wrapped(name: str, inner: LayerRecipe, layer_name: str | None) -> Recipe:
    """`inner` in a `compat.Shared`, or in its subclass of that `name`."""
    trains = inner.trainable if isinstance(inner, ModelRecipe) else inner.config.get("trainable", True)
    return Recipe(COMPAT, name, {"layer": inner, "name": layer_name} | ({} if trains else {"trainable": False}))


def named_in(value: object) -> Iterator[Named]:
    """Every class and function that `value` needs, at any depth."""
    if isinstance(value, Named):
        yield value
    if isinstance(value, Recipe):
        yield from named_in(value.config)
    elif isinstance(value, ModelRecipe):
        yield from named_in([step.layer for step in value.steps])
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from named_in(item)
