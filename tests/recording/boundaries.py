"""Where the entries of the table of history change, as pairs of neighbouring stacks."""

import functools
import itertools
import re
from dataclasses import replace

from legacy_opt.files import changes
from legacy_opt.stacks.table import STACKS

ENTRIES = {name: value for name, value in vars(changes).items() if isinstance(value, changes.Change)}


def _line(pattern):
    return list(itertools.pairwise(name for name in STACKS if re.fullmatch(pattern, name)))


_OF_TF_KERAS = [*_line(r"tf\d+"), ("k231", "tf115")]  # The last pair is where the two lines of Keras met.
_OF_STANDALONE = [*_line(r"k\d+"), ("k231", "k231-tf20"), ("k224", "k224-theano")]
_ON_THEANO = _line(r"k\d+-theano\d*")


def boundaries(change):
    # A change in TensorFlow's own functions shows under tf.keras as well as under any other Keras.
    lines = [(change, _OF_TF_KERAS), (replace(change, runtime=changes.NEVER), _OF_STANDALONE)]
    if change.other_backends is not None:
        lines.append((change, _ON_THEANO))
    return [
        (one, other)
        for entry, pairs in lines
        for one, other in pairs
        if STACKS[one].origin.has(entry) != STACKS[other].origin.has(entry)
    ]


@functools.cache
def stacks_by_entry():
    return {name: list(dict.fromkeys(itertools.chain(*boundaries(change)))) for name, change in ENTRIES.items()}


def entries_by_stack():
    found = {stack: [name for name, stacks in stacks_by_entry().items() if stack in stacks] for stack in STACKS}
    return {stack: names for stack, names in found.items() if names}
