"""Arguments of the user's classes that their `get_config` left out, and that therefore take their defaults."""

import reprlib
from collections.abc import Iterator

from legacy_opt.files.config.layer_shapes import Settings
from legacy_opt.files.config.tree import arguments_of
from legacy_opt.files.supplied import Supplied, short_name
from legacy_opt.files.training.objectives import Objectives

_SPELLINGS = {"lr": "learning_rate", "learning_rate": "lr"}


def is_saved(key: str, saved: Settings) -> bool:
    return key in saved or _SPELLINGS.get(key) in saved


def objects_in(stored: object) -> Iterator[tuple[str, Settings]]:
    """The class and the arguments of each, in any part of a file's configs."""
    pending = [stored]
    while pending:
        value = pending.pop()
        if isinstance(value, list | tuple):
            pending += reversed(value)
        elif isinstance(value, dict):
            pending += reversed(value.values())
            if "class_name" in value:
                yield short_name(str(value["class_name"])), arguments_of(value)


def notes(stored: object, supplied: Supplied) -> Iterator[str]:
    for name, saved in objects_in(stored) if supplied.optional else ():
        if missing := [f"`{key}`" for key in supplied.optional.get(name, ()) if not is_saved(key, saved)]:
            yield (
                f"The config of {name} lacks {', '.join(missing)}, so the defaults in your code apply, as in "
                "Keras's own `load_model`. If the model was made with other values, make those the defaults."
            )


def notes_on_objectives(compiled: Objectives | None, supplied: Supplied) -> Iterator[str]:
    """A library may have a ready object under the very name that the model's own had."""
    found = [*filter(None, compiled.losses), *compiled.all_metrics] if compiled else []
    for name in dict.fromkeys(each.name for each in found if each.arguments is None):
        if settings := supplied.settings.get(name):
            listed = ", ".join(f"{key}={reprlib.repr(value)}" for key, value in settings.items())
            yield (
                f"The file has only the name of {name!r}. In your code it has {listed}. "
                "If the model had other values, define it with those."
            )
