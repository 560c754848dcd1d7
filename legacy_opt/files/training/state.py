"""The arrays that an optimizer stored."""

from dataclasses import dataclass, field
from typing import NamedTuple

from legacy_opt.errors import MigrationError
from legacy_opt.files.training.optimizers import Generation
from legacy_opt.files.weights.array import Array
from legacy_opt.files.weights.weight import Weight

COUNTER = "iterations"
PRODUCT = "momentum_cache"
"""The names in `scalars` of the step counter, and of the running product of momenta."""
LOSS_SCALE = "current_loss_scale"
GOOD_STEPS = "good_steps"
"""The names in `scalars` of a dynamic loss scale, and of the steps since it last changed."""


class StoredSlot(NamedTuple):
    """An array whose weight and slot name the file states."""

    weight: Weight
    name: str
    array: Array


@dataclass
class OptimizerState:
    """The optimizer's stored arrays.

    Attributes:
        listed: Arrays that only their position identifies, as in `get_weights()`.
        scalars: Named scalars, such as `iterations` or `learning_rate`.
        trained: The weights that `listed` belongs to, in its order. None means
            those that the `trainable` flags say.
        generation: That of the optimizer, where the names of its arrays show it.
        open_choice: The refusal for a file in which several optimizers could be the model's.
        is_beside_the_model: Whether a checkpoint shows that the model was not compiled with it.
    """

    listed: list[Array] = field(default_factory=list)
    slots: list[StoredSlot] = field(default_factory=list)
    scalars: dict[str, Array] = field(default_factory=dict)
    trained: list[Weight] | None = None
    generation: Generation | None = None
    open_choice: MigrationError | None = None
    is_beside_the_model: bool = False

    @property
    def arrays(self) -> list[Array]:
        return [*self.listed, *(slot.array for slot in self.slots), *self.scalars.values()]

    @property
    def slot_count(self) -> int:
        return sum(array.shape != () for array in self.arrays)

    @property
    def counter(self) -> Array | None:
        first = self.listed[0] if self.listed and self.listed[0].shape == () else None
        return self.scalars.get(COUNTER, first)

    @property
    def steps(self) -> int | None:
        """The value of the step counter, if the file holds one."""
        return None if self.counter is None else int(self.counter.read())
