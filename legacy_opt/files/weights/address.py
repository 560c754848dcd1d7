"""The way from a model to one of its layers or weights."""

from dataclasses import dataclass, field

Entry = tuple[str, tuple[int, ...]]
"""The name and the shape of a weight."""


@dataclass(frozen=True)
class NthWeight:
    """A weight of a custom layer that the file knows only by its position.

    Attributes:
        own: Whether `index` counts only the weights that the layer holds itself, and not those of its sublayers.
        among: The list that `index` refers to, where the file has names for it.
    """

    index: int
    own: bool = False
    among: tuple[Entry, ...] = field(default=(), compare=False, repr=False)

    def __str__(self) -> str:
        return f"weight {self.index}"


Step = str | NthWeight
"""The name of a layer inside a model, of an attribute inside a layer, or of an item inside a list."""


@dataclass(frozen=True)
class Address:
    """The steps from the outermost model, as in `lstm/cell/kernel`."""

    steps: tuple[Step, ...] = ()

    def child(self, *steps: Step) -> "Address":
        return Address((*self.steps, *steps))

    @property
    def parent(self) -> "Address":
        return Address(self.steps[:-1])

    @property
    def top(self) -> Step:
        """The layer of the outermost model that it leads into."""
        return self.steps[0]

    @property
    def role(self) -> Step:
        """For a weight, what its layer calls it."""
        return self.steps[-1]

    @property
    def ancestors(self) -> list["Address"]:
        """The addresses on the way to it, without the model's and its own."""
        return [Address(self.steps[:depth]) for depth in range(1, len(self.steps))]

    def is_within(self, other: "Address") -> bool:
        return self.steps[: len(other.steps)] == other.steps

    def __str__(self) -> str:
        return "/".join(map(str, self.steps))
