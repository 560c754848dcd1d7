"""The penalties of the layers inside the user's, which early releases counted otherwise."""

from collections.abc import Iterator

import tf_keras
from tf_keras.layers import Layer

from legacy_opt import tf_private
from legacy_opt.files import changes
from legacy_opt.files.findings import Problem
from legacy_opt.files.origin import Origin
from legacy_opt.loading.outside_variables import names_reached_from
from legacy_opt.loading.user_code import is_a_model, is_from_a_library


def gaps(origin: Origin, model: tf_keras.Model) -> Iterator[Problem]:
    """A wrapper, an RNN and a model collected the penalties of their parts in every release."""
    for own in tf_private.all_layers(model):
        if is_from_a_library(type(own)) or is_a_model(own) or isinstance(own, tf_keras.layers.RNN):
            continue
        if isinstance(own, tf_keras.layers.Wrapper):
            yield from _of_a_wrapper(own) if origin.standalone else ()
        elif not origin.has(changes.SUBLAYERS_KEEP_THEIR_PENALTIES):
            yield from _of_parts(own)


def _of_a_wrapper(own: tf_keras.layers.Wrapper) -> Iterator[Problem]:
    if tf_private.has_activity_penalty(own.layer):
        yield Problem(
            f"This Keras applied the activity penalty of {own.layer.name!r} to the output of your wrapper "
            f"{own.name!r}. It now applies only where your code calls that layer, to its own output.",
            "To train as before, give that penalty to `add_loss` in the wrapper's `call`.",
            training_only=True,
        )


def _of_parts(own: Layer) -> Iterator[Problem]:
    parts = [part for part in tf_private.all_layers(own) if part is not own]
    penalized = [part for part in parts if tf_private.weight_penalties(part) or tf_private.has_activity_penalty(part)]
    if not penalized:
        return
    names, where = names_reached_from([type(own)]), f"{penalized[0].name!r} inside your layer {own.name!r}"
    if not {"losses", "_losses"} & names:
        yield Problem(
            f"This Keras did not count the penalties of {where}. They count now.",
            "To train as before, remove the regularizers of that layer's parts from your code.",
            training_only=True,
        )
    elif {"add_loss", "_losses"} & names:
        yield Problem(
            f"The penalties of {where} now count by themselves, and a second time if your code collects them.",
            "To train as before, remove the lines that collect them.",
            training_only=True,
        )
