"""The plain description that every reader produces."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from legacy_opt.files.config.tree import Config
from legacy_opt.files.origin import Origin
from legacy_opt.files.training.optimizer_spec import OptimizerSpec


@dataclass(frozen=True, eq=False)
class Array:
    """A stored array. Nothing is read until `read` is called."""

    name: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    read: Callable[[], np.ndarray]

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @classmethod
    def holding(cls, name: str, value: Any) -> "Array":
        array = np.asarray(value)
        return cls(name, array.shape, array.dtype, lambda: array)


Layout = Callable[[Sequence[Array]], Array]


def as_stored(parts: Sequence[Array]) -> Array:
    (array,) = parts
    return array


@dataclass(eq=False)
class Weight:
    """One weight of the model.

    Attributes:
        address: The way to it from the model: the names of layers inside models,
            and of attributes inside layers, as in `("lstm", "cell", "kernel")`. In
            a custom layer it may end in `#3`, the fourth of all its weights, or in
            `@3`, the fourth of those that it holds itself.
        layer: The name of the layer that holds it.
        parts: The arrays in the file. Keras 1 stored each gate of an RNN apart.
        learnable: Whether it is the kind of weight that gradients change. None
            where only the code of a custom layer can tell.
        frozen: Whether a `trainable: false` flag covers it.
        layout: Turns `parts`, or an optimizer's slots for them, into today's layout.
    """

    address: tuple[str, ...]
    layer: str
    parts: list[Array]
    learnable: bool | None
    frozen: bool
    layout: Layout = as_stored

    @property
    def array(self) -> Array:
        return self.layout(self.parts)

    @property
    def name(self) -> str:
        """The old variable's name, or a likely one if the container keeps none."""
        return self.parts[0].name or f"{self.layer}/{self.address[-1]}:0"

    @property
    def is_table(self) -> bool:
        """Whether its gradient is sparse on TensorFlow."""
        return self.address[-1] == "embeddings"

    @property
    def label(self) -> str:
        return "/".join(self.address)


@dataclass
class OptimizerState:
    """The optimizer's stored arrays.

    Attributes:
        listed: Arrays that only their position identifies, as in `get_weights()`.
        slots: Arrays whose weight and slot name the file states.
        scalars: Named scalars, such as `iterations` or `learning_rate`.
    """

    listed: list[Array] = field(default_factory=list)
    slots: list[tuple[Weight, str, Array]] = field(default_factory=list)
    scalars: dict[str, Array] = field(default_factory=dict)

    @property
    def arrays(self) -> list[Array]:
        return [*self.listed, *(array for _, _, array in self.slots), *self.scalars.values()]

    @property
    def slot_count(self) -> int:
        return sum(array.shape != () for array in self.arrays)

    @property
    def steps(self) -> int | None:
        """The step counter, if the file holds one."""
        first = self.listed[0] if self.listed and self.listed[0].shape == () else None
        counter = self.scalars.get("iterations", first)
        return None if counter is None else int(counter.read())


@dataclass
class Source:
    """An old model, whichever container it came in.

    Attributes:
        model: The architecture, in the spelling of late Keras 2.
        training: `loss`, `metrics` and the like, if the model was compiled.
        trained: The weights that `state.listed` belongs to, in its order. None
            means those that the `trainable` flags say.
        layouts: The named changes of spelling and layout that reading made.
        gaps: What training needs, but the file lacks or does not pin down.
        notes: What else the user should know.
        files: Every file that belongs to the source.
    """

    path: Path
    container: str
    origin: Origin
    model: Config
    weights: list[Weight] = field(default_factory=list)
    training: Config | None = None
    optimizer: OptimizerSpec | None = None
    state: OptimizerState = field(default_factory=OptimizerState)
    trained: list[Weight] | None = None
    layouts: list[str] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    files: list[Path] = field(default_factory=list)

    def has_no_slots(self, weight: Weight) -> bool:
        """Whether a LearningRateMultiplier freezes `weight` with the factor 0."""
        chain = self.optimizer.chain if self.optimizer else []
        factors = [spec.settings.get("lr_multipliers", {}) for spec in chain if spec.name == "LearningRateMultiplier"]
        return any(next((factor for key, factor in found.items() if key in weight.name), 1) == 0 for found in factors)

    @property
    def parameters(self) -> int:
        return sum(part.size for weight in self.weights for part in weight.parts)
