"""Says where a guess at the release that wrote a file matters to its model."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from legacy_opt.files import changes, releases
from legacy_opt.files.changes import Change
from legacy_opt.files.concerns.touching import touches
from legacy_opt.files.concerns.traits import Traits
from legacy_opt.files.findings import Option, Problem
from legacy_opt.files.origin import Origin
from legacy_opt.files.source import Source
from legacy_opt.files.supplied import Supplied

_MOST_CHANGES = 3


def find_doubt(
    source: Source,
    rivals: Sequence[Origin],
    supplied: Supplied,
    touches_code: Callable[[Change], bool] = lambda _: False,
) -> Problem | None:
    """The gap for a model that one of `rivals` would treat otherwise than `source.origin` does."""
    origin, traits = source.origin, Traits(source, supplied)
    differing = [
        change for change in changes.table() if any(rival.has(change) != origin.has(change) for rival in rivals)
    ]
    open_changes = [change for change in differing if touches(change, traits) or touches_code(change)]
    if not open_changes:
        return None
    others = [rival for rival in rivals if any(rival.has(change) != origin.has(change) for change in open_changes)]
    facts = " ".join(change.what for change in open_changes[:_MOST_CHANGES])
    cause = (
        f"The file is taken to be from {releases.describe([origin])}, but could be from {releases.describe(others)}, "
        f"and that matters to this model. Only some of them do this: {facts}"
    )
    return Problem(cause, releases.say_which(origin, others[0]), (Option.SAVED_BY,))


def distinct_rivals(source: Source, rivals: Sequence[Origin], supplied: Supplied) -> list[Origin]:
    """The likeliest of `rivals` for each way of treating the model that is not that of `source.origin`."""
    traits = Traits(source, supplied)
    ways: dict[tuple[Change, ...], Origin] = {}
    for rival in rivals:
        ways.setdefault(_differences(traits, rival), rival)
    return [rival for way, rival in ways.items() if way]


def of_layers(source: Source, rival: Origin, supplied: Supplied) -> tuple[Change, ...]:
    """The changes by which `rival` treats the model otherwise, however it is compiled."""
    return _differences(Traits(replace(source, objectives=None, optimizer=None), supplied), rival)


def _differences(traits: Traits, rival: Origin) -> tuple[Change, ...]:
    differing = [change for change in changes.table() if rival.has(change) != traits.source.origin.has(change)]
    return tuple(change for change in differing if touches(change, traits))
