"""Who saved a file. The same config meant different mathematics in different releases."""

import re
from dataclasses import dataclass
from enum import StrEnum

from legacy_opt.errors import MigrationError
from legacy_opt.files.changes import NEVER, Change, Releases, Version

STAMP = "legacy_opt_origin"
"""The key of a model config under which `legacy_opt` keeps the origin when it saves again."""
_LAST_ADDONS = (0, 23)


def parse_version(text: str) -> Version:
    return tuple(int(part) for part in re.findall(r"\d{1,6}", text)[:3])


class Mode(StrEnum):
    """How TensorFlow ran. Without eager execution, tf.keras trained with the loop that it had in TensorFlow 1."""

    USUAL = "usual"
    """TensorFlow 1 in a graph, and TensorFlow 2 eagerly."""
    EAGER = "eager"
    """TensorFlow 1.15 after `enable_eager_execution()`."""
    GRAPH = "graph"
    """TensorFlow 2 after `disable_eager_execution()`, or inside a `tf.Graph`."""
    WITHOUT_V2 = "no-v2"
    """After `disable_v2_behavior()`."""
    COMPAT = "compat.v1"
    """After that too, with the layers and functions of `tensorflow.compat.v1`."""

    def exception_to(self, change: Change) -> Releases | None:
        """The releases that have `change` in this mode, if they are not the usual ones."""
        exceptions = {
            Mode.USUAL: [],
            Mode.EAGER: [change.eager_in_v1],
            Mode.GRAPH: [change.in_graph],
            Mode.WITHOUT_V2: [change.without_v2, change.in_graph],
            Mode.COMPAT: [change.in_compat, change.without_v2, change.in_graph],
        }[self]
        return next((releases for releases in exceptions if releases is not None), None)


MODE_WORDS = {
    Mode.USUAL: "",
    Mode.EAGER: " with eager execution",
    Mode.GRAPH: " in graph mode",
    Mode.WITHOUT_V2: " with its v2 behavior off",
    Mode.COMPAT: " as `compat.v1`",
}


@dataclass(frozen=True)
class Origin:
    """The stack that defined the model's mathematics.

    Attributes:
        keras_version: As stored. None in the earliest files.
        tensorflow: For tf.keras, the TensorFlow release; None for standalone Keras.
        backend: `tensorflow`, `theano` or `cntk`.
        runs_on: For standalone Keras, the TensorFlow release below it.
        mode: Only tf.keras has another than the usual one.
        addons: The release of TensorFlow Addons beside it. None stands for the last, and for a model without any.
    """

    keras_version: str | None
    tensorflow: Version | None
    backend: str = "tensorflow"
    runs_on: Version = (1, 15)
    mode: Mode = Mode.USUAL
    addons: Version | None = None

    @property
    def standalone(self) -> bool:
        return self.tensorflow is None

    @property
    def keras(self) -> Version:
        return parse_version(self.keras_version or "1.0")

    def has(self, change: Change) -> bool:
        if change.addons is not NEVER:
            return (self.addons or _LAST_ADDONS) in change.addons
        if self.tensorflow is None:
            if self.backend != "tensorflow" and change.other_backends is not None:
                return self.keras in change.other_backends
            return self.keras in change.standalone or any(
                self.runs_on in releases for releases in (change.runtime, change.standalone_on)
            )
        if self.mode is not Mode.USUAL and (releases := self.mode.exception_to(change)) is not None:
            return self.tensorflow in releases
        return self.tensorflow in change.tensorflow or self.tensorflow in change.runtime

    def could_read(self, stored_version: str | None) -> bool:
        """Whether this standalone Keras came no earlier than the series that stores this version."""
        stored = stored_version or "1.0"
        return "tf" not in stored and parse_version(stored)[:2] <= self.keras[:2]

    def is_of_the_series_of(self, other: "Origin") -> bool:
        return self.standalone and other.standalone and self.keras[:2] == other.keras[:2]

    def stamp(self) -> dict[str, object]:
        """The backend is that of the mathematics. A file that holds a stamp has TensorFlow's kernel layout."""
        stamp: dict[str, object] = {
            "keras_version": self.keras_version,
            "tensorflow": self.tensorflow,
            "backend": self.backend,
        }
        if self.mode is not Mode.USUAL:
            stamp["mode"] = self.mode.value
        return stamp if self.runs_on == Origin.runs_on else stamp | {"runs_on": self.runs_on}

    @classmethod
    def from_stamp(cls, stamp: object) -> "Origin":
        match stamp:
            case {
                "keras_version": str() | None as version,
                "tensorflow": None,
                "backend": "theano" | "cntk" as backend,
            }:
                return cls(version, None, backend)
            case {"keras_version": str() | None as version, "tensorflow": None, "runs_on": [int(major), int(minor)]}:
                return cls(version, None, runs_on=(major, minor))
            case {"keras_version": str() | None as version, "tensorflow": None}:
                return cls(version, None)
            case {"keras_version": str() | None as version, "tensorflow": [int(major), int(minor)], **more}:
                if (mode := more.get("mode", Mode.USUAL)) in list(Mode):
                    return cls(version, (major, minor), mode=Mode(str(mode)))
        raise MigrationError(f"The file's `{STAMP}` is not one that legacy_opt writes.", "Get a fresh copy.")

    def __str__(self) -> str:
        if self.tensorflow is not None:
            return f"tf.keras {self.keras_version}{MODE_WORDS[self.mode]}"
        name = f"Keras {self.keras_version or '1'}"
        return name if self.backend == "tensorflow" else f"{name} on {self.backend.capitalize()}"
