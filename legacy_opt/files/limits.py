"""Limits on what a file may declare. All lie far above real models."""

import math
from collections.abc import Iterable, Sequence

from legacy_opt.errors import MigrationError

CONFIG_BYTES = 64 * 2**20
CONFIG_VALUES = 5_000_000
CONFIG_DEPTH = 120
LAYERS = 20_000
H5_OBJECTS = 1_000_000
BYTECODE_BYTES = 64 * 2**10
EXPRESSION_STEPS = 5_000
GRAPH_STEPS = 500_000
"""With each call spelled out."""
GRAPH_DEPTH = 60
PROGRAM_CONSTANT = 2**22
"""The values of one constant that a translated object keeps in its config."""
COMPRESSION_RATIO = 1_100
"""Deflate cannot exceed about 1,032."""
UNCOMPRESSED_BYTES = 64 * 2**20
"""What a file may expand to beyond 20 times its size."""
TENSOR_VALUES = 2**28
"""For one sample of one layer, and for any array that a config makes from nothing."""
_SLACK = 2**22
"""Values that a model may allocate beyond its stored ones, such as the states of an RNN."""


class WeightBudget:
    """The values that building a model may still allocate, given the sizes of its stored weights."""

    def __init__(self, stored_sizes: Sequence[int]) -> None:
        self._largest = max(stored_sizes, default=0) + _SLACK
        self._left = 3 * sum(stored_sizes) + 16 * _SLACK

    def spend(self, shape: Sequence[int]) -> None:
        """Call this before an array is allocated."""
        self.check(shape)
        self._left -= math.prod(shape)

    def check(self, shape: Sequence[int]) -> None:
        if math.prod(shape) > min(self._largest, self._left):
            raise MigrationError(
                f"The architecture asks for an array of shape {tuple(shape)}, which is more than the file holds.",
                "Check that the architecture and the weights come from the same save.",
            )


def count_values(shape: Iterable[int | None]) -> int:
    """The size of an array of `shape`, with unknown axes counted as 1."""
    return math.prod(size for size in shape if isinstance(size, int))


def enforce(amount: int, limit: int, what: str) -> None:
    if amount > limit:
        raise MigrationError(
            f"The file declares {amount:,} {what}; the limit is {limit:,}.",
            "No real model comes near that, so the file is damaged or hostile. Get a fresh copy.",
        )


def enforce_expansion(declared: int, file_size: int) -> None:
    enforce(declared, 20 * file_size + UNCOMPRESSED_BYTES, f"bytes of arrays in {file_size:,} bytes")
