"""Under `--build`, the very losses and metrics of the script stand for those that a file describes only in part."""

from collections.abc import Mapping, Sequence
from typing import TypeVar

from legacy_opt.files.config.layer_shapes import Settings
from legacy_opt.files.config.tree import Model
from legacy_opt.files.config.unwrapping import plain_config
from legacy_opt.files.supplied import short_name
from legacy_opt.files.training.objectives import Objective, Objectives

OBJECTIVES = ("loss", "metrics", "weighted_metrics")
_OF_NO_EFFECT = ("name", "dtype", "trainable")
Listed = TypeVar("Listed", Objective, Objective | None)


def take(saved: Objectives, compiled: Settings, saved_as: Mapping[str, Objective], model: Model) -> None:
    """`saved_as` tells how Keras would have saved each of the user's objects in `compiled`, the script's settings."""
    built = Objectives.parse(plain_config({key: compiled.get(key) for key in OBJECTIVES}), model)

    def pair(in_the_file: list[Listed], in_the_script: Sequence[Listed]) -> None:
        for index, (old, new) in enumerate(zip(in_the_file, in_the_script, strict=False)):
            if old and new and new.name in saved_as and _describes(old, saved_as[new.name]):
                in_the_file[index] = Objective(new.name, wrapper=old.wrapper)

    pair(saved.losses, built.losses)
    for old, new in zip(saved.metrics, built.metrics, strict=False):
        pair(old, new)
    for old, new in zip(saved.weighted_metrics, built.weighted_metrics, strict=False):
        pair(old, new)


def _describes(saved: Objective, own: Objective) -> bool:
    """Where their settings disagree, the script has changed since, and the file is right."""
    old, new = saved.arguments or {}, own.arguments or {}
    agree = all(key in new and new[key] == value for key, value in old.items() if key not in _OF_NO_EFFECT)
    return agree and own.name in (saved.name, short_name(saved.name))
