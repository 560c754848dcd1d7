"""What the user's code computed on its old release, and may not here. Both sides of the check would miss it."""

import functools
from collections.abc import Iterator, Sequence

import tf_keras

from legacy_opt import tf_private
from legacy_opt.files import changes, doubts, old_faults, wrong_shapes
from legacy_opt.files.concerns.objectives import has_indirect_logits
from legacy_opt.files.concerns.touching import touches
from legacy_opt.files.concerns.traits import Traits
from legacy_opt.files.config import parallel, unused_settings
from legacy_opt.files.config.outputs import last_code, output_refs
from legacy_opt.files.findings import Findings, Problem
from legacy_opt.files.source import Source
from legacy_opt.files.supplied import NOTHING
from legacy_opt.files.training.objectives import Objective
from legacy_opt.loading import (
    addons_in_code,
    declared_sizes,
    drawn_constants,
    habits,
    hooks,
    inner_penalties,
    insides,
    old_metrics,
    outside_variables,
    own_calls,
    own_steps,
    rival_definitions,
    round_trips,
)
from legacy_opt.loading.user_code import UserCode, is_from_a_library, library_base

_OF_LOGITS = (changes.ACTIVATIONS_KEEP_LOGITS, changes.LAST_OPERATION_OVERRIDES_FROM_LOGITS)
_PHASES = {"in_train_phase", "in_test_phase", "learning_phase"}
_OTHERWISE_ON_THEANO = {"conv1d", "conv2d", "conv3d", "conv2d_transpose", "separable_conv2d", "pool2d", "pool3d"}


def find(source: Source, code: UserCode, model: tf_keras.Model) -> list[Problem]:
    """Call this once `model` is built."""
    if not code.objects:
        return []
    true_shape = functools.partial(declared_sizes.true_shape, model)
    parts = list(insides.sublayers(source, model))
    return [
        *_of_the_release(source, code, model, [alone for _, alone in parts]),
        *outside_variables.gaps(source, code, model),
        *drawn_constants.gaps(source, code, model),
        *rival_definitions.gaps(source, code),
        *round_trips.of_layers(model),
        *own_calls.gaps(source, model),
        *wrong_shapes.gaps(source, true_shape, declared_sizes.of_own_layers(source, model)),
        *_of_sublayers(parts),
        *addons_in_code.gaps(source, code, model),
        *hooks.gaps(source.origin, model),
        *inner_penalties.gaps(source.origin, model),
        *_of_phases_in_objectives(source, code),
        *_of_derived_metrics(source, code),
        *_of_theano(source, code),
        *_of_replicas(source, model),
    ]


def _of_sublayers(parts: Sequence[tuple[tf_keras.layers.Layer, Source]]) -> Iterator[Problem]:
    """History is applied to the layers of a config, and those inside a custom layer are in none."""
    for own, alone in parts:
        where = f"In your layer {own.name!r}"
        for fault in old_faults.find_faults(alone, NOTHING):
            yield Problem(f"{where}: {fault.cause}", fault.remedy, training_only=fault.training_only)
        unused_settings.reset(alone.model, alone.origin, findings := Findings())
        for rule in findings.rules.values():
            yield Problem(
                f"{where}, {alone.model.layers[-1].name!r} now applies all its settings, but {rule.reason}.",
                "Change that setting in your code to what took effect.",
            )


def _of_the_release(source: Source, code: UserCode, model: tf_keras.Model, parts: Sequence[Source]) -> list[Problem]:
    """Reading the file asked for its release only where its config showed that this matters."""
    inside = [Traits(part, NOTHING) for part in parts]
    mistakes_logits = functools.cache(lambda: _takes_logits(source, code, model) and insides.gives_probabilities(model))

    def called_by(found: Objective) -> set[str]:
        return outside_variables.crossentropies([code.find(found.name)]) if code.supplied.has(found.name) else set()

    def touches_code(change: changes.Change) -> bool:
        if change is changes.ACTIVATIONS_KEEP_LOGITS and has_indirect_logits(Traits(source, code.supplied), called_by):
            return True
        return mistakes_logits() if change in _OF_LOGITS else any(touches(change, traits) for traits in inside)

    added = [changes.ADDED_LAYERS.get(part.model.layers[-1].class_name) for part in parts]
    shown = [change for change in added if change and source.origin.has(change)]
    rivals = [rival for rival in source.candidates if all(map(rival.has, shown))]
    doubt = None if source.rivals else doubts.find_doubt(source, rivals, code.supplied, touches_code)
    return [doubt] if doubt else []


def _takes_logits(source: Source, code: UserCode, model: tf_keras.Model) -> bool:
    """Whether a cross-entropy is told `from_logits`, where the config cannot show it or what comes before it."""
    if not (source.objectives and model.inputs):
        return False
    used = [code.find(found.name) for found in source.objectives.losses if found and code.supplied.has(found.name)]
    if source.model.own_steps:
        stepping = own_steps.users_model(model.layers[-1])
        used += [*type(model).__mro__, type(stepping), *vars(stepping).values()]
    is_compiled_so = any(loss and loss.settings.get("from_logits") for loss in source.objectives.losses)
    ends_in_code = any(last_code(source.model, ref, code.supplied) for ref in output_refs(source.model))
    return (is_compiled_so and ends_in_code) or outside_variables.passes_logits(used)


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


def _of_derived_metrics(source: Source, code: UserCode) -> Iterator[Problem]:
    """A subclass of a built-in metric inherits today's formula."""
    metrics = source.objectives.all_metrics if source.objectives else ()
    for name in dict.fromkeys(metric.name for metric in metrics if code.supplied.has(metric.name)):
        base = library_base(cls) if isinstance(cls := code.find(name), type) else None
        if base and any(old_metrics.computed_otherwise(base, origin) for origin in (source.origin, *source.candidates)):
            yield Problem(
                f"Your metric {name} derives from {base.__name__}, which the release that wrote the file may have "
                "computed otherwise. It now has today's formula.",
                "Evaluate once for a new baseline, before you compare its values with old logs.",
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
