"""How far apart two results are, and how far they may be. `docs/verification.md` gives the reasons."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from legacy_opt.files.config.tree import Model
from migration.checking.data import Logs, Masks
from migration.checking.recording import WEIGHTED
from migration.checking.updates import ScaleState
from migration.reporting.report import Check

Place = tuple[str, np.ndarray, np.ndarray, np.ndarray | float]
"""A name, the reference's values, the converted ones, and the difference allowed."""

UPDATE_TOLERANCE = 1e-3
_ROUNDINGS = 3
_SHARE_OF_PROGRESS = 0.01
SPREAD_FACTOR = 10


class Precision(NamedTuple):
    """Allowed: `relative` times the value, plus `of_largest` times the largest value."""

    relative: float = 1e-4
    of_largest: float = 1e-5


def precision_of(model: Model) -> Precision:
    dtypes = {str(layer.settings.get("dtype")).removeprefix("mixed_") for layer in model.walk()}
    if "bfloat16" in dtypes:
        return Precision(8e-2, 2e-2)
    return Precision(1e-2, 2e-3) if "float16" in dtypes else Precision()


def distance(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Equal infinities, and NaN on both sides, are no difference. Any other mismatch is an infinite one."""
    if old.shape != new.shape:
        return np.array([np.inf])
    if old.dtype.kind in "OSU" or new.dtype.kind in "OSU":
        return np.where(old.astype(bytes) == new.astype(bytes), 0.0, np.inf)
    with np.errstate(invalid="ignore"):
        apart = np.abs(old.astype(float) - new.astype(float))
        same = (old == new) | ((old != old) & (new != new))
    return np.where(same, 0.0, np.nan_to_num(apart, nan=np.inf, posinf=np.inf))


def _size(values: np.ndarray) -> np.ndarray:
    return (
        np.nan_to_num(np.abs(values.astype(float)), nan=0.0, posinf=0.0)
        if values.dtype.kind not in "OSUiub"
        else np.zeros(values.shape)
    )


def measure(name: str, places: Iterable[Place]) -> Check:
    """The first place that fails, or else the one that comes closest."""
    closest, share, largest = (0.0, 0.0, ""), -1.0, 0.0
    for where, old, new, allowed in places:
        apart = np.ravel(distance(np.asarray(old), np.asarray(new)))
        if not apart.size:
            continue
        limits = (
            np.broadcast_to(np.ravel(allowed), apart.shape)
            if np.size(allowed) in (1, apart.size)
            else np.zeros(apart.shape)
        )
        shares = apart / np.maximum(limits, 1e-300).clip(min=np.where(np.isfinite(apart), apart, 0) * 1e-30)
        index = int(shares.argmax())
        largest = max(largest, float(apart.max()))
        if share <= 1 and shares[index] > share:
            closest, share = (float(apart[index]), float(limits[index]), where), shares[index]
    return Check(name, *closest, largest)


def predictions(
    names: Sequence[str],
    old: Sequence[Sequence[np.ndarray]],
    new: Sequence[Sequence[np.ndarray]],
    precision: Precision,
    noisy: Sequence[Sequence[np.ndarray]] = (),
) -> Iterator[Place]:
    """`noisy` is the reference again, with other rounding."""
    for batch, (wanted, got) in enumerate(zip(old, new, strict=True)):
        if len(wanted) != len(got):
            yield "the number of outputs", np.array(len(wanted)), np.array(len(got)), 0.0
        for index, (name, y, z) in enumerate(zip(names, wanted, got, strict=False)):
            spread = _size(distance(y, noisy[batch][index])).max(initial=0) if noisy else 0.0
            allowed = (
                precision.relative * _size(y) + precision.of_largest * _size(y).max(initial=0) + SPREAD_FACTOR * spread
            )
            yield f"output {name!r}", y, z, allowed


def with_lost_digits(
    coarse: Sequence[Sequence[np.ndarray]], fine: Sequence[Sequence[np.ndarray]]
) -> list[list[np.ndarray]]:
    """`coarse`, with the values of `fine` where a sigmoid could not tell the two apart.

    Early TensorFlow's is exact only to the rounding of 1, and gives 0 from -18 down. That shows in a batch that
    saturates the model. An output that is that small in every batch keeps its own digits.
    """
    found = [list(batch) for batch in coarse]
    for index, outputs in enumerate(zip(*coarse, strict=True)):
        rounding = np.finfo("float32").eps * min(1.0, max(_size(y).max(initial=0) for y in outputs))
        for batch, others in zip(found, fine, strict=True):
            if index < len(others) and batch[index].dtype.kind == "f" and batch[index].shape == others[index].shape:
                batch[index] = np.where(distance(batch[index], others[index]) <= rounding, others[index], batch[index])
    return found


def losses(
    old: Sequence[float], new: Sequence[float], precision: Precision, slack: Sequence[float] = ()
) -> Iterator[Place]:
    """Rounding makes two runs drift apart in proportion to how far they have moved."""
    progress = 0.0
    for step, (wanted, got) in enumerate(zip(old, new, strict=True)):
        progress = max(progress, float(_size(np.array(wanted - old[0]))))
        allowed = (
            precision.relative * float(_size(np.array(wanted)))
            + precision.of_largest / 10
            + _SHARE_OF_PROGRESS * progress
        )
        yield f"step {step + 1}", np.array(wanted), np.array(got), allowed + (slack[step] if slack else 0.0)


def masks(names: Sequence[str], old: Masks, new: Masks) -> Iterator[Place]:
    """To have no mask is to hide nothing."""
    for name, wanted, got in zip(names, old, new, strict=False):
        shape = next((mask.shape for mask in (wanted, got) if mask is not None), ())
        kept = [np.ones(shape) if mask is None else mask.astype(bool).astype(float) for mask in (wanted, got)]
        yield f"output {name!r}", kept[0], kept[1], 0.0


def logs(step: str, old: Logs, new: Logs, precision: Precision, noisy: Logs | None = None) -> Iterator[Place]:
    """The values that both sides report for one step. Most metrics are shares, whose largest value is 1."""
    for name in old:
        if name not in new or (name == "loss" and step != WEIGHTED):  # The plain loss has a check of its own.
            continue
        spread = _size(distance(old[name], noisy[name])) if noisy and name in noisy else 0.0
        floor = precision.of_largest / 10 if name.endswith("loss") else precision.of_largest
        allowed = precision.relative * _size(old[name]) + floor + SPREAD_FACTOR * spread
        yield f"{name!r} in {step}", old[name], new[name], allowed


def scale_states(old: Mapping[str, ScaleState], new: Mapping[str, ScaleState]) -> Iterator[Place]:
    for step, wanted in old.items():
        yield f"{step}, the loss scale", np.array(wanted.scale), np.array(new[step].scale), 0.0
        yield f"{step}, the step counter", np.array(wanted.steps), np.array(new[step].steps), 0.0


def update(
    where: str, old: tuple[np.ndarray, np.ndarray], new: tuple[np.ndarray, np.ndarray], *, each_value: bool = False
) -> Place:
    """One weight before and after a step, on each side. An update shows only to the rounding of its weight."""
    wanted, got = (after.astype(float) - before for before, after in (old, new))
    size = _size(wanted)
    typical = np.sqrt(np.mean(size**2)) if size.size else 0.0
    rounding = _ROUNDINGS * np.finfo(old[0].dtype).eps * np.maximum(_size(old[0]), _size(old[1]))
    return where, wanted, got, UPDATE_TOLERANCE * (size + typical * (1e-3 if each_value else 1)) + rounding + 1e-30
