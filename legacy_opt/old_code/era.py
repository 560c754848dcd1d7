"""The releases that a piece of old source runs as."""

import re
from dataclasses import dataclass, replace

from legacy_opt.errors import MigrationError
from legacy_opt.files import changes
from legacy_opt.files.changes import Version
from legacy_opt.files.origin import Origin, parse_version
from legacy_opt.stacks import table


@dataclass(frozen=True)
class Era:
    """`import keras` and `tf.keras` were two libraries before TensorFlow 2.

    Attributes:
        tensorflow: What `tf.__version__` says.
        follows_files: For `--code`, whose mathematics the release of a model's file decides, and not a guessed era.
    """

    keras: Origin
    tf_keras: Origin
    tensorflow: str
    follows_files: bool = False

    @property
    def is_tf1(self) -> bool:
        return not self.tf_keras.has(changes.TENSORFLOW_2)

    def __str__(self) -> str:
        return f"{self.keras} and TensorFlow {self.tensorflow}" if self.is_tf1 else f"TensorFlow {self.tensorflow}"


_FIRST_WITHOUT_STANDALONE = (2, 4)
_RELEASE = re.compile(r"(?:(keras|tf[-_]keras|tensorflow|tf)(?:-cpu|-gpu)?(?:==|-|=))?(\d+\.\d+(?:\.\d+)?)")
_ALIASES = {
    **dict.fromkeys(("get_updates", "tf1", "v1", "tf-1"), "keras-2.3"),
    **dict.fromkeys(("optimizer_v2", "optimizerv2", "tf2", "v2", "tf-2"), "tf-2.10"),
    "keras-1": "keras-1.2",
}
_LAST_OF_SERIES = {"1.2": "1.2.2", "2.0": "2.0.8", "2.1": "2.1.6", "2.2": "2.2.4", "2.3": "2.3.1"}
"""The release that most scripts of a series ran on."""
_EXAMPLES = "Name a release, such as keras-2.2, keras-2.0.8, tf-1.15, tf-2.4 or tf-2.15."


def _tf_keras(release: Version) -> tuple[Origin, str]:
    """With the full version of its TensorFlow."""
    stored = next((known for known, releases in changes.STORED_VERSIONS.items() if release in releases), None)
    origin = Origin(stored or ".".join(map(str, (*release, 0))), release)
    if (version := table.last_patch(release)) is None:
        raise MigrationError(f"There is no era for TensorFlow {'.'.join(map(str, release))}.", _EXAMPLES)
    return origin, version


def of_releases(keras: str | None, tensorflow: Version | None) -> Era:
    """The era of an environment. One of the two is enough."""
    if (release := parse_version(keras or "")) >= _FIRST_WITHOUT_STANDALONE:
        keras, tensorflow = None, tensorflow or release[:2]
    if keras is None:
        assert tensorflow is not None
        origin, version = _tf_keras(tensorflow)
        return Era(origin if origin.has(changes.TENSORFLOW_2) else Origin("2.3.1", None), origin, version)
    standalone = Origin(_LAST_OF_SERIES.get(keras, keras), None)
    if tensorflow and table.last_patch(tensorflow) and not _tf_keras(tensorflow)[0].has(changes.TENSORFLOW_2):
        return Era(standalone, *_tf_keras(tensorflow))
    # The last tf.keras whose optimizers had `get_updates`, since code for both libraries counted on that.
    origin, version = _tf_keras((1, 13))
    return Era(standalone, origin, _tf_keras((1, 15))[1] if standalone.has(changes.SIGMOID_GATES) else version)


def of_origin(origin: Origin) -> Era:
    """The era of the code that wrote a file, whose `keras` is the one that the file shows."""
    if origin.standalone:
        return replace(of_releases(origin.keras_version or "1.2.2", None), keras=origin)
    era = of_releases(None, origin.tensorflow)
    return replace(era, keras=era.tf_keras)


def named(name: str) -> Era:
    """`keras-2.2`, `tf-2`, or releases as in `keras==2.1.6 tensorflow==1.8`. A bare version is that of Keras."""
    found = [_RELEASE.fullmatch(word) for word in _ALIASES.get(name.lower(), name.lower()).split()]
    pins = {match[1] in ("tensorflow", "tf"): match[2] for match in found if match}
    keras, tensorflow = pins.get(False), pins.get(True)
    if not found or not all(found) or (keras and parse_version(keras)[0] not in (1, 2)):
        raise MigrationError(f"There is no era {name!r}.", _EXAMPLES)
    return of_releases(keras, parse_version(tensorflow)[:2] if tensorflow else None)
