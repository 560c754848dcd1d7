"""The libraries that a conversion runs on."""

import os
import platform

from legacy_opt.environment import installed_version, require_matching_tf_keras, tensorflow_version
from legacy_opt.errors import MigrationError

GROWING_GPU_MEMORY = {"TF_FORCE_GPU_ALLOW_GROWTH": "true", "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
"""Without these, the first process to start takes nearly all of a GPU's memory."""


def grow_gpu_memory() -> None:
    """For a process that is ours, before it imports a framework. What the user has set stays."""
    for name, value in GROWING_GPU_MEMORY.items():
        os.environ.setdefault(name, value)


def load_keras() -> None:
    """Import Keras 3, after checking what would make that fail obscurely."""
    require_matching_tf_keras()
    import keras

    if not keras.__version__.startswith("3."):
        raise MigrationError(
            f"`import keras` gives Keras {keras.__version__}, and the conversion needs Keras 3.",
            "Run: pip install --upgrade keras",
        )
    import modern_opt  # noqa: F401  (registers its classes)


def versions() -> dict[str, str | None]:
    found = {name: installed_version(name) for name in ("keras-migrate", "keras", "tf-keras", "numpy", "h5py")}
    return found | {"tensorflow": tensorflow_version(), "python": platform.python_version()}


def is_on_tensorflow() -> bool:
    import keras

    return bool(keras.backend.backend() == "tensorflow")
