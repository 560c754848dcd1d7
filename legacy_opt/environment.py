"""Checks on the installed libraries, made before TensorFlow is imported."""

import functools
from importlib import metadata

from legacy_opt.errors import MigrationError

_TENSORFLOW_BUILDS = ("tensorflow", "tensorflow-cpu", "tensorflow-intel", "tensorflow-rocm", "tf-nightly")


def installed_version(*distributions: str) -> str | None:
    """The version of the first of `distributions` that is installed."""
    for name in distributions:
        try:
            return metadata.version(name)
        except metadata.PackageNotFoundError:
            continue
    return None


def tensorflow_version() -> str | None:
    return installed_version(*_TENSORFLOW_BUILDS)


@functools.cache
def require_matching_tf_keras() -> None:
    """tf_keras works with one minor version of TensorFlow, and fails obscurely with others."""
    tensorflow, tf_keras = tensorflow_version(), installed_version("tf-keras", "tf-keras-nightly")
    if tensorflow is None:
        return  # A build under another name.
    minor = ".".join(tensorflow.split(".")[:2])
    if tf_keras is None or not tf_keras.startswith(f"{minor}."):
        raise MigrationError(
            f"TensorFlow {tensorflow} needs tf-keras {minor}, but {tf_keras or 'none'} is installed.",
            f'Run: pip install "tf-keras=={minor}.*"',
        )
