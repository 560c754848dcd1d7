"""Works out which weights an optimizer's stored arrays belong to."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby

from legacy_opt.files import changes
from legacy_opt.files.source import Array, OptimizerState, Source, Weight
from legacy_opt.files.training.optimizer_spec import OptimizerSpec
from legacy_opt.files.training.optimizers import Generation

_KINDS_OF_SLOT = {
    "SGD": (1,), "RMSprop": (1,), "Adagrad": (1,), "Adadelta": (2,), "Adamax": (2,), "Nadam": (2,),
    "Adam": (3, 2), "AdaBound": (3,),
}  # fmt: skip
_WITHOUT_COUNTER = ("RMSprop", "Adagrad", "Adadelta")

_RESTART = "The optimizer starts afresh."


Shape = tuple[int, ...]


def resolve(source: Source) -> None:
    """Fill in `source.trained` and `source.gaps`, and bring `source.state` to its generation's one form."""
    spec, state = source.optimizer, source.state
    if spec is None:
        if len(state.arrays) > 1:
            source.gaps.append(
                "The file holds optimizer state, but not which optimizer it belongs to. "
                "Name it with --optimizer, and the loss with --loss."
            )
        return
    for part in spec.chain:  # A checkpoint's values overrule the constructor's.
        for key, array in state.scalars.items():
            _overrule(part, key, float(array.read()))
    if spec.unknown:
        source.trained = (
            _in_compile_order(source, flagged(source)) if source.origin.has(changes.SLOTS_SORTED_BY_NAME) else None
        )
    elif spec.generation is Generation.GET_UPDATES:
        _resolve_get_updates(source, spec)
    elif spec.generation is Generation.KERAS_211:
        _resolve_keras_211(source)
    else:
        _resolve_v2(source, spec)


def _overrule(spec: OptimizerSpec, key: str, value: float) -> None:
    is_decay = key == "decay" and value and not spec.inner and spec.name != "Nadam"
    if is_decay or (key != "decay" and isinstance(spec.settings.get(key), int | float)):
        spec.settings[key] = value


def flagged(source: Source) -> list[Weight]:
    """The weights that train according to the `trainable` flags."""
    return [weight for weight in source.weights if weight.learnable is not False and not weight.frozen]


def _discard(source: Source, why: str) -> None:
    source.gaps.append(f"{why} {_RESTART}")
    source.state = OptimizerState()


def _in_compile_order(source: Source, weights: list[Weight]) -> list[Weight]:
    return sorted(weights, key=lambda weight: weight.name) if _sorts(source) else weights


def _sorts(source: Source) -> bool:
    """Early Keras sorted by name. On Theano, Keras 2.0 sorted by a number that was not saved."""
    origin = source.origin
    return (
        source.container != "legacy_opt H5"
        and origin.has(changes.SLOTS_SORTED_BY_NAME)
        and (origin.backend != "theano" or origin.has(changes.KERAS_1_SPELLING))
    )


def _parts(source: Source, weights: list[Weight]) -> list[Array]:
    parts = [part for weight in weights for part in weight.parts]
    return sorted(parts, key=lambda part: part.name) if _sorts(source) else parts


def _resolve_get_updates(source: Source, spec: OptimizerSpec) -> None:
    listed, core = source.state.listed, spec.core
    scalars = [array for array in listed[:2] if array.shape == ()][: 2 if core.name == "Nadam" else 1]
    slots = listed[len(scalars) :]
    if not slots:
        return
    if not scalars and core.settings.get("decay") and "iterations" not in source.state.scalars:
        source.gaps.append(
            f"{core.name} has `decay`, which depends on a step counter that this Keras did not save, so the rate "
            """restarts undecayed. If you know the count, pass --optimizer '{"iterations": N}'."""
        )
    if not scalars and core.name not in _WITHOUT_COUNTER and core.name != "SGD":
        return _discard(source, f"The state of {core.name} lacks its step counter.")
    for kinds in _KINDS_OF_SLOT[core.name]:
        count = len(slots) // kinds
        blocks = [slots[kind * count : (kind + 1) * count] for kind in range(kinds)]
        shapes = [array.shape for array in blocks[0]]
        is_dummy = [core.name == "Adam" and kind == 2 and not core.settings["amsgrad"] for kind in range(kinds)]
        fits = all(dummy or [a.shape for a in block] == shapes for block, dummy in zip(blocks, is_dummy, strict=True))
        trained = _find_trained(source, shapes) if fits and count * kinds == len(slots) else None
        if trained is not None:
            position = {id(part): index for index, part in enumerate(_parts(source, trained))}
            kept = [block for block, dummy in zip(blocks, is_dummy, strict=True) if not dummy]
            slots = [w.layout([block[position[id(part)]] for part in w.parts]) for block in kept for w in trained]
            frozen_by_factor = [weight for weight in flagged(source) if source.has_no_slots(weight)]
            compiled = {*trained, *frozen_by_factor}
            source.trained = [w for w in source.weights if w in compiled] if frozen_by_factor else trained
            source.state.listed = scalars + slots
            return None
    return _discard(
        source, f"The {len(slots)} stored arrays of {core.name} cannot be matched to weights in exactly one way."
    )


def _find_trained(source: Source, shapes: list[Shape]) -> list[Weight] | None:
    """The slots were made for what was trainable at compile time, which the saved flags may contradict."""

    def fits(weights: list[Weight]) -> bool:
        return [part.shape for part in _parts(source, weights)] == shapes

    candidates = [w for w in source.weights if w.learnable is not False and not source.has_no_slots(w)]
    by_flags = [weight for weight in candidates if not weight.frozen]
    if fits(by_flags):
        return by_flags
    layers = [list(group) for _, group in groupby(candidates, lambda w: w.address[: -1 if w.learnable else None])]
    # Keras did not save the flag of a nested model itself.
    models = [list(group) for _, group in groupby(by_flags, lambda w: w.address[0])]
    nested = [len({weight.layer for weight in group}) > 1 or group[0].layer != group[0].address[0] for group in models]
    for units, optional in ((layers, [True] * len(layers)), (models, nested)):
        pairs = sorted(
            zip(units, optional, strict=True),
            key=lambda pair: _parts(source, pair[0])[0].name if _sorts(source) else "",
        )
        chosen = _only_choice(
            [[part.shape for part in _parts(source, unit)] for unit, _ in pairs], [o for _, o in pairs], shapes
        )
        if chosen is not None:
            found = {weight for index in chosen for weight in pairs[index][0]}
            return [weight for weight in candidates if weight in found]
    return None


def _only_choice(units: Sequence[list[Shape]], optional: Sequence[bool], shapes: list[Shape]) -> tuple[int, ...] | None:
    """The one selection of `units` whose shapes, in order, are `shapes`. None if there are more or none."""
    ways: dict[int, tuple[int, ...] | None] = {0: ()}  # By shapes used so far; None marks several.
    for index, unit in enumerate(units):
        after = dict(ways) if optional[index] else {}
        for used, way in ways.items():
            if shapes[used : used + len(unit)] == unit:
                end = used + len(unit)
                after[end] = None if end in after or way is None else (*way, index)
        ways = after
    return ways.get(len(shapes))


def _by_name(weights: list[Weight]) -> dict[str, Weight]:
    groups = defaultdict(list)
    for weight in weights:
        groups[weight.name.removesuffix(":0")].append(weight)
    return {name: group[0] for name, group in groups.items() if len(group) == 1}


def _longest_tail(scopes: list[str], named: dict[str, Weight]) -> Weight | None:
    return next((named[tail] for start in range(len(scopes)) if (tail := "/".join(scopes[start:])) in named), None)


def _resolve_v2(source: Source, spec: OptimizerSpec) -> None:
    state, named = source.state, _by_name(source.weights)
    needs_state = spec.core.name != "SGD" or spec.core.settings["momentum"] or spec.core.settings.get("decay")
    if source.container == ".keras archive" and spec.generation is Generation.V2 and needs_state and not state.arrays:
        source.gaps.append(f"A .keras archive never held the state of a `legacy` optimizer. {_RESTART}")
    for array in state.listed:
        *scopes, slot = re.sub(r"(_\d+)?:\d+$", "", array.name).split("/")
        if owner := _longest_tail(scopes, named):
            state.slots.append((owner, slot, array))
        elif array.shape == () and slot in ("iter", "iterations", "momentum_cache"):
            state.scalars.setdefault("iterations" if slot == "iter" else slot, array)
        else:
            return _discard(source, f"The optimizer's array {array.name!r} names no weight of the model.")
    state.listed = []
    if any(slot.shape != weight.parts[0].shape for weight, _, slot in state.slots):
        return _discard(source, "The optimizer's arrays do not have the shapes of their weights.")
    state.slots = [(weight, name, weight.layout([array])) for weight, name, array in state.slots]
    idle = list(dict.fromkeys(weight.layer for weight, _, _ in state.slots if weight.frozen))
    if idle:
        state.slots = [slot for slot in state.slots if not slot[0].frozen]
        source.gaps.append(f"Optimizer state of frozen layers is left behind: {', '.join(map(repr, idle))}.")
    return None


def _resolve_keras_211(source: Source) -> None:
    if source.state.slots:
        return _discard(source, "The checkpoint is from an OptimizerV2, but --optimizer describes a Keras 2.11 one.")
    named = _by_name(source.weights)
    owners = [_longest_tail(array.name.removesuffix(":0").split("/"), named) for array in source.state.listed[1:]]
    if owners and all(owners):
        source.trained = list(dict.fromkeys(filter(None, owners)))
    return None
