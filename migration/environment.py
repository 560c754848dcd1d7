"""The libraries that a conversion runs on."""

import platform

from legacy_opt.environment import installed_version, require_matching_tf_keras, tensorflow_version
from legacy_opt.errors import MigrationError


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
