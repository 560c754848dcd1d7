"""Keeps the values that a Lambda's function saw when it was called, as a graph did.

Since TensorFlow 2, the function runs again later, and then finds the last value of a loop's variable.
"""

import functools
import weakref
from collections.abc import Callable, Mapping
from types import CellType, FunctionType

from tf_keras.layers import Lambda

from legacy_opt import running_release, tf_private
from legacy_opt.files import changes


def keeping_them() -> Callable[..., object]:
    """A `call` for Lambda, for as long as the user's code runs."""
    original = Lambda.call
    as_given: weakref.WeakKeyDictionary[Lambda, tuple[object, Mapping[str, object]]] = weakref.WeakKeyDictionary()

    @tf_private.without_autograph
    @functools.wraps(original)
    def call(layer: Lambda, *args: object, **kwargs: object) -> object:
        if (origin := running_release.running()) and not origin.has(changes.EAGER_EXECUTION):
            function, arguments = as_given.setdefault(layer, (layer.function, layer.arguments))
            vars(layer).update(function=_as_of_now(function), arguments=dict(arguments))
        return original(layer, *args, **kwargs)

    return call


def _as_of_now(function: object) -> object:
    if not isinstance(function, FunctionType):
        return function
    empty = CellType()
    cells = tuple(cell if cell == empty else CellType(cell.cell_contents) for cell in function.__closure__ or ())
    copy = FunctionType(function.__code__, dict(function.__globals__), function.__name__, function.__defaults__, cells)
    copy.__module__, copy.__kwdefaults__ = function.__module__, function.__kwdefaults__
    return copy
