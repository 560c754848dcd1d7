"""Methods of the user's subclasses that the old base class called and today's does not, or the other way round."""

from collections.abc import Iterator

import tf_keras
from tf_keras import layers

from legacy_opt import tf_private
from legacy_opt.files import changes
from legacy_opt.files.findings import Problem
from legacy_opt.files.origin import Origin
from legacy_opt.loading.user_code import is_from_a_library, named_in_own_methods, own_member

_BEFORE_CELLS = (
    "step", "get_constants", "preprocess_input", "get_initial_states", "conv_step", "conv_step_hidden", "input_conv",
    "reccurent_conv",
)  # fmt: skip


def gaps(origin: Origin, model: tf_keras.Model) -> Iterator[Problem]:
    own = {type(layer): layer for layer in tf_private.all_layers(model) if not is_from_a_library(type(layer))}
    for cls, layer in own.items():
        if isinstance(layer, layers.RNN) and not origin.has(changes.ADDED_LAYERS["RNN"]):
            remedy = "Derive it from `Recurrent`, with the methods that it inherited from the old class."
            yield from _no_longer_called(cls, _BEFORE_CELLS, remedy)
        if origin.standalone and hasattr(layer, "pool_function"):
            yield from _no_longer_called(cls, ("_pooling_function",), "Give the class a `call` that calls it.")
        if _is_a_new_hook(cls) and not origin.has(changes.CONVOLUTIONS_HAVE_A_HOOK):
            yield Problem(
                f"This Keras never called `convolution_op` of your class {cls.__name__}. It runs now.",
                "To compute as before, remove that method.",
            )


def _no_longer_called(cls: type, names: tuple[str, ...], remedy: str) -> Iterator[Problem]:
    if found := [f"`{name}`" for name in names if own_member(cls, name) and not _calls(cls, name)]:
        yield Problem(
            f"Your class {cls.__name__} has its own {', '.join(found)}, which today's base class does not call. "
            "Keras's standard one runs in its place.",
            remedy,
        )


def _is_a_new_hook(cls: type) -> bool:
    inherits_it = any("convolution_op" in vars(base) for base in cls.__mro__ if is_from_a_library(base))
    return inherits_it and own_member(cls, "convolution_op") is not None and not _calls(cls, "convolution_op")


def _calls(cls: type, name: str) -> bool:
    """Whether a `call` of the user's has taken the place of the one that used the method."""
    return own_member(cls, "call") is not None and name in named_in_own_methods(cls)
