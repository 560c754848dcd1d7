"""Which releases could have written a file. tf.keras stored one version for up to five of them."""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from legacy_opt.errors import MigrationError
from legacy_opt.files import changes, modes
from legacy_opt.files.changes import Change, Version
from legacy_opt.files.origin import MODE_WORDS, Mode, Origin, parse_version

_EXAMPLE = 'For example: --saved-by "tensorflow==2.3", or --saved-by "keras==2.3.1 tensorflow==2.1".'
_TENSORFLOW_BUILDS = {"tensorflow", "tensorflow-cpu", "tensorflow-gpu", "tensorflow-macos", "tensorflow-intel", "tf"}
ADDONS = "tensorflow-addons"
_REQUIREMENT = re.compile(r"([A-Za-z][\w.-]*?)\s*={1,2}\s*(\d+(?:\.\d+)+)\S*?(?:[\s,]+|$)")
_OF_BOTH = "2.2.4-tf"
"""The version that both TensorFlow 1 and 2 stored."""
_WITHOUT_A_VERSION = range(15, 4, -1)
"""The first releases of TensorFlow 2 that a file without a version is taken to be from, unless it is of Keras 1."""


@dataclass
class Marks:
    """What a file says about the release that wrote it.

    Attributes:
        keras_version: As stored.
        tensorflow: The version of TensorFlow, which only a SavedModel stores.
        shown: Changes that the file shows its writer to have had, or to have lacked. The surest come first.
    """

    keras_version: str | None
    backend: str | None = None
    tensorflow: str | None = None
    is_keras1: bool = False
    shown: list[tuple[Change, bool]] = field(default_factory=list)
    loop: modes.Loop = field(default_factory=modes.Loop)


def candidates(marks: Marks, saved_by: str | None = None) -> list[Origin]:
    """The releases that could have written the file, the likeliest first. `saved_by` is the user's word on it."""
    found, told_mode = list(_by_version(marks)), None
    if saved_by is not None:
        saved_by, told_mode = modes.split_off(saved_by)
        found = _as_told(found, marks, saved_by)
    # Where TensorFlow 1 could have written the file, its old initializers speak for that.
    is_of_tf2 = len(found) == 1 if marks.keras_version == _OF_BOTH else marks.keras_version is not None
    lacks_v2 = (changes.INITIALIZERS_SAVE_DTYPE, True) in marks.shown and (is_of_tf2 or bool(marks.loop.saved_by_graph))
    found = [
        replace(origin, mode=mode)
        for origin in found
        for mode in modes.of_file(origin, marks.loop, told_mode, lacks_v2=lacks_v2)
    ]
    for change, is_shown in marks.shown:
        # A mark that fits none is no evidence: the config was edited, or the model came from another release.
        found = [origin for origin in found if origin.has(change) == is_shown] or found
    return found


def _by_version(marks: Marks) -> Iterator[Origin]:
    stored, backend = marks.keras_version, marks.backend or "tensorflow"
    version = parse_version(stored or "1.0")
    if marks.tensorflow:
        yield Origin(stored, parse_version(marks.tensorflow)[:2])
    elif stored is None and not marks.is_keras1:
        yield from (Origin(f"2.{minor}.0", (2, minor)) for minor in _WITHOUT_A_VERSION)
        for known, releases in reversed(changes.STORED_VERSIONS.items()):
            yield from (Origin(known, release) for release in releases)
        yield from (Origin(known, None, backend) for known in ("2.3.1", "2.2.4", "2.0.8"))
    elif stored in changes.STORED_VERSIONS:
        yield from (Origin(stored, release) for release in changes.STORED_VERSIONS[stored])
    elif version >= (2, 4):
        yield Origin(stored, version[:2])
    elif backend != "tensorflow":
        yield Origin(stored, None, backend)
    else:
        yield from (Origin(stored, None, runs_on=release) for release in _tensorflows_below(version))


def _tensorflows_below(keras: Version) -> list[Version]:
    """What a standalone Keras may have run on, the likeliest first: one release for each way that they differ."""
    of_its_time = [release for early, release in changes.EARLY_KERAS_RAN_ON.items() if keras in early]
    if keras < (2,):
        return of_its_time
    if of_its_time:
        return [*of_its_time, (1, 15), (1, 14)]
    return [(1, 15), *([(2, 1)] if keras in changes.RUNS_ON_TF2 else []), (1, 14), (1, 13)]


def _pins(saved_by: str) -> dict[str, str]:
    return {name.lower().replace("_", "-"): version for name, version in _REQUIREMENT.findall(saved_by)}


def names_addons(saved_by: str | None) -> bool:
    return ADDONS in _pins(saved_by or "")


def told_addons(origins: Sequence[Origin], saved_by: str | None) -> list[Origin]:
    """`origins` with the release of Addons that the user names. Empty if they name none."""
    pin = _pins(saved_by or "").get(ADDONS)
    if pin is None:
        return []
    told = parse_version(pin)[:2]
    # Up to 0.6 it needed TensorFlow 2.0. Beside a later one, such a pin only says that the user had Addons.
    return [replace(each, addons=told if (each.tensorflow or ()) < (2, 1) else max(told, (0, 7))) for each in origins]


def beside_addons(origins: Sequence[Origin], shown: Sequence[tuple[Change, bool]]) -> list[Origin]:
    """`origins` with each release of Addons that fits what the file shows.

    Addons only warned beside a TensorFlow that it was not made for, so that counts only where the file leaves a choice.
    """

    def fitting(pairs: Iterable[tuple[Origin, Version | None]]) -> list[Origin]:
        found = [replace(origin, addons=addons) for origin, addons in pairs]
        return [origin for origin in found if all(origin.has(change) == is_shown for change, is_shown in shown)]

    usual = [(each, addons) for each in origins for addons in changes.ADDONS_BESIDE.get(each.tensorflow or (), [None])]
    known = sorted({addons for beside in changes.ADDONS_BESIDE.values() for addons in beside}, reverse=True)
    return fitting(usual) or fitting(itertools.product(origins, known)) or list(origins)


def _parse(saved_by: str) -> tuple[str | None, Version | None]:
    """The versions of Keras and TensorFlow among some requirements."""
    pins = _pins(saved_by)
    keras = pins.get("keras") or pins.get("tf-keras")
    tensorflow = next(
        (parse_version(version)[:2] for name, version in pins.items() if name in _TENSORFLOW_BUILDS), None
    )
    if _REQUIREMENT.sub("", saved_by).strip() or not (keras or tensorflow):
        raise MigrationError(f"--saved-by must pin keras or tensorflow, and {saved_by!r} does not.", _EXAMPLE)
    return keras, tensorflow


def _as_told(found: Sequence[Origin], marks: Marks, saved_by: str) -> list[Origin]:
    """An environment often had both libraries, so the file says which of them wrote it."""
    keras, tensorflow = _parse(saved_by)
    first, keras_release = found[0], parse_version(keras or "")
    if marks.keras_version is None and not marks.tensorflow:
        is_standalone = keras is not None and keras_release < (2, 4)
        if is_standalone or marks.is_keras1:
            return [Origin(keras, None, first.backend, tensorflow or first.runs_on)]
        release = tensorflow or keras_release[:2]
        return [Origin(".".join(map(str, release)), release)]
    if first.standalone:
        fits = first.keras[: len(keras_release)] == keras_release
        # Earlier releases ran beside TensorFlow 2 only through `tf.compat.v1`.
        runs_on = tensorflow if first.keras in changes.RUNS_ON_TF2 or (tensorflow or ()) < (2, 0) else None
        told = [Origin(first.keras_version, None, first.backend, runs_on)] if runs_on else list(found)
    else:
        told = [origin for origin in found if tensorflow in (None, origin.tensorflow)]
        fits = bool(told)
    if not fits:
        raise MigrationError(
            f"--saved-by says {saved_by!r}, but the file's own version is that of {describe(found)}.",
            "Correct it, or leave it out.",
        )
    return told


def requirement(origin: Origin) -> str:
    """The value of `--saved-by` that names `origin`."""
    tensorflow = ".".join(map(str, origin.tensorflow or origin.runs_on))
    if origin.standalone:
        return f"keras=={origin.keras_version or '1.2.2'} tensorflow=={tensorflow}"
    addons = f" {ADDONS}=={'.'.join(map(str, origin.addons))}" if origin.addons else ""
    return f"tensorflow=={tensorflow}{addons}" + ("" if origin.mode is Mode.USUAL else f" {origin.mode}")


def say_which(one: Origin, other: Origin) -> str:
    """The remedy for a file that could be from either."""
    mode = f" {Mode.EAGER}" if one.mode is Mode.USUAL and other.mode is Mode.GRAPH else ""
    return f'Say which with --saved-by, as in "{requirement(one)}{mode}" or "{requirement(other)}".'


def describe(origins: Sequence[Origin]) -> str:
    """`TensorFlow 2.3 or 2.4`, or `Keras 2.3.1 on TensorFlow 2`."""
    names = []
    for line in (True, False):
        own = sorted(
            (origin for origin in origins if origin.standalone == line),
            key=lambda o: (o.tensorflow or o.keras, o.runs_on),
        )
        if own and not line:
            versions = dict.fromkeys(map(_tensorflow_of, own))
            names.append("TensorFlow " + " or ".join(versions))
        elif own:
            names += [f"{origin} on TensorFlow {_below(origin)}" if _below(origin) else str(origin) for origin in own]
    return " or ".join(dict.fromkeys(names))


def _tensorflow_of(origin: Origin) -> str:
    addons = f" with Addons {'.'.join(map(str, origin.addons))}" if origin.addons else ""
    return ".".join(map(str, origin.tensorflow or ())) + addons + MODE_WORDS[origin.mode]


def _below(origin: Origin) -> str:
    """The TensorFlow under a standalone Keras, as far as it sets this origin apart."""
    if origin.backend != "tensorflow" or origin.keras < (2,):
        return ""
    if origin.runs_on < (1, 14):
        return "1.13 or earlier"
    return "2" if origin.runs_on >= (2,) else ".".join(map(str, origin.runs_on))
