"""Arguments of the user's classes that their `get_config` left out, and that therefore take their defaults."""

from collections.abc import Iterator

from legacy_opt.files.config.tree import arguments_of
from legacy_opt.files.supplied import Supplied, short_name

_SPELLINGS = {"lr": "learning_rate", "learning_rate": "lr"}


def notes(stored: object, supplied: Supplied) -> Iterator[str]:
    """`stored` is any part of a file's configs."""
    pending = [stored] if supplied.optional else []
    while pending:
        value = pending.pop()
        if isinstance(value, list | tuple):
            pending += reversed(value)
        elif isinstance(value, dict):
            pending += reversed(value.values())
            name, saved = short_name(str(value.get("class_name"))), arguments_of(value)
            optional = supplied.optional.get(name, ())
            if missing := [f"`{key}`" for key in optional if key not in saved and _SPELLINGS.get(key) not in saved]:
                yield (
                    f"The config of {name} lacks {', '.join(missing)}, so the defaults in your code apply, as in "
                    "Keras's own `load_model`. If the model was made with other values, make those the defaults."
                )
