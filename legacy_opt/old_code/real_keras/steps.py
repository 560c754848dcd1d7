"""Takes the race out of every function that the real Keras compiles, whichever optimizer made its updates."""

import functools
from collections.abc import Callable, Sequence
from types import ModuleType

import tensorflow as tf

from legacy_opt.graph import ordering
from legacy_opt.old_code.real_keras.patching import replace_everywhere


def make_repeatable(keras: ModuleType) -> None:
    compile_function = keras.backend.function

    @functools.wraps(compile_function)
    def function(
        inputs: Sequence[tf.Tensor], outputs: Sequence[tf.Tensor], updates: object = None, **kwargs: object
    ) -> Callable[..., object]:
        if updates and isinstance(updates, list | tuple):  # Keras has its own message for anything else.
            updates = ordering.in_order(updates, [outputs], [inputs])
        return compile_function(inputs, outputs, updates=updates or [], **kwargs)

    replace_everywhere(compile_function, function)
