"""What the user's code does beside building its model, which changed that model then and does otherwise now."""

from collections.abc import Iterator

from legacy_opt import tf_private
from legacy_opt.files import changes
from legacy_opt.files.config import tree
from legacy_opt.files.config.unwrapping import plain_config
from legacy_opt.files.findings import Problem
from legacy_opt.files.origin import Origin
from legacy_opt.old_code.builders.describing import Description
from legacy_opt.old_code.builders.running import Made


def gaps(made: Made, found: Description, origin: Origin) -> Iterator[Problem]:
    yield from _of_global_settings(made, found)
    if not origin.has(changes.EAGER_EXECUTION):
        yield from _of_the_phase(made, found)
        yield from _of_late_settings(made)


def _of_global_settings(made: Made, found: Description) -> Iterator[Problem]:
    if made.epsilon is not None:
        yield Problem(
            f"The code sets Keras's epsilon to {made.epsilon}. Losses, metrics, constraints and Lambda layers now "
            "use the default, 1e-7.",
            "Write the number where your own code reads `K.epsilon()`. For the rest, call "
            f"`keras.config.set_epsilon({made.epsilon})` and judge the result on your own data.",
        )
    elif made.changed_settings and found.own:
        yield Problem(
            "The code changes a global setting of Keras, such as the data format, which its own layers may read.",
            "Give them that value as an argument.",
        )


def _of_the_phase(made: Made, found: Description) -> Iterator[Problem]:
    layers = tree.parse(plain_config(found.config)).walk() if made.phases else ()
    if any(layer.has_a_phase or layer.needs_code for layer in layers):
        yield Problem(
            "The code calls `K.set_learning_phase`, which kept the dropout and BatchNormalization layers that came "
            "after it in that phase for good. Here they follow `fit` and `predict`.",
            "Remove that line. If the model was trained with it, call those layers with `training=False` or `True`.",
            training_only=not any(made.phases),
        )


def _of_late_settings(made: Made) -> Iterator[Problem]:
    for layer in tf_private.all_layers(made.model):
        if key := made.late_settings.get(layer):
            yield Problem(
                f"The code assigns the `{key}` of layer {layer.name!r} after calling it. In a graph that had no "
                "effect until the model was called again or reloaded, and here it has one.",
                "Give the value to the layer's constructor if it was in use, and else remove that line.",
            )
