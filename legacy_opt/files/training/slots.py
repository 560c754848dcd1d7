"""The order in which an optimizer listed its slots, as its record gives it."""

from collections.abc import Sequence
from typing import NamedTuple

from legacy_opt.files.training.optimizer_spec import OptimizerSpec
from legacy_opt.files.training.optimizers import EMA, Slot
from legacy_opt.files.weights.array import Array

ArrayShape = tuple[int, ...]


class PlacedSlot(NamedTuple):
    """A stored array with Keras 3's name for it. `weight` is a position in the list of trained weights."""

    weight: int
    name: str
    array: Array


def _is_used(slot: Slot, spec: OptimizerSpec) -> bool:
    return not slot.is_never_read and (slot.needs is None or bool(spec.settings.get(slot.needs)))


def used_slots(spec: OptimizerSpec) -> set[str]:
    """The slots that a step depends on, those of inner optimizers included."""
    return {slot.name for part in spec.chain for slot in (EMA, *part.record.slots) if _is_used(slot, part)}


def is_idle(name: str, spec: OptimizerSpec) -> bool:
    """Whether the old optimizer may have kept this slot, though no step depended on it."""
    core = spec.core
    # A momentum that a callback has set to zero keeps its slot, in any generation.
    kept = [slot for slot in core.record.slots if slot.is_always_stored or len(core.record.slots) == 1]
    return any(slot.name == name and not _is_used(slot, core) for slot in kept)


def new_name(old: str, spec: OptimizerSpec) -> str:
    """Keras 3's name for the slot that an OptimizerV2 called `old`."""
    return next((slot.name for slot in spec.core.record.slots if slot.old_name == old), old)


def groups(spec: OptimizerSpec) -> list[tuple[Slot, ...]]:
    """The stored order. Each group covers all weights in turn, with its slots side by side for each weight."""
    *wrappers, core = spec.chain
    before = [slot for wrapper in wrappers for slot in wrapper.record.slots]
    if _is_used(EMA, core):
        before.append(EMA)
    always = tuple(slot for slot in core.record.slots if slot.needs is None)
    after = [slot for slot in core.record.slots if slot.needs and (slot.is_always_stored or _is_used(slot, core))]
    own = [always] if core.record.interleaves_slots else [(slot,) for slot in always]
    return [*((slot,) for slot in before), *own, *((slot,) for slot in after)]


def has_placeholders(spec: OptimizerSpec) -> bool:
    """Whether the list may end with one more group, whose arrays stand for nothing."""
    return any(slot.has_placeholder and not _is_used(slot, spec.core) for slot in spec.core.record.slots)


def split_scalars(spec: OptimizerSpec, listed: Sequence[Array]) -> tuple[list[Array], list[Array]]:
    """The counter and the product of momenta, where a list starts with them, and the rest."""
    # The optimizers with a product have two slots, so a list of even length holds it.
    most = 2 if spec.core.record.keeps_product and len(listed) % 2 == 0 else 1
    count = next((index for index, array in enumerate(listed[:most]) if array.shape != ()), min(most, len(listed)))
    return list(listed[:count]), list(listed[count:])


def _slot_shape(slot: Slot, weight: ArrayShape) -> ArrayShape | None:
    """Adafactor keeps sums over the rows and the columns of a matrix, and none for a vector."""
    if slot.is_scalar:
        return ()
    if slot.name not in ("rows", "columns"):
        return weight
    if len(weight) < 2:
        return None
    return weight[:-1] if slot.name == "rows" else (*weight[:-2], weight[-1])


def by_position(spec: OptimizerSpec, listed: Sequence[Array], shapes: Sequence[ArrayShape]) -> list[PlacedSlot] | None:
    """The slots in a `get_weights()` list. Returns None if it does not fit weights of these `shapes`."""
    arrays = split_scalars(spec, listed)[1]
    if not arrays:
        return []
    places = [
        (index, slot.name, shape)
        for group in groups(spec)
        for index, weight in enumerate(shapes)
        for slot in group
        if (shape := _slot_shape(slot, weight)) is not None
    ]
    if has_placeholders(spec) and len(arrays) == len(places) + len(shapes):
        arrays, placeholders = arrays[: len(places)], arrays[len(places) :]
        if any(array.size != 1 or array.read().any() for array in placeholders):  # They are slots of another kind.
            return None
    if [shape for _, _, shape in places] != [array.shape for array in arrays]:
        return None
    return [PlacedSlot(index, name, array) for (index, name, _), array in zip(places, arrays, strict=True)]
