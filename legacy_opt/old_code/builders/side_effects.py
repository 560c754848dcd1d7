"""What the user's code does beside building its model, which changed that model then and does otherwise now."""

from collections.abc import Iterator

from legacy_opt import tf_private
from legacy_opt.files import changes
from legacy_opt.files.config import tree
from legacy_opt.files.config.unwrapping import plain_config
from legacy_opt.files.findings import Problem
from legacy_opt.files.origin import Origin
from legacy_opt.loading import global_settings
from legacy_opt.old_code.builders.describing import Description
from legacy_opt.old_code.builders.running import Made


def gaps(made: Made, found: Description, origin: Origin) -> Iterator[Problem]:
    yield from _of_global_settings(made, found)
    if not origin.has(changes.EAGER_EXECUTION):
        yield from _of_the_phase(made, found)
        yield from _of_late_settings(made)


def _of_global_settings(made: Made, found: Description) -> Iterator[Problem]:
    if made.epsilon is not None:
        yield global_settings.other_epsilon(made.epsilon)
    elif made.changed_settings and found.own:
        yield Problem(
            "The code changes a global setting of Keras, such as the data format, which its own layers may read.",
            "Give them that value as an argument.",
        )


def _of_the_phase(made: Made, found: Description) -> Iterator[Problem]:
    layers = tree.parse(plain_config(found.config)).walk() if made.phases else ()
    if any(layer.has_a_phase or layer.needs_code for layer in layers):
        yield global_settings.fixed_phase(training_only=not any(made.phases))


def _of_late_settings(made: Made) -> Iterator[Problem]:
    for layer in tf_private.all_layers(made.model):
        if key := made.late_settings.get(layer):
            yield Problem(
                f"The code assigns the `{key}` of layer {layer.name!r} after calling it. In a graph that had no "
                "effect until the model was called again or reloaded, and here it has one.",
                "Give the value to the layer's constructor if it was in use, and else remove that line.",
            )
