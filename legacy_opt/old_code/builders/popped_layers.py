"""`model.layers.pop()`, with which scripts took the head off a base. tf_keras hands out a copy of the list."""

import traceback
import weakref
from collections.abc import Callable
from typing import SupportsIndex

import tf_keras
from tf_keras.layers import Layer

from legacy_opt import running_release
from legacy_opt.files import changes


class _Layers(list[Layer]):
    def __init__(self, layers: list[Layer], popped: list[Layer]) -> None:
        super().__init__(layer for layer in layers if layer not in popped)
        self._popped = popped

    def pop(self, index: SupportsIndex = -1) -> Layer:
        self._popped.append(super().pop(index))
        return self._popped[-1]

    def __delitem__(self, index: SupportsIndex | slice) -> None:
        self._popped += self[index] if isinstance(index, slice) else [self[index]]
        super().__delitem__(index)


def remembering(cls: type[tf_keras.Model], is_users: Callable[[str], bool]) -> property:
    """A `layers` for `cls`, for as long as the user's code runs. Only that code misses what it has popped."""
    original = cls.layers
    popped = weakref.WeakKeyDictionary[tf_keras.Model, list[Layer]]()

    def layers(model: tf_keras.Model) -> list[Layer]:
        found: list[Layer] = original.fget(model)
        is_sequential = isinstance(model, tf_keras.Sequential)
        change = changes.SEQUENTIALS_HAND_OUT_THEIR_LIST if is_sequential else changes.MODELS_HAND_OUT_THEIR_LIST
        origin = running_release.running()
        if origin and origin.has(change) and is_users(traceback.extract_stack(limit=2)[0].filename):
            return _Layers(found, popped.setdefault(model, []))
        return found

    return property(layers, original.fset)
