"""TensorBoard's embedding projector. Keras imports it for every TensorBoard callback, and few use it."""

import importlib

from legacy_opt.errors import MigrationError


def __getattr__(name: str) -> object:
    if name.startswith("__"):
        raise AttributeError(name)
    try:
        return getattr(importlib.import_module("tensorboard.plugins.projector"), name)
    except ModuleNotFoundError as error:
        raise MigrationError("Logging embeddings needs TensorBoard.", "Run: pip install tensorboard") from error
