"""One weight of an old model."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from legacy_opt.errors import MigrationError
from legacy_opt.files.findings import Problem
from legacy_opt.files.weights.address import Address, NthWeight
from legacy_opt.files.weights.array import Array

Layout = Callable[[Sequence[Array]], Array]


def as_stored(parts: Sequence[Array]) -> Array:
    (array,) = parts
    return array


@dataclass(eq=False)
class Weight:
    """One weight of the model.

    Attributes:
        layer: The name of the layer that holds it.
        parts: The arrays in the file. Keras 1 stored each gate of an RNN apart.
        learnable: Whether it is the kind of weight that gradients change. None
            where only the code of a custom layer can tell.
        frozen: Whether a `trainable: false` flag covers it.
        layout: Turns `parts`, or an optimizer's slots for them, into today's layout.
        penalized: Whether its layer has a regularizer for it, as `recurrent_kernel` has `recurrent_regularizer`.
        is_read_by_rows: Whether running or translating its custom layer has shown that.
        is_never_trained: Whether its custom layer, once built, has shown it to be a weight such as a statistic.
        owner: The address of its layer. For a custom layer, that is the outermost one that no config describes.
        suspect: A guess about the architecture that would explain it if the weight does not fit.
    """

    address: Address
    layer: str
    parts: list[Array]
    learnable: bool | None
    frozen: bool
    layout: Layout = as_stored
    penalized: bool = False
    is_read_by_rows: bool = False
    is_never_trained: bool = False
    owner: Address = field(default_factory=Address)
    suspect: Problem | None = None

    @property
    def array(self) -> Array:
        return self.layout(self.parts)

    @property
    def name(self) -> str:
        """The old variable's name, or a likely one if the container keeps none."""
        return self.parts[0].name or f"{self.layer}/{str(self.address.role).replace(' ', '_')}:0"

    @property
    def is_table(self) -> bool:
        """Whether its gradient is sparse on TensorFlow, unless it is `penalized`."""
        return self.is_read_by_rows or self.address.role == "embeddings"

    @property
    def label(self) -> str:
        return str(self.address)


def trainable_by_flags(weights: Iterable[Weight]) -> list[Weight]:
    return [weight for weight in weights if weight.learnable is not False and not weight.frozen]


def first_of(names: Sequence[str], most: int = 3) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if names[most:] else "")


def some_names(weights: Sequence[Weight], most: int = 3) -> str:
    names = [
        weight.name.removesuffix(":0") if isinstance(weight.address.role, NthWeight) else weight.label
        for weight in weights
    ]
    return first_of(names, most)


def mismatch(detail: str) -> MigrationError:
    return MigrationError(
        f"The weights do not fit the architecture: {detail}.", "Check that both come from the same save."
    )


def wrong_shape(weight: Weight, wanted: Sequence[int | None]) -> MigrationError:
    error = mismatch(f"{weight.label} has the shape {tuple(wanted)}, and the file has {weight.array.shape}")
    if weight.suspect:
        return MigrationError(f"{error.cause} {weight.suspect.cause}", f"{error.remedy} {weight.suspect.remedy}")
    return error
