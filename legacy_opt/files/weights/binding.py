"""Weights in Keras's H5 layout: one flat list for each layer of the outermost model."""

import re
from collections import defaultdict
from collections.abc import Callable

import h5py

from legacy_opt.files.config.tree import Config, children, name_of
from legacy_opt.files.containers import hdf5
from legacy_opt.files.source import Array, Weight
from legacy_opt.files.weights import layouts
from legacy_opt.files.weights.owners import STATISTICS, Holder, holders, mismatch

_STORED_AS = {
    "adapt_mean": "mean", "adapt_variance": "variance", "carry_kernel": "W_carry", "carry_bias": "b_carry",
    "eps_learned": "learned_epsilon", "vector_u": "sn_u",
}  # fmt: skip
_PART_MARKS = {
    "forward_layer": "forward", "backward_layer": "backward", "_query_dense": "query", "_key_dense": "key",
    "_value_dense": "value", "_output_dense": "attention_output",
}  # fmt: skip

Place = tuple[Holder, str]


def weight_lists(group: h5py.Group) -> dict[str, list[Array]]:
    """The arrays of each layer that has any, in stored order."""
    lists = {}
    for name in hdf5.name_list(group, "layer_names"):
        if not isinstance(group.get(name), h5py.Group):
            raise mismatch(f"the file lists the layer {name!r}, but does not hold it")
        lists[name] = [hdf5.lazy_array(group[name], key) for key in hdf5.name_list(group[name], "weight_names")]
    if "top_level_model_weights" in group and hdf5.name_list(group["top_level_model_weights"], "weight_names"):
        raise mismatch("the model holds weights outside its layers")
    return {name: arrays for name, arrays in lists.items() if arrays}


def bind(model: Config, lists: dict[str, list[Array]], *, keras1: bool) -> list[Weight]:
    by_layer: dict[str, list[Holder]] = defaultdict(list)
    for holder in holders(model):
        if holder.roles != ():
            by_layer[holder.address[0]].append(holder)

    weights = []
    for name, arrays in _pair_with_layers(model, by_layer, lists).items():
        weights += _bind_list(name, by_layer[name], arrays, keras1)
    return weights


def _pair_with_layers(
    model: Config, by_layer: dict[str, list[Holder]], lists: dict[str, list[Array]]
) -> dict[str, list[Array]]:
    required = [name for name, found in by_layer.items() if any(holder.roles for holder in found)]
    if set(required) <= lists.keys() <= by_layer.keys():
        return {name: lists[name] for name in by_layer if name in lists}
    if model["class_name"] == "Sequential" and _is_flattened(model, lists):
        nested = {name: dict.fromkeys(holder.name for holder in found) for name, found in by_layer.items()}
        return {name: lists.get(name) or [a for inner in names for a in lists[inner]] for name, names in nested.items()}
    # Keras itself went by position, so the names in a separate weights file may differ.
    for names in (required, list(by_layer)):
        if len(names) == len(lists):
            return dict(zip(names, lists.values(), strict=True))
    raise mismatch(f"the architecture has {len(required)} layers with weights, and the file has {len(lists)}")


def _is_flattened(model: Config, lists: dict[str, list[Array]]) -> bool:
    """Keras 1 stored the layers of a Sequential inside a Sequential as if they were the outer one's."""
    inner = {holder.name for holder in holders(model) if holder.roles}
    return inner == lists.keys() and any(name_of(layer) not in inner for layer in children(model))


def _bind_list(name: str, found: list[Holder], arrays: list[Array], keras1: bool) -> list[Weight]:
    if len(found) == 1 and found[0].roles is None:
        return [found[0].weight(f"#{index}", array) for index, array in enumerate(arrays)]
    if keras1:
        return layouts.bind_keras1(name, found, arrays)
    owned = _split_by_name(found, arrays) or _split_by_position(name, found, arrays)
    weights = []
    for holder, own in zip(found, owned, strict=True):
        if holder.roles is None:
            weights += [holder.weight(f"#{index}", array) for index, array in enumerate(own)]
        else:
            weights += [
                holder.weight(role, array) for role, array in zip(holder.roles, _by_role(holder, own), strict=True)
            ]
    return weights


def stored_role(array: Array) -> str:
    """`kernel` for `dense/kernel_1:0`."""
    return re.sub(r"(_\d+)?(:\d+)?$", "", array.name.rpartition("/")[2])


def _by_role(holder: Holder, arrays: list[Array]) -> list[Array]:
    """In the order of `holder.roles`: by name where the names tell, and else as stored."""
    named = {stored_role(array): array for array in arrays}
    found = [named.get(role) or named.get(_STORED_AS.get(role, "")) for role in holder.roles or ()]
    return [array for array in found if array] if all(found) else arrays


def _split_by_name(found: list[Holder], arrays: list[Array]) -> list[list[Array]] | None:
    """Give each array to the layer that its name mentions. None unless that accounts for all."""
    if len(found) == 1:
        return [arrays] if len(arrays) == len(found[0].roles or ()) else None
    by_name: dict[str, list[int]] = defaultdict(list)
    for index, holder in enumerate(found):
        for name in holder.names[1:] or holder.names:
            by_name[name].append(index)
    # A reload into a used graph renamed `dense` to `dense_1`.
    spellings: tuple[Callable[[str], str], ...] = (str, lambda scope: re.sub(r"_\d+$", "", scope))
    for spelling in spellings:
        owned: list[list[Array]] = [[] for _ in found]
        for array in arrays:
            owner = _owner(array, found, by_name, spelling)
            if owner is not None:
                owned[owner].append(array)
        complete = all(h.roles is None or len(h.roles) == len(own) for h, own in zip(found, owned, strict=True))
        if complete and sum(map(len, owned)) == len(arrays):
            return owned
    return None


def _owner(
    array: Array, found: list[Holder], by_name: dict[str, list[int]], spelling: Callable[[str], str]
) -> int | None:
    scopes = array.name.split("/")[:-1]
    spans = ["/".join(scopes[start:end]) for end in range(len(scopes), 0, -1) for start in range(end)]
    for span in spans:  # Layer names may contain slashes.
        indexes = by_name.get(spelling(span), [])
        marked = [i for i in indexes if _has_marks(found[i], scopes)]
        if len(marked) == 1:
            return marked[0]
    return None


def _has_marks(holder: Holder, scopes: list[str]) -> bool:
    marks = [_PART_MARKS[step] for step in holder.address[1:] if step in _PART_MARKS]
    return all(any(scope.startswith(mark) for scope in scopes) for mark in marks)


def stored_orders(found: list[Holder]) -> list[list[Place]]:
    """The orders in which releases listed weights. A nested model's own `trainable` flag was often not saved."""
    places = [(holder, role) for holder in found for role in holder.roles or ()]
    return [
        sorted(places, key=lambda place: place[0].frozen or place[1] in STATISTICS),
        sorted(places, key=lambda place: place[1] in STATISTICS),
        places,
    ]


def _split_by_position(name: str, found: list[Holder], arrays: list[Array]) -> list[list[Array]]:
    orders = stored_orders(found)
    if len(orders[0]) != len(arrays) or any(holder.roles is None for holder in found):
        raise mismatch(f"layer {name!r} needs {len(orders[0])} arrays, and the file has {len(arrays)}")

    def agreement(order: list[Place]) -> int:
        pairs = list(zip(order, arrays, strict=True))
        return sum((stored_role(array) == role) + (holder.name in array.name) for (holder, role), array in pairs)

    position = {(id(holder), role): index for index, (holder, role) in enumerate(max(orders, key=agreement))}
    return [[arrays[position[id(holder), role]] for role in holder.roles or ()] for holder in found]
