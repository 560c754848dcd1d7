"""What makes a model costly to check."""

import gc
from contextlib import AbstractContextManager, nullcontext

from legacy_opt.files.config.layers import Family
from legacy_opt.files.source import Source
from migration.checking.allocator import returning_large_blocks

MANY_WEIGHTS = 100
MANY_TIME_STEPS = 250
MANY_PARAMETERS = 2**22
SCARCE_MEMORY_FROM = 2**25
"""Parameters from which memory counts for more than time."""


def is_large(source: Source) -> bool:
    """Whether preparing its graph takes longer than the few steps of a check."""
    return len(source.weights) > MANY_WEIGHTS


def has_loops(source: Source) -> bool:
    return any(layer.family is Family.RECURRENT for layer in source.model.walk())


def is_slow_to_run(source: Source) -> bool:
    """Whether one side of its check takes longer than a second process does to start."""
    shapes = [layer.input_shape for layer in source.model.layers if layer.kind == "InputLayer"]
    is_long = any(shape and len(shape) > 1 and (shape[1] or 0) > MANY_TIME_STEPS for shape in shapes)
    return is_large(source) or (is_long and has_loops(source))


def skips_preparation(source: Source) -> bool:
    """Whether to run the model without tracing or optimizing it. A recurrent layer would be too slow that way."""
    return is_large(source) and not has_loops(source)


def is_heavy(source: Source) -> bool:
    """Whether a copy of its weights is worth avoiding."""
    return source.parameters > MANY_PARAMETERS


def free_memory_after(source: Source) -> None:
    """A model refers to itself, so only a collection frees it."""
    if is_heavy(source):
        gc.collect()


def sparing_memory(source: Source) -> AbstractContextManager[None]:
    return returning_large_blocks() if source.parameters > SCARCE_MEMORY_FROM else nullcontext()
