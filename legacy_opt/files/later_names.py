"""Finds functions and classes that a file names, and that Keras got only after the file was written."""

from collections.abc import Iterator, Sequence

from legacy_opt.files import changes
from legacy_opt.files.config import catalog
from legacy_opt.files.findings import Option, Problem
from legacy_opt.files.origin import Origin
from legacy_opt.files.source import Source
from legacy_opt.files.supplied import Supplied


def _names(source: Source) -> Iterator[tuple[str, str, bool]]:
    """Each name with the kind of its object, and whether only training uses it."""
    for layer in source.model.walk():
        for key, value in layer.settings.items() if layer.record else ():
            part = catalog.part_of(key)
            if part and part is not catalog.Part.INITIALIZER and value is not None:
                yield catalog.object_name(value), part.value, part is not catalog.Part.ACTIVATION
    if compiled := source.objectives:
        named = [(loss.name, "loss") for loss in compiled.losses if loss]
        for metrics in (*compiled.metrics, *compiled.weighted_metrics):
            named += [(metric.name, "metric") for metric in metrics]
        # When `legacy_opt` saves again, tf_keras writes its own classes for the old functions.
        yield from ((name, kind, True) for name, kind in named if not (source.saved_again and name[:1].isupper()))


def stand_ins(source: Source, origins: Sequence[Origin], supplied: Supplied) -> Iterator[Problem]:
    """A gap for each name that none of `origins` had. It was the user's own, and Keras's later one stands in."""
    for name, kind, training_only in dict.fromkeys(_names(source)):
        added = changes.ADDED_OBJECTS.get(name)
        if added and not supplied.has(name) and not any(origin.has(added) for origin in origins):
            yield Problem(
                f"{source.origin} had no {kind} {name!r}, so it was your own. The later one of Keras stands in for it, "
                "and may compute something else.",
                "Pass its source with --code.",
                (Option.CODE,),
                training_only,
            )
