"""The user's objects that a file has a config for, apart from layers. They are made once more, to be looked at."""

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

from legacy_opt.files.config import blockers, catalog
from legacy_opt.files.config.layer_shapes import Settings
from legacy_opt.files.config.tree import arguments_of
from legacy_opt.files.source import Source
from legacy_opt.loading import optimizers, outside_variables
from legacy_opt.loading.user_code import UserCode


class Remade(NamedTuple):
    value: object
    saved: Settings


def remake(source: Source, code: UserCode) -> list[Remade]:
    """One that cannot be made is left out here. It is refused, or reported, where the model needs it."""
    found, supplied = [], code.supplied
    for stored in _stored(source):
        if isinstance(stored, dict) and supplied.has(catalog.object_name(stored)):
            with contextlib.suppress(Exception):
                found.append(Remade(code.rebuild(stored), arguments_of(stored)))
    for part in source.optimizer.chain if source.optimizer else ():
        if supplied.has(part.name):
            with contextlib.suppress(Exception):
                found.append(Remade(optimizers.create(part, source.origin, code), arguments_of(part.saved)))
    return found


def _stored(source: Source) -> Iterator[object]:
    for foreign in blockers.foreign_names(source.model):
        if foreign.key and not foreign.is_initializer:
            yield foreign.layer.settings[foreign.key]
    if compiled := source.objectives:
        for found in (*compiled.losses, *compiled.all_metrics):
            if found and found.arguments is not None:
                yield {"class_name": found.name, "config": found.arguments}
    yield from outside_variables.schedules_of(source)
