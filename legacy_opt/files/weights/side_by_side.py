"""The refusal for a file whose layers are not those of the architecture."""

from collections.abc import Mapping, Sequence
from itertools import zip_longest

from legacy_opt.errors import MigrationError
from legacy_opt.files.weights.array import Array
from legacy_opt.files.weights.owners import WeightOwner
from legacy_opt.files.weights.weight import mismatch

_ROWS = 8
_SHAPES = 3


def other_layers(
    wanted: Mapping[str, Sequence[WeightOwner[None]]], stored: Mapping[str, Sequence[Array]]
) -> MigrationError:
    """Shows both lists from their first difference: in the count of arrays, or in a name that anyone chose."""
    counts = {name: sum(len(owner.roles or ()) for owner in found) for name, found in wanted.items()}
    rows = list(zip_longest(wanted, stored))
    by_count = (
        index for index, (ours, theirs) in enumerate(rows) if counts.get(ours, 0) != len(stored.get(theirs, ()))
    )
    by_name = (index for index, (ours, theirs) in enumerate(rows) if ours != theirs)
    start = next(by_name if wanted.keys() & stored.keys() else by_count, 0)
    table = [("architecture", "file")]
    for ours, theirs in rows[start : start + _ROWS]:
        table.append((f"{ours}: {counts[ours]} arrays" if ours else "-", _described(theirs, stored) if theirs else "-"))
    width = max(len(ours) for ours, _ in table)
    lines = [f"  {ours:<{width}}  {theirs}" for ours, theirs in table]
    error = mismatch(f"the architecture has {len(wanted)} layers with weights, and the file has {len(stored)}")
    by_name_works = bool(wanted) and wanted.keys() <= stored.keys()
    return MigrationError(
        "\n".join([f"{error.cause} From layer {start + 1}, the first that differs:", *lines]),
        "The file has every layer of the architecture. To take just those, add --by-name."
        if by_name_works
        else error.remedy,
    )


def _described(name: str, stored: Mapping[str, Sequence[Array]]) -> str:
    shapes = [str(array.shape) for array in stored[name]]
    return f"{name}: {', '.join(shapes[:_SHAPES])}{', ...' if shapes[_SHAPES:] else ''}"
