"""Prints, as JSON, whether a real old stack has some entries of the table of history.

usage: OLD_PYTHON tests/recording/observe.py STACK ENTRY...
"""

import json
import sys

import numpy as np
import observations
from kit import Kit, keras_of, tf

if __name__ == "__main__":
    stack, answers = sys.argv[1], {}
    keras = keras_of(stack)
    for entry in sys.argv[2:]:
        if "theano" not in stack:
            keras.backend.clear_session()
        answers[entry] = bool(observations.of_entry(entry)(Kit(keras, tf, stack, np.random.RandomState(0))))
    print("\n" + json.dumps(answers))
