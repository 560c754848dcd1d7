"""Who saved a file. The same config meant different mathematics in different releases."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from legacy_opt.errors import MigrationError
from legacy_opt.files.changes import Change, Version

STAMP = "legacy_opt_origin"
"""The key of a model config under which `legacy_opt` keeps the origin when it saves again."""


def parse_version(text: str) -> Version:
    return tuple(int(part) for part in re.findall(r"\d{1,6}", text)[:3])


@dataclass(frozen=True)
class Origin:
    """The stack that defined the model's mathematics.

    Attributes:
        keras_version: As stored. None in the earliest files.
        tensorflow: For tf.keras, the TensorFlow release; None for standalone Keras.
        backend: `tensorflow`, `theano` or `cntk`.
        runs_on: For standalone Keras, the TensorFlow release below it.
    """

    keras_version: str | None
    tensorflow: Version | None
    backend: str = "tensorflow"
    runs_on: Version = (1, 15)

    @property
    def standalone(self) -> bool:
        return self.tensorflow is None

    @property
    def keras(self) -> Version:
        return parse_version(self.keras_version or "1.0")

    def has(self, change: Change) -> bool:
        if self.tensorflow is None:
            return self.keras in change.standalone or self.runs_on in change.runtime
        return self.tensorflow in change.tensorflow or self.tensorflow in change.runtime

    def stamp(self) -> dict[str, object]:
        # A saved file has TensorFlow's kernel layout, whatever the first backend was.
        return {"keras_version": self.keras_version, "tensorflow": self.tensorflow, "backend": "tensorflow"}

    @classmethod
    def from_stamp(cls, stamp: object) -> "Origin":
        match stamp:
            case {"keras_version": str() | None as version, "tensorflow": None}:
                return cls(version, None)
            case {"keras_version": str() | None as version, "tensorflow": [int(major), int(minor)]}:
                return cls(version, (major, minor))
        raise MigrationError(f"The file's `{STAMP}` is not one that legacy_opt writes.", "Get a fresh copy.")

    def __str__(self) -> str:
        if self.tensorflow is not None:
            return f"tf.keras {self.keras_version}"
        name = f"Keras {self.keras_version or '1'}"
        return name if self.backend == "tensorflow" else f"{name} on {self.backend.capitalize()}"


def identify(
    keras_version: str | None,
    backend: str | None,
    *,
    tensorflow: str | None = None,
    initializers_have_dtype: bool = False,
    optimizer: Collection[str] | None = None,
    training_keys: Sequence[str] = (),
) -> Origin:
    """tf.keras stored one version for several releases, so other marks decide. `optimizer` has its config keys."""
    version = parse_version(keras_version or "1.0")
    release: Version | None
    if tensorflow:
        release = parse_version(tensorflow)[:2]
    elif not (keras_version or "").endswith("-tf"):
        release = version[:2] if version >= (2, 4) else None
    elif version < (2, 2):
        release = (1, 12)
    elif version >= (2, 3):
        # The order of these two keys is all that tells TensorFlow 2.1 from 2.2.
        keys = [key for key in training_keys if key in ("sample_weight_mode", "loss_weights")]
        release = (2, 1) if keys == ["sample_weight_mode", "loss_weights"] else (2, 2)
    elif optimizer is not None and "name" not in optimizer:
        release = (1, 13)
    else:
        release = (1, 15) if initializers_have_dtype else (2, 1)
    return Origin(keras_version, release, backend or "tensorflow")
