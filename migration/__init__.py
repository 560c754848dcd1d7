"""Converts old Keras files to Keras 3, optimizer state included, and proves the result.

Importing this package is quick: TensorFlow and Keras load when a function needs them.
"""

from legacy_opt.errors import IncompleteWarning, MigrationError
from migration.api import (
    compare,
    convert,
    convert_optimizer,
    inspect,
    lift,
    load_model,
    restore,
    transfer_state,
    verify,
)
from migration.reporting.report import Report, Status

__all__ = [
    "IncompleteWarning", "MigrationError", "Report", "Status", "compare", "convert", "convert_optimizer",
    "inspect", "lift", "load_model", "restore", "transfer_state", "verify",
]  # fmt: skip
