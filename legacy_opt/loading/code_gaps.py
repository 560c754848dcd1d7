"""What the user's code computed on its old release, and may not here. Both sides of the check would miss it."""

import functools
from collections.abc import Iterator

import tf_keras

from legacy_opt import tf_private
from legacy_opt.files import changes, old_faults, wrong_shapes
from legacy_opt.files.config import parallel, tree, unused_settings
from legacy_opt.files.config.unwrapping import plain_config
from legacy_opt.files.findings import Findings, Problem
from legacy_opt.files.source import Source
from legacy_opt.files.supplied import NOTHING
from legacy_opt.loading import declared_sizes, habits, outside_variables, own_calls
from legacy_opt.loading.user_code import UserCode, is_a_model, is_from_a_library

_PHASES = {"in_train_phase", "in_test_phase", "learning_phase"}
_OTHERWISE_ON_THEANO = {"conv1d", "conv2d", "conv3d", "conv2d_transpose", "separable_conv2d", "pool2d", "pool3d"}


def find(source: Source, code: UserCode, model: tf_keras.Model) -> list[Problem]:
    """Call this once `model` is built."""
    if not code.objects:
        return []
    true_shape = functools.partial(declared_sizes.true_shape, model)
    return [
        *outside_variables.gaps(source, code, model),
        *own_calls.gaps(source, model),
        *wrong_shapes.gaps(source, true_shape, declared_sizes.of_own_layers(source, model)),
        *_of_sublayers(source, model),
        *_of_phases_in_objectives(source, code),
        *_of_theano(source, code),
        *_of_replicas(source, model),
    ]


def _of_sublayers(source: Source, model: tf_keras.Model) -> Iterator[Problem]:
    """History is applied to the layers of a config, and those inside a custom layer are in none."""
    own_layers = [own for own in tf_private.all_layers(model) if not is_from_a_library(type(own)) and own is not model]
    owners = {inner: own for own in own_layers for inner in tf_private.all_layers(own)}
    for inner, own in owners.items():
        if (layer := _described(inner)) is None:
            continue
        alone, where = tree.Model("Sequential", {}, layers=[layer]), f"In your layer {own.name!r}"
        for fault in old_faults.find_faults(Source(source.path, source.origin, alone), NOTHING):
            yield Problem(f"{where}: {fault.cause}", fault.remedy, training_only=fault.training_only)
        unused_settings.reset(alone, source.origin, findings := Findings())
        for rule in findings.rules.values():
            yield Problem(
                f"{where}, {layer.name!r} now applies all its settings, but {rule.reason}.",
                "Change that setting in your code to what took effect.",
            )


def _described(layer: tf_keras.layers.Layer) -> tree.Layer | None:
    """None for a layer with code in it."""
    parts = list(tf_private.all_layers(layer))
    if is_a_model(layer) or any(type(part).__name__ == "Lambda" or not is_from_a_library(type(part)) for part in parts):
        return None
    try:
        stored = tf_private.as_stored(tf_keras.layers.serialize(layer, use_legacy_format=True))
    except (
        NotImplementedError,
        TypeError,
        ValueError,
    ):  # An object of the user's, such as a regularizer, has no config.
        return None
    return tree.parse(plain_config(stored))


def _of_phases_in_objectives(source: Source, code: UserCode) -> Iterator[Problem]:
    """In a graph, the check itself shows this."""
    origin, compiled = source.origin, source.objectives
    if not (compiled and origin.has(changes.EAGER_EXECUTION) and origin.has(changes.TRAINING_ALWAYS_SETS_THE_PHASE)):
        return
    for name in dict.fromkeys(found.name for found in (*compiled.losses, *compiled.all_metrics) if found):
        if code.supplied.has(name) and _PHASES & outside_variables.names_reached_from([code.find(name)]):
            yield Problem(
                f"`{name}` asks for the training phase, which later releases no longer tell a loss or a metric. "
                "It now computes in training what it did in testing.",
                "Keep only its training branch in your code.",
                training_only=True,
            )


def _of_theano(source: Source, code: UserCode) -> Iterator[Problem]:
    if source.origin.backend != "theano":
        return
    if used := _OTHERWISE_ON_THEANO & outside_variables.names_reached_from(outside_variables.in_use(source, code)):
        yield Problem(
            f"Your code calls `{min(used)}`, which now runs as on TensorFlow. Theano flipped the kernel of a "
            "convolution, and placed windows with `same` padding otherwise.",
            "Adapt your code where that matters, and compare with --data of the old stack.",
        )


def _of_replicas(source: Source, model: tf_keras.Model) -> Iterator[Problem]:
    own = {type(layer) for layer in tf_private.all_layers(model) if not is_from_a_library(type(layer))}
    if "parallel-model" in source.findings.rules and any(map(habits.adds_losses, own)):
        yield parallel.REPEATED_PENALTIES
