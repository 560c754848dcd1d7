"""What makes a model costly to check."""

from legacy_opt.files.config.layers import Family
from legacy_opt.files.source import Source

MANY_WEIGHTS = 100


def is_large(source: Source) -> bool:
    """Whether preparing its graph takes longer than the few steps of a check."""
    return len(source.weights) > MANY_WEIGHTS


def has_loops(source: Source) -> bool:
    return any(layer.family is Family.RECURRENT for layer in source.model.walk())


def skips_preparation(source: Source) -> bool:
    """Whether to run the model without tracing or optimizing it. A recurrent layer would be too slow that way."""
    return is_large(source) and not has_loops(source)
