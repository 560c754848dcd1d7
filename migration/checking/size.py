"""What makes a model costly to check."""

from legacy_opt.files.config import catalog
from legacy_opt.files.config.tree import all_layers
from legacy_opt.files.source import Source

MANY_WEIGHTS = 100


def is_large(source: Source) -> bool:
    """Whether preparing its graph takes longer than the few steps of a check."""
    return len(source.weights) > MANY_WEIGHTS


def has_loops(source: Source) -> bool:
    return any(layer["class_name"] in (*catalog.RECURRENT, "RNN") for layer in all_layers(source.model))


def skips_preparation(source: Source) -> bool:
    """Loops are too slow without it."""
    return is_large(source) and not has_loops(source)
