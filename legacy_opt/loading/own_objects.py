"""The user's objects that a file has a config for, apart from layers. They are made once more, to be looked at."""

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

from legacy_opt.files import unsaved_arguments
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


def classes(source: Source, code: UserCode) -> Iterator[tuple[type, Settings]]:
    """The user's classes that `remake` leaves out, each with its config: layers, and what was saved by name alone."""
    supplied, compiled = code.supplied, source.objectives
    saved = [(layer.class_name, layer.settings | layer.inner) for layer in source.model.walk() if layer.needs_code]
    saved += list(unsaved_arguments.objects_in([settings for _, settings in saved]))
    objectives = filter(None, (*compiled.losses, *compiled.all_metrics)) if compiled else ()
    saved += [(found.name, {}) for found in objectives if found.arguments is None]
    return ((cls, config) for name, config in saved if supplied.has(name) and isinstance(cls := code.find(name), type))


def _stored(source: Source) -> Iterator[object]:
    for foreign in blockers.foreign_names(source.model):
        if foreign.key and not foreign.is_initializer:
            yield foreign.layer.settings[foreign.key]
    if compiled := source.objectives:
        for found in (*compiled.losses, *compiled.all_metrics):
            if found and found.arguments is not None:
                yield {"class_name": found.name, "config": found.arguments}
    yield from outside_variables.schedules_of(source)
