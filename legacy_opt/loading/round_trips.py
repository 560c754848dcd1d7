"""Objects of the user's that come back from their configs with other settings than they saved.

A constructor that keeps `1 - rate`, beside a `get_config` that returns what it kept, changes the rate with each load.
Keras's own `load_model` did so without a word, and both sides of the check would too.
"""

import inspect
from collections.abc import Iterator

import numpy as np
import tf_keras

from legacy_opt import tf_private
from legacy_opt.files.config.layer_shapes import Settings
from legacy_opt.files.findings import Problem
from legacy_opt.loading import habits, own_layers
from legacy_opt.loading.user_code import WITHOUT_EFFECT, functions_of, is_a_layer

_FLOAT32_ROUNDING = 1e-6


def of_layers(model: tf_keras.Model) -> Iterator[Problem]:
    """Call this once `model` has its weights, which a config may quote."""
    for layer in tf_private.all_layers(model):
        yield from gaps(layer, own_layers.MADE_FROM.get(layer, {}))


def gaps(made: object, saved: Settings) -> Iterator[Problem]:
    cls = type(made)
    keys = [key for key, value in saved.items() if _is_comparable(cls, value) and _is_the_users(cls, key)]
    try:
        again = made.get_config() if keys else {}  # type: ignore[attr-defined]
    except Exception:  # The object runs without a `get_config` that works today, and there is nothing to compare.
        return
    for key in keys:
        if _is_comparable(cls, again.get(key)) and _differ(saved[key], again[key]):
            yield Problem(
                f"{cls.__name__} saved `{key}` as {_shown(saved[key])}, and has {_shown(again[key])} when it is made "
                "from that config. So it is no longer the object that was saved.",
                f"Give the class a `from_config` after which its `get_config` returns the saved `{key}`.",
                training_only=not is_a_layer(cls),
            )


def _is_comparable(cls: type, value: object) -> bool:
    """Of strings, only the class's own words: Keras has renamed some of its functions."""
    if isinstance(value, str):
        return any(habits.has_the_word(method, value) for method in functions_of(cls))
    return _numbers(value) is not None


def _differ(saved: object, again: object) -> bool:
    old, new = _numbers(saved), _numbers(again)
    if old is None or new is None:
        return old is new and saved != again
    return old.shape == new.shape and not np.allclose(old, new, rtol=_FLOAT32_ROUNDING, atol=0, equal_nan=True)


def _is_the_users(cls: type, key: str) -> bool:
    """Keras's base classes spell some of their own settings otherwise today."""
    return not WITHOUT_EFFECT.fullmatch(key) and any(
        habits.has_the_word(method, key) or key in inspect.signature(method).parameters for method in functions_of(cls)
    )


def _numbers(value: object) -> np.ndarray | None:
    items = np.array(value, object) if isinstance(value, list | tuple | np.ndarray) else np.array([value], object)
    is_numeric = items.size and all(isinstance(item, int | float | np.number) for item in items.flat)
    return items.astype("float64") if is_numeric else None


def _shown(setting: object) -> str:
    if (values := _numbers(setting)) is None:
        return repr(setting)
    return ", ".join(f"{value:.6g}" for value in values.flat[:4]) + (", ..." if values.size > 4 else "")
