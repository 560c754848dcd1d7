"""One entry of the grid."""

from collections.abc import Iterator
from dataclasses import dataclass

from conformance.design import Form, Values

REFUSED = "refused"
"""The `apart` of what docs/models.md lists as refused. Each gets a model of its own, and no random model has one."""
STATEFUL = "stateful"
_APART_BY_WORD = (STATEFUL, "channels_first", "groups", "time_major", "dilation_rate", "output_padding")


@dataclass(frozen=True)
class Cell:
    """A layer with its arguments.

    Attributes:
        layer: Python for the layer, or for a function that calls layers.
        probe: What a release must be able to evaluate to have it, if `layer` hides that in a function.
        inputs: How many tensors it takes.
        trains: False if it is random in training, or has no gradient.
        apart: Cells that many releases cannot run, or that we refuse, are packed only with those of the same word.
    """

    layer: str
    takes: Form
    values: Values = Values.REAL
    probe: str | None = None
    inputs: int = 1
    trains: bool = True
    apart: str = ""

    @property
    def needs(self) -> str:
        return self.probe or self.layer


def group_of(arguments: str, otherwise: str) -> str:
    """The `apart` of a cell with these arguments."""
    return next((word for word in _APART_BY_WORD if word in arguments), otherwise)


def cells(
    name: str,
    takes: Form,
    base: str = "",
    variants: str = "",
    values: Values = Values.REAL,
    *,
    inputs: int = 1,
    trains: bool = True,
    apart: str = "",
) -> Iterator[Cell]:
    """`name(base)`, and one more for each variant between bars. One that starts with `!` is a call we refuse."""
    for variant in ["", *filter(None, map(str.strip, variants.split("|")))]:
        arguments = ", ".join(filter(None, (base, variant.lstrip("!"))))
        group = REFUSED if variant.startswith("!") else group_of(variant, apart)
        yield Cell(f"{name}({arguments})", takes, values, None, inputs, trains, group)
