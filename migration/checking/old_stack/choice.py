"""Which stack `--reference auto` takes for a file. This needs no framework, so that a refusal comes at once."""

from legacy_opt.errors import MigrationError
from legacy_opt.files import releases
from legacy_opt.files.origin import Origin
from legacy_opt.files.source import Source
from legacy_opt.stacks.install import set_up
from legacy_opt.stacks.table import stack_for


def set_up_for(source: Source) -> None:
    """Raises `MigrationError`, with what is missing."""
    if source.saved_again:
        raise MigrationError(
            f"{source.path} was saved by legacy_opt, in a form that {releases.describe([source.origin])} cannot read.",
            "Use --reference auto on the file that it was loaded from, and leave it out for this one.",
        )
    set_up(stack_for(source.origin))


def stand_in_note(origin: Origin) -> str | None:
    """What to say where the table has only a stack near to `origin`."""
    stack = stack_for(origin)
    if not origin.standalone:
        return None
    is_told = origin.backend == "tensorflow" and origin.runs_on not in (Origin.runs_on, stack.origin.runs_on)
    if stack.origin.keras == origin.keras and not is_told:
        return None
    below = f" on TensorFlow {'.'.join(map(str, origin.runs_on))}" if is_told else ""
    return f"The file is from {origin}{below}, which cannot be set up. {stack.title} is the nearest, and stood in."
