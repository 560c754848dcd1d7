"""Says which weight each array is, where a file has one flat list for each layer of the outermost model."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import replace

from legacy_opt.errors import MigrationError
from legacy_opt.files.config.layers import STATISTICS, Family
from legacy_opt.files.config.tree import Model
from legacy_opt.files.weights import layouts, pairing, side_by_side, vocabularies
from legacy_opt.files.weights.address import NthWeight
from legacy_opt.files.weights.array import Array
from legacy_opt.files.weights.owners import WeightOwner, owners
from legacy_opt.files.weights.weight import Weight, mismatch

STORED_AS = {
    "adapt_mean": "mean", "adapt_variance": "variance", "carry_kernel": "W_carry", "carry_bias": "b_carry",
    "eps_learned": "learned_epsilon", "vector_u": "sn_u",
}  # fmt: skip
_PART_MARKS = {
    "forward_layer": "forward", "backward_layer": "backward", "_query_dense": "query", "_key_dense": "key",
    "_value_dense": "value", "_output_dense": "attention_output",
}  # fmt: skip
_COPIES = "data_dep_init"
"""The scope in which WeightNormalization keeps the first values of its layer."""
# Keras 1 listed kernel, recurrent kernel and bias for one gate after another.
_KERAS1_GATES = {"LSTM": (0, 2, 1, 3), "GRU": (0, 1, 2), "ConvLSTM2D": (0, 2, 1, 3)}

Owner = WeightOwner[None]
Place = tuple[Owner, str]


def owners_by_layer(model: Model) -> dict[str, list[Owner]]:
    """For each layer of the outermost model that may have weights, what holds them."""
    by_layer: dict[str, list[Owner]] = defaultdict(list)
    for owner in owners(model):
        if owner.roles != ():
            by_layer[str(owner.address.top)].append(owner)
    return dict(by_layer)


def bind(model: Model, lists: dict[str, list[Array]], *, keras1: bool) -> list[Weight]:
    """`lists` has the arrays of each layer that has any, in stored order."""
    by_layer, weights = owners_by_layer(model), []
    lists = vocabularies.take_idf_weights(model, lists)
    if _is_one_nested_model(by_layer, lists):
        ((name, arrays),) = lists.items()
        nested = [replace(owner, names=(name, *owner.names)) for found in by_layer.values() for owner in found]
        return _bind_list(name, nested, arrays, keras1)
    for name, arrays in _pair_with_layers(model, by_layer, lists).items():
        weights += _bind_list(name, by_layer[name], arrays, keras1)
    return weights


def _is_one_nested_model(by_layer: dict[str, list[Owner]], lists: dict[str, list[Array]]) -> bool:
    """Whether the weights were saved from a model around this one, such as a `multi_gpu_model`."""
    if len(lists) != 1 or lists.keys() & by_layer.keys():
        return False
    known = [sum(len(owner.roles or ()) for owner in found) for found in by_layer.values()]
    stored = len(next(iter(lists.values())))
    return len(by_layer) > 1 and stored >= sum(known) and 0 < max(known) < stored


def _pair_with_layers(
    model: Model, by_layer: dict[str, list[Owner]], lists: dict[str, list[Array]]
) -> dict[str, list[Array]]:
    required = [name for name, found in by_layer.items() if any(owner.roles for owner in found)]
    if set(required) <= lists.keys() <= by_layer.keys():
        return {name: lists[name] for name in by_layer if name in lists}
    if model.is_sequential and _is_flattened(model, lists):
        nested = {name: dict.fromkeys(owner.name for owner in found) for name, found in by_layer.items()}
        return {
            name: lists.get(name) or [array for inner in names for array in lists.get(inner, ())]
            for name, names in nested.items()
        }
    # Keras itself went by position, so the names in a separate weights file may differ.
    for names in (required, list(by_layer)):
        if len(names) == len(lists):
            return dict(zip(names, lists.values(), strict=True))
    raise side_by_side.other_layers({name: by_layer[name] for name in required}, lists)


def _is_flattened(model: Model, lists: dict[str, list[Array]]) -> bool:
    """Keras 1 stored the layers of a Sequential inside a Sequential as if they were the outer one's."""
    inner = {owner.name for owner in owners(model) if owner.roles}
    return inner == lists.keys() and any(layer.name not in inner for layer in model.layers)


def by_position(owner: Owner, arrays: list[Array]) -> list[Weight]:
    among = tuple((array.name, array.shape) for array in arrays)
    return [owner.weight(NthWeight(index, among=among), array) for index, array in enumerate(arrays)]


def _bind_list(name: str, found: list[Owner], arrays: list[Array], keras1: bool) -> list[Weight]:
    if len(found) == 1 and found[0].roles is None:
        return by_position(found[0], arrays)
    if keras1 and all(owner.roles is not None for owner in found):
        return _bind_keras1(name, found, arrays)
    owned = _split_by_name(found, arrays) or _halves(found, arrays) or _split_by_position(name, found, arrays)
    weights = []
    for owner, own in zip(found, owned, strict=True):
        if owner.roles is None:
            weights += by_position(owner, own)
        else:
            weights += [
                owner.weight(role, array) for role, array in zip(owner.roles, _by_role(owner, own), strict=True)
            ]
    return weights


def _wrong_count(name: str, needed: int, arrays: list[Array]) -> Exception:
    if "renorm_mean_weight" in map(stored_role, arrays):
        return MigrationError(
            f"Layer {name!r} has batch renormalization as it was to TensorFlow 1.14, which later releases changed.",
            "In the old environment, copy its first four weights to a layer without `renorm`, and save that model.",
        )
    return mismatch(f"layer {name!r} needs {needed} arrays, and the file has {len(arrays)}")


def _bind_keras1(name: str, found: list[Owner], arrays: list[Array]) -> list[Weight]:
    """Keras 1 named weights in many ways, so those of one layer go by position."""
    has_gates_apart = len(arrays) > sum(len(owner.roles or ()) for owner in found)
    gates = {owner: _KERAS1_GATES.get(owner.layer.class_name, (0,)) if has_gates_apart else (0,) for owner in found}
    places = [(owner, role) for owner in found for _ in gates[owner] for role in owner.roles or ()]
    places.sort(key=_trainable_first)
    if len(places) != len(arrays):
        raise _wrong_count(name, len(places), arrays)
    places = _in_the_order_of_names(places, arrays)
    weights = []
    for owner in found:
        for role in owner.roles or ():
            parts = [array for place, array in zip(places, arrays, strict=True) if place == (owner, role)]
            weight = owner.weight(role, *(parts[gate] for gate in gates[owner]))
            if len(parts) > 1:
                layouts.join_gates(weight)
            weights.append(weight)
    return weights


def _in_the_order_of_names(places: list[Place], arrays: list[Array]) -> list[Place]:
    """`places` as the layers in names such as `dense_1_W` follow each other, if those account for all.

    Keras 1 listed the weights of a frozen model last, and did not save its flag.
    """
    waiting = defaultdict[str, list[Place]](list)
    for owner, role in places:
        waiting["_".join([*_marks(owner), owner.name])].append((owner, role))
    patterns = {name: re.compile(rf"{re.escape(name)}_[A-Za-z]") for name in waiting}
    named = [
        max((name for name in waiting if patterns[name].match(array.name)), key=len, default="") for array in arrays
    ]
    if Counter(named) != {name: len(own) for name, own in waiting.items()}:
        return places
    return [waiting[name].pop(0) for name in named]


def stored_role(array: Array) -> str:
    """`kernel` for `dense/kernel_1:0`."""
    scope, _, name = array.name.rpartition("/")
    return ("first_" if scope.endswith(f"/{_COPIES}") else "") + re.sub(r"(_\d+)?(:\d+)?$", "", name)


def _by_role(owner: Owner, arrays: list[Array]) -> list[Array]:
    """The arrays in the order of `owner.roles`: by name where the names tell, and else as stored."""
    named = {stored_role(array): array for array in arrays}
    found = [named.get(role) or named.get(STORED_AS.get(role, role)) for role in owner.roles or ()]
    return [array for array in found if array] if all(found) else arrays


def _split_by_name(found: list[Owner], arrays: list[Array]) -> list[list[Array]] | None:
    """Give each array to the layer that its name mentions. Returns None unless that accounts for all."""
    if len(found) == 1:
        return [arrays] if len(arrays) == len(found[0].roles or ()) else None
    by_name: dict[str, list[int]] = defaultdict(list)
    for index, owner in enumerate(found):
        for name in owner.names:
            by_name[name].append(index)
    custom = [index for index, owner in enumerate(found) if owner.roles is None]
    # A reload into a used graph renamed `dense` to `dense_1`.
    spellings: tuple[Callable[[str], str], ...] = (str, lambda scope: re.sub(r"_\d+$", "", scope))
    for spelling in spellings:
        owned: list[list[Array]] = [[] for _ in found]
        for array in arrays:
            named = _named_owner(array, found, by_name, spelling)
            if named is None and len(custom) == 1:  # Its `get_config` may have left its name out.
                named = custom[0]
            if named is not None:
                owned[named].append(array)
        pairs = zip(found, owned, strict=True)
        is_complete = all(owner.roles is None or len(owner.roles) == len(own) for owner, own in pairs)
        if is_complete and sum(map(len, owned)) == len(arrays):
            return owned
    return None


def _halves(found: list[Owner], arrays: list[Array]) -> list[list[Array]] | None:
    """Those of a Bidirectional around a custom layer, where the names do not tell."""
    if [(owner.address.role, owner.roles) for owner in found] != [("forward_layer", None), ("backward_layer", None)]:
        return None
    forward, backward = arrays[: len(arrays) // 2], arrays[len(arrays) // 2 :]
    are_alike = [array.shape for array in forward] == [array.shape for array in backward]
    return [forward, backward] if are_alike else None


def _named_owner(
    array: Array, found: list[Owner], by_name: dict[str, list[int]], spelling: Callable[[str], str]
) -> int | None:
    scopes = array.name.split("/")[:-1]
    spans = ["/".join(scopes[start:end]) for end in range(len(scopes), 0, -1) for start in range(end)]
    for span in spans:  # Layer names may contain slashes.
        marked = [index for index in by_name.get(spelling(span), []) if has_marks(found[index], scopes)]
        if len(marked) > 1 and scopes[-1] in (span, _COPIES):  # A wrapper that builds its layer gives it its own name.
            marked = [index for index in marked if stored_role(array) in _stored_roles(found[index])]
        if len(marked) == 1:
            return marked[0]
    return None


def _stored_roles(owner: Owner) -> list[str]:
    return [name for role in owner.roles or () for name in (role, STORED_AS.get(role, role))]


def _marks(owner: Owner) -> list[str]:
    return [_PART_MARKS[str(step)] for step in owner.address.steps[1:] if step in _PART_MARKS]


def has_marks(owner: Owner, scopes: list[str]) -> bool:
    return all(any(scope.startswith(mark) for scope in scopes) for mark in _marks(owner))


def _trainable_first(place: Place) -> bool:
    owner, role = place
    return owner.frozen or role in STATISTICS


def _split_by_position(name: str, found: list[Owner], arrays: list[Array]) -> list[list[Array]]:
    """Releases listed weights in several orders. A nested model's own `trainable` flag was often not saved."""
    places = [(owner, role) for owner in found for role in owner.roles or ()]
    cells = [
        owner.layer.settings for owner in found if owner.layer.family is Family.CELL and owner.address.role != "cell"
    ]
    if len(places) > len(arrays) and any(cells.count(cell) > 1 for cell in cells):
        raise MigrationError(
            f"Layer {name!r} has fewer arrays than its cells need. It seems to stack one cell, as in `[cell] * 2`.",
            "Give the model from your code, with --build FILE.py:NAME.",
        )
    if len(places) != len(arrays) or any(owner.roles is None for owner in found):
        raise _wrong_count(name, len(places), arrays)
    orders = [sorted(places, key=_trainable_first), sorted(places, key=lambda place: place[1] in STATISTICS), places]
    orders.append(sorted(places, key=lambda place: place[0].frozen_inside or place[1] in STATISTICS))
    names = pairing.renumbered([array.name for array in arrays], {name for owner in found for name in owner.names[1:]})

    def agreement(order: list[Place]) -> int:
        return sum(
            (stored_role(array) == role) + (owner.name in stored) + (owner.name in stored.split("/"))
            for (owner, role), array, stored in zip(order, arrays, names, strict=True)
        )

    placed = dict(zip(max(orders, key=agreement), arrays, strict=True))
    return [[placed[owner, role] for role in owner.roles or ()] for owner in found]
