"""Dictionaries of losses and their weights that went by the order of their keys, and not by what those name."""

from legacy_opt.files import changes, releases
from legacy_opt.files.config import graph
from legacy_opt.files.config.layer_shapes import Settings
from legacy_opt.files.findings import Option, Problem
from legacy_opt.files.source import Source
from legacy_opt.files.training.objectives import flattened, is_by_name


def as_flattened(compiled: Settings, source: Source) -> Settings:
    """`compiled`, with a list for each dictionary whose names did not count."""
    named = {key: compiled[key] for key in ("loss", "loss_weights") if is_by_name(compiled.get(key))}
    if not named or source.model.is_sequential:
        return compiled
    ends = graph.graph_of(source.model).outputs
    lists = {key: found for key, value in named.items() if (found := _by_position(value, ends))}
    if not lists or not any(lists.get("loss", [True])):
        return compiled  # Without any loss it would not have trained, so an earlier release took it by name.
    origin, change = source.origin, changes.DICTIONARIES_ARE_FLATTENED
    if rivals := [rival for rival in source.candidates if rival.has(change) != origin.has(change)]:
        cause = f"The file could be from {releases.describe([origin, *rivals])}. Only some do this: {change.what}"
        remedy = releases.say_which(origin, rivals[0])
        source.findings.gap(Problem(cause, remedy, (Option.SAVED_BY,), training_only=True))
    if not origin.has(change):
        return compiled
    source.findings.note(
        f"The outputs are no flat list, so this release took the dictionary in `{'` and `'.join(lists)}` by the order "
        "of its keys, whatever layers those name. That is kept."
    )
    return compiled | lists


def _by_position(value: dict[str, object], ends: graph.Structure) -> list[object] | None:
    """An item for each output. None where the keys do say which output they mean."""
    if isinstance(ends, dict):
        if value.keys() <= ends.keys() and all(isinstance(end, graph.Ref) for end in ends.values()):
            return None
        value = dict.fromkeys(ends) | value
    elif not isinstance(ends, list) or all(isinstance(end, graph.Ref) for end in ends):
        return None
    count = len(graph.refs_in(ends))
    return [*flattened(value), *[None] * count][:count]
