"""Finds the names in a file that Keras has today, and that may have been the user's own all the same."""

import re
from collections.abc import Iterator, Sequence

from legacy_opt.files import changes
from legacy_opt.files.config import catalog
from legacy_opt.files.findings import Option, Problem
from legacy_opt.files.origin import Origin
from legacy_opt.files.source import Source
from legacy_opt.files.supplied import NOTHING, Supplied
from legacy_opt.files.training.objectives import is_available

KERAS_OWN = {*catalog.METRICS, *catalog.LOSSES, *(name for names in catalog.PARTS.values() for name in names)}
_SHORT_FORMS = re.compile("acc|accuracy|ce|crossentropy|bce|kld|mae|mape|mse|msle", re.IGNORECASE)
"""A metric's wrapper saved the name of its function, and Keras exported no function that is called so."""


def names_in(source: Source) -> Iterator[tuple[str, str, bool]]:
    """Each name with the kind of its object, and whether only training uses it."""
    for layer in source.model.walk():
        for key, value in layer.settings.items() if layer.record else ():
            part = catalog.part_of(key)
            if part and part is not catalog.Part.INITIALIZER and value is not None:
                yield catalog.object_name(value), part.value, part is not catalog.Part.ACTIVATION
    if compiled := source.objectives:
        named = [(loss.name, "loss") for loss in compiled.losses if loss]
        named += [(metric.name, "metric") for metric in compiled.all_metrics if is_available(metric, NOTHING)]
        # When `legacy_opt` saves again, tf_keras writes its own classes for the old functions.
        yield from ((name, kind, True) for name, kind in named if not (source.saved_again and name[:1].isupper()))


def _was_the_users(name: str, kind: str, source: Source, origins: Sequence[Origin]) -> bool:
    if added := changes.ADDED_OBJECTS.get(name):
        return not any(origin.has(added) for origin in origins)
    if kind != "metric" or source.objectives is None or source.saved_again or not _SHORT_FORMS.fullmatch(name):
        return False
    return any(metric.name == name and metric.wrapper for metric in source.objectives.all_metrics)


def shadowed(source: Source, origins: Sequence[Origin], supplied: Supplied) -> Iterator[str]:
    """A note for each name that both Keras and the user's code had."""
    for name, kind, _ in dict.fromkeys(names_in(source)):
        if name in KERAS_OWN and supplied.has_part(name) and not _was_the_users(name, kind, source, origins):
            yield (
                f"Both Keras and your code have the {kind} {name!r}, and the file does not say which it used. "
                "Yours is taken. If the model had that of Keras, rename yours."
            )


def stand_ins(source: Source, origins: Sequence[Origin], supplied: Supplied) -> Iterator[Problem]:
    """A gap for each name that none of `origins` had. It was the user's own, and Keras's stands in."""
    for name, kind, training_only in dict.fromkeys(names_in(source)):
        if not supplied.has_part(name) and _was_the_users(name, kind, source, origins):
            yield Problem(
                f"{source.origin} saved no {kind} as {name!r}, so it was your own. That of Keras stands in for it, "
                "and may compute something else.",
                "Pass its source with --code.",
                (Option.CODE,),
                training_only,
            )
