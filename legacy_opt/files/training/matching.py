"""Works out which weights an optimizer's stored arrays belong to."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import product

import numpy as np

from legacy_opt.files import changes
from legacy_opt.files.config.tree import arguments_of
from legacy_opt.files.findings import Findings, Option, Problem
from legacy_opt.files.origin import Origin
from legacy_opt.files.training import slots
from legacy_opt.files.training.list_matching import ListMatcher, NoMatchError
from legacy_opt.files.training.optimizer_spec import SPELLINGS, OptimizerSpec
from legacy_opt.files.training.optimizers import TF_TRAIN_SLOTS, Generation
from legacy_opt.files.training.state import COUNTER, GOOD_STEPS, LOSS_SCALE, PRODUCT, OptimizerState, StoredSlot
from legacy_opt.files.weights.array import Array
from legacy_opt.files.weights.weight import Weight, first_of, trainable_by_flags

_RESTART = "The optimizer starts afresh."


def sorts_by_name(written_by: Origin) -> bool:
    """Whether the slots follow the weights' names. On Theano, Keras 2.0 sorted by a number that was not saved."""
    by_number = written_by.backend == "theano" and not written_by.has(changes.KERAS_1_SPELLING)
    return written_by.has(changes.SLOTS_SORTED_BY_NAME) and not by_number


def match_state(
    spec: OptimizerSpec | None,
    state: OptimizerState,
    listed: list[Weight],
    findings: Findings,
    *,
    sorted_by_name: bool,
    was_never_saved: bool,
) -> OptimizerState:
    """`state` in its generation's one form, or an empty one with a gap that says why.

    Args:
        spec: The optimizer. A checkpoint's values overrule its settings, unless it replaces the file's.
        state: As the container holds it.
        listed: All weights of the model. A shared one may come several times.
        findings: Takes the gaps.
        sorted_by_name: Whether the optimizer had the weights in the order of their names.
        was_never_saved: Whether the container has no room for the state of an OptimizerV2.
    """
    if spec is None:
        if len(state.arrays) > 1:
            cause = "The file holds optimizer state, but not which optimizer it belongs to."
            remedy = "Name it with --optimizer, and the loss with --loss."
            findings.gap(Problem(cause, remedy, (Option.OPTIMIZER, Option.LOSS)))
        return state
    weights = list(dict.fromkeys(listed))
    for part in spec.chain:
        _overrule(part, state, findings, is_given=spec.given_by_user, is_replaced=spec.replaces_stored)
    try:
        if state.counter and not np.isfinite(state.counter.read()):
            raise NoMatchError("The optimizer's step counter is not a number.")
        if spec.unknown:
            if sorted_by_name:
                state.trained = sorted(trainable_by_flags(weights), key=lambda weight: weight.name)
        elif spec.generation is Generation.GET_UPDATES:
            ListMatcher(spec, weights, listed, sorted_by_name).match(state, findings)
        elif spec.generation is Generation.KERAS_211:
            _match_keras_211(state, weights, findings)
        else:
            has_state = slots.used_slots(spec) or spec.core.settings.get("decay")
            if was_never_saved and has_state and not state.arrays:
                findings.gap(Problem("A .keras archive never held the state of a `legacy` optimizer.", _RESTART))
            _match_by_name(spec, state, weights, findings)
    except NoMatchError as error:
        findings.gap(Problem(str(error), _RESTART))
        return OptimizerState()
    if state.steps and not spec.unknown:
        findings.gap(*_missing_slots(spec, state, weights))
    if spec.name == "LossScaleOptimizer" and spec.settings.get("dynamic") and LOSS_SCALE not in state.scalars:
        _estimate_loss_scale(spec, state, findings)
    return state


def _missing_slots(spec: OptimizerSpec, state: OptimizerState, weights: list[Weight]) -> Iterator[Problem]:
    """For an optimizer that has taken steps."""
    if not trainable_by_flags(weights):
        return
    has_momentum = spec.core.name in ("SGD", "RMSprop") and spec.core.settings.get("momentum")
    if spec.generation is Generation.V2 and has_momentum and all(slot.name != "momentum" for slot in state.slots):
        yield Problem(
            f"{spec.core.name} has taken steps, but the file has no state for its momentum, which starts afresh.",
            "A momentum that was set on an optimizer made without one had no effect. "
            "In that case, pass the optimizer's config with a momentum of 0 as --optimizer.",
        )
    elif slots.used_slots(spec) and not state.slot_count:
        yield Problem(
            f"{spec} is at step {state.steps}, but the file has none of its slots, so they start afresh.",
            "Keras leaves them out when a model is loaded and saved again without a step. Use the earlier file.",
        )


def _estimate_loss_scale(spec: OptimizerSpec, state: OptimizerState, findings: Findings) -> None:
    """Only checkpoints hold the scale. Until it could first grow, the step counter tells, unless a step overflowed."""
    if not (steps := state.steps):
        return
    period = spec.settings["dynamic_growth_steps"]
    if isinstance(period, int | float) and steps < period:
        state.scalars[GOOD_STEPS] = Array.holding(GOOD_STEPS, steps)
    findings.note(
        "Keras did not save the current loss scale, so it restarts at its first value. "
        "Overflows may then skip other steps than in an uninterrupted run."
    )


def _overrule(
    spec: OptimizerSpec, state: OptimizerState, findings: Findings, *, is_given: bool, is_replaced: bool
) -> None:
    """Callbacks may have changed a value since the constructor set it. One given in place of the file's holds."""
    spellings = {} if spec.unknown else SPELLINGS | dict(spec.record.spellings)
    given = {spellings.get(name, name): value for name, value in arguments_of(spec.saved).items() if is_given}
    for name, array in state.scalars.items():
        key, value = spellings.get(name, name), float(array.read())
        if isinstance(given.get(key), int | float):
            if is_replaced:
                continue
            if not math.isclose(given[key], value, rel_tol=1e-6):
                findings.note(f"The checkpoint's {key}, {value:.6g}, takes the place of the given {given[key]:.6g}.")
        if key == "decay":  # A config leaves it out where it is zero.
            if value and not spec.inner:
                spec.settings[key] = value
        elif isinstance(spec.settings.get(key), int | float):
            spec.settings[key] = value


def _by_unique_name(weights: list[Weight]) -> dict[str, Weight]:
    groups = defaultdict(list)
    for weight in weights:
        groups[weight.name.removesuffix(":0")].append(weight)
    return {name: group[0] for name, group in groups.items() if len(group) == 1}


def _longest_tail(scopes: list[str], named: dict[str, Weight]) -> Weight | None:
    return next((named[tail] for start in range(len(scopes)) if (tail := "/".join(scopes[start:])) in named), None)


def _match_by_name(spec: OptimizerSpec, state: OptimizerState, weights: list[Weight], findings: Findings) -> None:
    """An OptimizerV2 names each slot after its weight."""
    named, strays = _by_unique_name(weights), []
    for array in state.listed:
        *scopes, name = re.sub(r"(_\d+)?:\d+$", "", array.name).split("/")
        if owner := _longest_tail(scopes, named):
            state.slots.append(StoredSlot(owner, name, array))
        elif array.shape == () and name in ("iter", COUNTER, PRODUCT):
            state.scalars.setdefault(COUNTER if name == "iter" else name, array)
        else:
            strays.append(array.name)
    if strays and not _has_each_slot_once(spec, state, weights):
        raise NoMatchError(f"The optimizer's array {strays[0]!r} names no weight of the model.")
    if strays:
        findings.note(f"The optimizer trained other weights too. Their state is left out: {first_of(strays)}.")
    state.listed = []
    if spec.generation is Generation.TF_TRAIN:
        names = TF_TRAIN_SLOTS | ({"accum": "accum_grad"} if spec.name == "Adadelta" else {})
        state.slots = [slot._replace(name=names.get(slot.name, slot.name)) for slot in state.slots]
    scalars = {slot.old_name for slot in spec.core.record.slots if slot.is_scalar}
    shapes = ([()] if slot.name in scalars else [part.shape for part in slot.weight.parts] for slot in state.slots)
    if any([slot.array.shape] != wanted for slot, wanted in zip(state.slots, shapes, strict=True)):
        raise NoMatchError("The optimizer's arrays do not have the shapes of their weights.")
    if idle := list(dict.fromkeys(slot.weight.layer for slot in state.slots if slot.weight.frozen)):
        findings.gap(Problem(f"Optimizer state of frozen layers is left behind: {', '.join(map(repr, idle))}."))
    state.slots = [
        StoredSlot(weight, name, weight.layout([array])) for weight, name, array in state.slots if not weight.frozen
    ]


def _has_each_slot_once(spec: OptimizerSpec, state: OptimizerState, weights: list[Weight]) -> bool:
    found = Counter((slot.weight, slots.new_name(slot.name, spec)) for slot in state.slots)
    needed = list(product(trainable_by_flags(weights), slots.used_slots(spec)))
    return bool(needed) and all(found[place] == 1 for place in needed)


def _match_keras_211(state: OptimizerState, weights: list[Weight], findings: Findings) -> None:
    if state.slots:
        raise NoMatchError("The checkpoint is from an OptimizerV2, but --optimizer describes a Keras 2.11 one.")
    named = _by_unique_name(weights)
    owners = [_longest_tail(array.name.removesuffix(":0").split("/"), named) for array in state.listed[1:]]
    if owners and all(owners):
        state.trained = list(dict.fromkeys(filter(None, owners)))
        pairs = zip(filter(None, owners), state.listed[1:], strict=True)
        state.listed[1:] = [w.layout([slot]) if slot.shape == w.parts[0].shape else slot for w, slot in pairs]
        if flagged := ", ".join(dict.fromkeys(repr(weight.layer) for weight in state.trained if weight.frozen)):
            findings.note(
                f"Layers that are marked frozen have optimizer state, and go on training: {flagged}. "
                "No file shows if you compiled with the same optimizer after freezing them. If so, freeze them again."
            )
