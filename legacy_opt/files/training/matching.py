"""Works out which weights an optimizer's stored arrays belong to."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, product

import numpy as np

from legacy_opt.files import changes
from legacy_opt.files.config.tree import arguments_of
from legacy_opt.files.findings import Findings, Option, Problem
from legacy_opt.files.origin import Origin
from legacy_opt.files.training import slots
from legacy_opt.files.training.optimizer_spec import SPELLINGS, OptimizerSpec
from legacy_opt.files.training.optimizers import TF_TRAIN_SLOTS, Generation
from legacy_opt.files.training.slots import ArrayShape
from legacy_opt.files.training.state import COUNTER, GOOD_STEPS, LOSS_SCALE, PRODUCT, OptimizerState, StoredSlot
from legacy_opt.files.weights.array import Array
from legacy_opt.files.weights.weight import Weight, first_of, trainable_by_flags

_RESTART = "The optimizer starts afresh."


class _NoMatchError(Exception):
    """The state cannot be used. Its message says why."""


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
            raise _NoMatchError("The optimizer's step counter is not a number.")
        if spec.unknown:
            if sorted_by_name:
                state.trained = sorted(trainable_by_flags(weights), key=lambda weight: weight.name)
        elif spec.generation is Generation.GET_UPDATES:
            _ListMatcher(spec, weights, listed, sorted_by_name).match(state, findings)
        elif spec.generation is Generation.KERAS_211:
            _match_keras_211(state, weights, findings)
        else:
            has_state = slots.used_slots(spec) or spec.core.settings.get("decay")
            if was_never_saved and has_state and not state.arrays:
                findings.gap(Problem("A .keras archive never held the state of a `legacy` optimizer.", _RESTART))
            _match_by_name(spec, state, weights, findings)
    except _NoMatchError as error:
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


@dataclass
class _ListMatcher:
    """Matches the list of a `get_updates` optimizer, in which only order and shape identify an array."""

    spec: OptimizerSpec
    weights: list[Weight]
    with_repeats: list[Weight]
    sorted_by_name: bool

    def match(self, state: OptimizerState, findings: Findings) -> None:
        spec, core = self.spec, self.spec.core
        scalars, arrays = slots.split_scalars(spec, state.listed)
        if not arrays:
            return
        if not scalars and core.settings.get("decay") and COUNTER not in state.scalars:
            cause = (
                f"{core.name} has `decay`, which depends on a step counter that this Keras did not save, "
                "so the rate restarts undecayed."
            )
            findings.gap(Problem(cause, """If you know the count, pass --optimizer '{"iterations": N}'."""))
        if not scalars and core.record.needs_counter:
            raise _NoMatchError(f"The state of {core.name} lacks its step counter.")
        kinds = len(slots.groups(spec))
        for blocks in (kinds + 1, kinds) if slots.has_placeholders(spec) else (kinds,):
            count, rest = divmod(len(arrays), blocks)
            by_kind = [arrays[kind * count : (kind + 1) * count] for kind in range(kinds)]
            shapes = [[array.shape for array in block] for block in by_kind]
            if rest or any(found != shapes[0] for found in shapes):
                continue
            if (trained := self._find_trained(shapes[0])) is not None:
                _report_repeats(trained, spec, findings)
                state.listed = scalars + [slot for block in by_kind for slot in self._by_weight(block, trained)]
                with_slots = set(trained)
                without = [weight for weight in trainable_by_flags(self.weights) if not spec.has_slots_for(weight)]
                state.trained = [weight for weight in self.weights if weight in with_slots or weight in without]
                return
        raise _NoMatchError(
            f"The {len(arrays)} stored arrays of {core.name} cannot be matched to weights in exactly one way."
        )

    def _parts(self, weights: Sequence[Weight]) -> list[Array]:
        """The stored arrays of `weights`, in the optimizer's order."""
        parts = [part for weight in weights for part in weight.parts]
        return sorted(parts, key=lambda part: part.name) if self.sorted_by_name else parts

    def _shapes(self, weights: Sequence[Weight]) -> list[ArrayShape]:
        return [part.shape for part in self._parts(weights)]

    def _by_weight(self, block: list[Array], trained: list[Weight]) -> list[Array]:
        """One kind of slot, in the order and the layout of `trained`."""
        of_part = dict(zip(self._parts(trained), block, strict=True))
        return [weight.layout([of_part[part] for part in weight.parts]) for weight in dict.fromkeys(trained)]

    def _find_trained(self, shapes: list[ArrayShape]) -> list[Weight] | None:
        """The slots were made for what was trainable at compile time, which the saved flags may contradict."""
        candidates = [w for w in self.weights if w.learnable is not False and self.spec.has_slots_for(w)]
        by_flags = [weight for weight in candidates if not weight.frozen]
        if self._shapes(by_flags) == shapes:
            return by_flags
        trained = set(by_flags)
        with_repeats = [weight for weight in self.with_repeats if weight in trained]
        if self._shapes(with_repeats) == shapes:
            return with_repeats
        by_layer = groupby(candidates, lambda weight: weight.address.parent if weight.learnable else weight.address)
        layers = [(list(group), True) for _, group in by_layer]
        # Keras did not save the flag of a nested model itself.
        tops = [list(group) for _, group in groupby(by_flags, lambda weight: weight.address.top)]
        models = [(group, any(weight.layer != weight.address.top for weight in group)) for group in tops]
        for units in (layers, models):
            if self.sorted_by_name:
                units = sorted(units, key=lambda unit: self._parts(unit[0])[0].name)
            chosen = _only_choice([(self._shapes(group), is_optional) for group, is_optional in units], shapes)
            if chosen is not None:
                found = {weight for index in chosen for weight in units[index][0]}
                return [weight for weight in candidates if weight in found]
        return None if self.sorted_by_name else _first_of_each_custom_layer(by_flags, shapes)


def _first_of_each_custom_layer(weights: list[Weight], shapes: list[ArrayShape]) -> list[Weight] | None:
    """The one way in which each custom layer trained the first of its weights. It lists the others after them."""
    ways: dict[int, list[Weight] | None] = {0: []}  # By shapes used so far; None marks several.
    for _, found in groupby(weights, lambda weight: weight.owner if weight.learnable is None else weight.address):
        group, before, ways = list(found), ways, {}
        for count in range(len(group) + 1) if group[0].learnable is None else (1,):
            unit = [part.shape for weight in group[:count] for part in weight.parts]
            for used, way in before.items():
                if shapes[used : (end := used + len(unit))] == unit:
                    ways[end] = None if end in ways or way is None else [*way, *group[:count]]
    return ways.get(len(shapes))


def _report_repeats(trained: list[Weight], spec: OptimizerSpec, findings: Findings) -> None:
    """Before Keras 2.3, a weight got slots and an update for each model or wrapper that held it. All were alike."""
    if repeated := next((weight for weight, count in Counter(trained).items() if count > 1), None):
        listed = f"This Keras gave its optimizer the weights of the shared layer {repeated.layer!r} more than once"
        findings.note(f"{listed}. Those updates raced, so that one or all of them counted. One does now.")
        if any(part.settings.get("clipnorm") or part.inner for part in spec.chain):
            findings.gap(
                Problem(f"{listed}, so that {spec} may have counted them as often in a norm. Now it does not.")
            )


def _only_choice(units: Sequence[tuple[list[ArrayShape], bool]], shapes: list[ArrayShape]) -> tuple[int, ...] | None:
    """The one selection of `units` whose shapes, in order, are `shapes`. Returns None if there are more or none.

    Each unit comes with whether it may be left out.
    """
    ways: dict[int, tuple[int, ...] | None] = {0: ()}  # By shapes used so far; None marks several.
    for index, (unit, is_optional) in enumerate(units):
        after = dict(ways) if is_optional else {}
        for used, way in ways.items():
            if shapes[used : used + len(unit)] == unit:
                end = used + len(unit)
                after[end] = None if end in after or way is None else (*way, index)
        ways = after
    return ways.get(len(shapes))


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
        raise _NoMatchError(f"The optimizer's array {strays[0]!r} names no weight of the model.")
    if strays:
        findings.note(f"The optimizer trained other weights too. Their state is left out: {first_of(strays)}.")
    state.listed = []
    if spec.generation is Generation.TF_TRAIN:
        names = TF_TRAIN_SLOTS | ({"accum": "accum_grad"} if spec.name == "Adadelta" else {})
        state.slots = [slot._replace(name=names.get(slot.name, slot.name)) for slot in state.slots]
    scalars = {slot.old_name for slot in spec.core.record.slots if slot.is_scalar}
    shapes = ([()] if slot.name in scalars else [part.shape for part in slot.weight.parts] for slot in state.slots)
    if any([slot.array.shape] != wanted for slot, wanted in zip(state.slots, shapes, strict=True)):
        raise _NoMatchError("The optimizer's arrays do not have the shapes of their weights.")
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
        raise _NoMatchError("The checkpoint is from an OptimizerV2, but --optimizer describes a Keras 2.11 one.")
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
