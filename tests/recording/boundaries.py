"""Where the entries of the table of history change, as pairs of neighbouring stacks."""

import functools
import itertools
import re
from dataclasses import replace

from legacy_opt.files import changes
from legacy_opt.files.origin import Mode
from legacy_opt.stacks.table import STACKS

ENTRIES = {name: value for name, value in vars(changes).items() if isinstance(value, changes.Change)}


def _line(pattern):
    return list(itertools.pairwise(name for name in STACKS if re.fullmatch(pattern, name)))


_OF_TF_KERAS = [*_line(r"tf\d+"), ("k231", "tf115")]  # The last pair is where the two lines of Keras met.
_OF_STANDALONE = [*_line(r"k\d+"), ("k231", "k231-tf20"), ("k224", "k224-theano")]
_ON_THEANO = _line(r"k\d+-theano\d*")
_OF_ADDONS = [("tf20", "tf21"), ("tf22-tfa09", "tf22-tfa010"), ("tf22-tfa010", "tf22")]


_IN_MODES = [
    *((name, f"{name}-{Mode.GRAPH}") for name in ("tf20", "tf21", "tf22", "tf24", "tf210")),
    ("tf25-graph", "tf26-graph"),
    ("tf24-graph", "tf24-no-v2"),
    ("tf24-no-v2", "tf24-compat.v1"),
    ("tf115", "tf115-eager"),
]
NAMES = list(dict.fromkeys([*STACKS, *itertools.chain(*_IN_MODES)]))


def stack_and_mode(name):
    """A stack of tf.keras may have a mode after its name, as in `tf24-graph`."""
    stack, _, mode = name.partition("-")
    return (STACKS[name], Mode.USUAL) if name in STACKS else (STACKS[stack], Mode(mode))


def origin_of(name):
    stack, mode = stack_and_mode(name)
    (beside, *_) = changes.ADDONS_BESIDE.get(stack.origin.tensorflow, [None])
    return replace(stack.origin, mode=mode, addons=stack.origin.addons or beside)


def boundaries(change):
    # A change in TensorFlow's own functions shows under tf.keras as well as under any other Keras.
    lines = [(change, _OF_TF_KERAS), (replace(change, runtime=changes.NEVER), _OF_STANDALONE)]
    if change.addons is not changes.NEVER:
        lines = [(change, _OF_ADDONS)]
    if any(mode.exception_to(change) is not None for mode in Mode):
        lines.append((change, _IN_MODES))
    if change.other_backends is not None:
        lines.append((change, _ON_THEANO))
    return [
        (one, other)
        for entry, pairs in lines
        for one, other in pairs
        if origin_of(one).has(entry) != origin_of(other).has(entry)
    ]


@functools.cache
def stacks_by_entry():
    return {name: list(dict.fromkeys(itertools.chain(*boundaries(change)))) for name, change in ENTRIES.items()}


def entries_by_stack():
    found = {stack: [name for name, stacks in stacks_by_entry().items() if stack in stacks] for stack in NAMES}
    return {stack: names for stack, names in found.items() if names}
