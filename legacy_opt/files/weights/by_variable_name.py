"""Says which weight each array is, where a file knows only the names of variables, such as `dense_1/kernel`."""

import re
from collections import defaultdict
from collections.abc import Sequence

from legacy_opt.errors import MigrationError
from legacy_opt.files.config.tree import Model
from legacy_opt.files.weights.array import Array
from legacy_opt.files.weights.binding import STORED_AS, Owner, by_position, has_marks, stored_role
from legacy_opt.files.weights.owners import owners
from legacy_opt.files.weights.weight import Weight, mismatch

_DIRECTION = re.compile(r"^(forward|backward)_")


def bind(model: Model, arrays: Sequence[Array], *, in_order: bool) -> list[Weight]:
    """Arrays that no layer takes are left out. `in_order` says that those of one layer come as Keras listed them."""
    by_scope: dict[str, list[Array]] = defaultdict(list)
    for array in arrays:
        for scope in _spans(array):
            by_scope[scope].append(array)
    weights = []
    for owner in owners(model):
        if owner.roles is None:
            weights += _of_custom_layer(owner, by_scope.get(owner.name, []), in_order)
        else:
            weights += [owner.weight(role, _only_array(owner, role, by_scope)) for role in owner.roles]
    return weights


def _scopes(array: Array) -> list[str]:
    return array.name.split("/")[:-1]


def _spans(array: Array) -> list[str]:
    """The names of layers that it may mention. Those can contain slashes."""
    scopes = _scopes(array)
    spans = ["/".join(scopes[start:end]) for end in range(len(scopes) + 1) for start in range(end)]
    return list(dict.fromkeys([*spans, *(_DIRECTION.sub("", span) for span in spans)]))


def _only_array(owner: Owner, role: str, by_scope: dict[str, list[Array]]) -> Array:
    """A wrapper built its layer under its own name, so the names on the way count too, the nearest first."""
    for name in reversed(owner.names):
        found = [
            array
            for array in by_scope.get(name, ())
            if stored_role(array) in (role, STORED_AS.get(role)) and has_marks(owner, _scopes(array))
        ]
        for outer in owner.names:  # Nested models may repeat a name.
            found = [array for array in found if outer in _spans(array)] or found
        if len(found) == 1:
            return found[0]
        if found:
            listing = ", ".join(repr(array.name) for array in found[:4])
            raise mismatch(f"the {role} of layer {owner.name!r} could be any of {listing}")
    raise MigrationError(
        f"The file has no variable {owner.name}/{role}. It knows variables by name only, and has "
        f"{', '.join(sorted({_scopes(found[0])[0] for found in by_scope.values()})[:10]) or 'none of a layer'}.",
        "Give the layers the names that they had when the file was saved.",
    )


def _of_custom_layer(owner: Owner, arrays: list[Array], in_order: bool) -> list[Weight]:
    if len(arrays) > 1 and not in_order:
        raise MigrationError(
            f"The file does not keep the order of the {len(arrays)} weights of your layer {owner.name!r}.",
            "Restore it in a script under `keras-migrate run`, and call `model.save('model.h5')`.",
        )
    return by_position(owner, arrays)
