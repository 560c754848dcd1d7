"""For each entry in the table of history, a function of its name that asks a real stack whether it has it.

Each answers from what the stack computes, and never from its version. `observe.py` runs them.
"""

from . import addons, files, functions, layers, objectives, optimizers, penalties, signatures


def of_entry(entry):
    topics = addons, files, functions, layers, objectives, optimizers, penalties, signatures
    (found,) = {vars(topic)[entry.lower()] for topic in topics if entry.lower() in vars(topic)}
    return found
