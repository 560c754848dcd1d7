"""Runs the other releases that could have written a file, where the table of history says that it matters."""

from collections.abc import Callable, Iterator

from legacy_opt.errors import MigrationError
from legacy_opt.files import releases
from legacy_opt.files.config import outputs
from legacy_opt.files.origin import MODE_WORDS, Origin
from legacy_opt.files.source import Source
from migration.checking import measures
from migration.checking.old_stack.running import SPREADS_ALLOWED, Remote
from migration.checking.outcome import Outcome
from migration.reporting.report import Check

_MOST_RIVALS = 2
"""Each is a download of a few hundred megabytes."""


def compare(source: Source, taken: Remote, record: Callable[[Origin], Remote], outcome: Outcome) -> None:
    """The doubt stays among the problems either way: a few batches need not reach a known difference."""
    for origin in source.rivals[:_MOST_RIVALS]:
        name = releases.describe([origin])
        try:
            rival = record(origin)
        except MigrationError as error:
            outcome.notes.append(f"{name} could have written the file too, and was not compared. {error.cause}")
            continue
        both = f"The stacks {taken.stack}{MODE_WORDS[source.origin.mode]} and {rival.stack}{MODE_WORDS[origin.mode]}"
        if failed := next((check for check in _checks(source, taken, rival) if not check.passed), None):
            outcome.unchecked.append(
                f"{both} disagree on this model: their {failed.name} differ by {failed.difference:.2g} at "
                f'{failed.where}. If the latter saved it, pass --saved-by "{releases.requirement(origin)}".'
            )
        else:
            outcome.notes.append(f"{both} agree on the batches of this check. They may differ on other data.")
    if left := source.rivals[_MOST_RIVALS:]:
        outcome.notes.append(f"{releases.describe(left)} could have written the file too, and was not run.")


def _checks(source: Source, taken: Remote, rival: Remote) -> Iterator[Check]:
    names, precision = outputs.output_names(source.model), measures.precision_of(source.model)
    one, other = taken.recording, rival.recording
    yield measures.measure("predictions", measures.predictions(names, one.predictions, other.predictions, precision))
    if one.padded and other.padded:
        yield measures.measure("masks", measures.masks(names, one.masks, other.masks))
        padded = measures.predictions(names, [one.padded], [other.padded], precision)
        yield measures.measure("predictions with a fully padded row", padded)
    slack = [SPREADS_ALLOWED * max(spreads) for spreads in zip(taken.spread, rival.spread, strict=True)]
    yield measures.measure("losses", measures.losses(taken.losses, rival.losses, precision, slack))
    for step in one.logs:
        if step in other.logs:
            yield measures.measure("logs", measures.logs(step, one.logs[step], other.logs[step], precision))
