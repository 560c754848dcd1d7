"""Which stack `--reference auto` takes for a file. This needs no framework, so that a refusal comes at once."""

from legacy_opt.errors import MigrationError
from legacy_opt.files import releases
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
