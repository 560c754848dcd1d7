"""The methods of the user's optimizer that `fit` called in some releases, and not in others."""

from collections.abc import Iterator

import tf_keras

from legacy_opt.files import changes
from legacy_opt.files.findings import Problem
from legacy_opt.files.origin import Origin
from legacy_opt.files.source import Source
from legacy_opt.loading.user_code import UserCode, own_member

_FOR_GRADIENTS = ("_compute_gradients", "_get_gradients", "_transform_loss")
_ON_GRADIENTS = ("_transform_unaggregated_gradients", "_transform_gradients")
_CALLED_TODAY = {
    "_aggregate_gradients": changes.OPTIMIZERS_AGGREGATE,
    **dict.fromkeys((*_FOR_GRADIENTS, *_ON_GRADIENTS), changes.FIT_CALLS_MINIMIZE),
}


def _classes(source: Source, code: UserCode, base: type) -> list[type]:
    names = [part.name for part in source.optimizer.chain] if source.optimizer else []
    found = [code.find(name) for name in names if code.supplied.has(name)]
    return [cls for cls in found if isinstance(cls, type) and issubclass(cls, base)]


def _changed(origin: Origin) -> dict[str, bool]:
    """Each method that `origin` treated otherwise than tf_keras does, and whether it called it."""
    changed = {name: False for name, change in _CALLED_TODAY.items() if not origin.has(change)}
    if not origin.has(changes.EAGER_EXECUTION):  # Only `apply_gradients` has changed there.
        return {name: False for name in changed if name not in _FOR_GRADIENTS}
    if origin.has(changes.OPTIMIZERS_AGGREGATE) and not origin.has(changes.FIT_CALLS_MINIMIZE):
        changed["_clip_gradients"] = True
    return changed


def gaps(source: Source, code: UserCode) -> Iterator[Problem]:
    for cls in _classes(source, code, tf_keras.optimizers.legacy.Optimizer):
        for name, was_called in _changed(source.origin).items():
            if own_member(cls, name):
                then, now = ("called", "no longer does") if was_called else ("did not call", "does now")
                yield Problem(
                    f"`fit` {then} `{cls.__name__}.{name}` in this release, and {now}.",
                    "Do that work in its `apply_gradients`." if was_called else "Rename or remove that method.",
                    training_only=True,
                )


def left_out_by_lifting(source: Source, code: UserCode) -> list[str]:
    """A note on each method by which `fit` got its gradients. The check shows whether it changed them."""
    origin = source.origin
    if not origin.has(changes.EAGER_EXECUTION):
        earlier: tuple[str, ...] = ("get_updates", "get_gradients")
    else:
        earlier = ("minimize", *_FOR_GRADIENTS) if origin.has(changes.FIT_CALLS_MINIMIZE) else ()
    by_base = {
        tf_keras.optimizers.legacy.Optimizer: earlier,
        tf_keras.optimizers.Optimizer: ("minimize", "compute_gradients"),
    }
    return [
        f"Keras 3 computes the gradients itself, without `{cls.__name__}.{name}`. "
        "If that method changes them, do so in `apply_gradients` instead."
        for base, names in by_base.items()
        for cls in _classes(source, code, base)
        for name in names
        if own_member(cls, name)
    ]
