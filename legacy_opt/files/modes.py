"""Whether tf.keras ran eagerly or in a graph, by what a file, its script and its owner say."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from legacy_opt.errors import MigrationError
from legacy_opt.files import changes
from legacy_opt.files.origin import Mode, Origin

_WITHOUT_V2 = [Mode.COMPAT, Mode.WITHOUT_V2]
"""No file tells these apart. The first is what loading it gave."""


class Loop(NamedTuple):
    """What a file shows of the training loop. None where it shows nothing.

    Attributes:
        saved_by_graph: Whether the loop of graph mode wrote the training config. That shows from TensorFlow 2.2.
        slots_by_graph: Whether that loop made the optimizer's state. From 1.15 to 2.1, loading did so too.
    """

    saved_by_graph: bool | None = None
    slots_by_graph: bool | None = None


def split_off(saved_by: str) -> tuple[str, Mode | None]:
    """The requirements in `--saved-by`, and its word for a mode."""
    words = saved_by.split()
    mode = next((mode for mode in Mode if mode in words), None)
    return " ".join(word for word in words if word != mode), mode


def of_file(origin: Origin, loop: Loop, told: Mode | None, *, lacks_v2: bool) -> list[Mode]:
    """The modes in which `origin` could have written a file. Without a sign of another, that is the usual one."""
    if origin.has(changes.TENSORFLOW_2):
        return [Mode.USUAL if told is Mode.EAGER else told] if told else _of_tensorflow_2(origin, loop, lacks_v2)
    is_eager = told is Mode.EAGER if told else loop.slots_by_graph is False
    if origin.has(changes.HAS_AN_EAGER_LOOP) and is_eager:
        return [Mode.EAGER]
    if told is Mode.EAGER and not origin.standalone:
        raise MigrationError("Eager execution is followed only from TensorFlow 1.15.", "Leave out `eager`.")
    return [Mode.USUAL]


def _of_tensorflow_2(origin: Origin, loop: Loop, lacks_v2: bool) -> list[Mode]:
    is_sure = origin.has(changes.SAVES_LOSS_WEIGHTS_FIRST)
    in_graph = loop.saved_by_graph if is_sure and loop.saved_by_graph is not None else loop.slots_by_graph
    if lacks_v2 and in_graph is not False:
        return _WITHOUT_V2
    if not in_graph:
        return [Mode.USUAL]
    return [Mode.GRAPH] if is_sure else [Mode.USUAL, Mode.GRAPH]


def as_code_asks(origins: Sequence[Origin], mode: Mode) -> list[Origin]:
    """`origins`, after the code that builds the model has asked for `mode`. A mode that they have already stays."""

    def modes(origin: Origin) -> list[Mode]:
        can_switch = origin.has(changes.HAS_AN_EAGER_LOOP) and origin.has(changes.TENSORFLOW_2) != (mode is Mode.EAGER)
        if origin.mode is not Mode.USUAL or not can_switch:
            return [origin.mode]
        return _WITHOUT_V2 if mode is Mode.WITHOUT_V2 else [mode]

    return list(dict.fromkeys(replace(origin, mode=each) for origin in origins for each in modes(origin)))
