"""Prints, as JSON, what Keras would store for some functions on the Python that runs this.

`make recordings` keeps that as tests/data/bytecode/VERSION.json.
"""

import base64
import json
import marshal

K = None  # The functions are never called.


def scaled(factor):
    return lambda x, offset=1: x[:, 1:-1] * factor - offset


def swapped(pair):
    import tensorflow as tf
    from keras import backend as B

    a, b = pair
    a, b = b, a
    a += tf.reduce_sum(b[..., ::2], axis=-1, keepdims=True)
    return B.concatenate([a, -b[1:]], axis=1)


def compared(x):
    return K.cast(x >= 0.5, "float32") * K.sum(x.shape[1] ** 2 % 3, [0, 1, 2])


def branching(x):
    return x if K else -x


def stored(function):
    closure = [cell.cell_contents for cell in function.__closure__ or ()]
    return [base64.b64encode(marshal.dumps(function.__code__)).decode(), function.__defaults__, closure]


functions = {"scaled": scaled(2.5), "swapped": swapped, "compared": compared, "branching": branching}
print(json.dumps({name: stored(function) for name, function in functions.items()}, indent=1, sort_keys=True))
