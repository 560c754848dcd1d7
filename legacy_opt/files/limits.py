"""Limits on what a file may declare. All lie far above real models."""

from collections.abc import Sequence

from legacy_opt.errors import MigrationError

CONFIG_BYTES = 64 * 2**20
CONFIG_VALUES = 5_000_000
CONFIG_DEPTH = 120
LAYERS = 20_000
H5_OBJECTS = 1_000_000
BYTECODE_BYTES = 64 * 2**10
EXPRESSION_STEPS = 5_000
COMPRESSION_RATIO = 1_100
"""Deflate cannot exceed about 1,032."""
UNCOMPRESSED_BYTES = 64 * 2**20
"""What a file may expand to beyond 20 times its size."""
TENSOR_VALUES = 2**28
"""For one sample of one layer, and for any array that a config makes from nothing."""
_SLACK = 2**22
"""Values that a model may allocate beyond its stored ones, such as the states of an RNN."""


def weight_budget(stored_sizes: Sequence[int]) -> tuple[int, int]:
    """The values that building a model may allocate: in one array, and in all."""
    return max(stored_sizes, default=0) + _SLACK, 3 * sum(stored_sizes) + 16 * _SLACK


def enforce(amount: int, limit: int, what: str) -> None:
    if amount > limit:
        raise MigrationError(
            f"The file declares {amount:,} {what}; the limit is {limit:,}.",
            "No real model comes near that, so the file is damaged or hostile. Get a fresh copy.",
        )


def enforce_expansion(declared: int, file_size: int) -> None:
    enforce(declared, 20 * file_size + UNCOMPRESSED_BYTES, f"bytes of arrays in {file_size:,} bytes")
