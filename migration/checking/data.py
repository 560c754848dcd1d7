"""The batches that both sides of a check run on."""

import re
import zipfile
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from legacy_opt.errors import MigrationError
from legacy_opt.files.config.inputs import InputSpec
from legacy_opt.files.source import Source
from legacy_opt.paths import PathLike
from migration.checking import inputs
from migration.checking.boundaries import Boundaries
from migration.checking.running import RunError, running_a_model

Batch = list[np.ndarray]
Masks = list[np.ndarray | None]
Logs = dict[str, np.ndarray]
"""The loss and the metrics of one step, by the names that Keras reports them under."""
Nested = object
"""One tensor or array, or a list or a dictionary of them, as a model takes its inputs and targets."""
_SAMPLES_A_BATCH = 32
_MAX_SAMPLES = 1024
_FORM = (
    "Save it with `np.savez(path, x0=first_input, ...)`, "
    "optionally with targets `t0, ...` and old predictions `y0, ...`."
)


class NoValidInputError(Exception):
    """The model ran on none of the synthetic inputs."""


@dataclass
class Data:
    """What both sides get.

    Attributes:
        batches: The first is the one to train on, with `targets`.
        recorded: The user's predictions for each batch.
        sparse_tables: Whether the seeded gradient of an embedding table has only some of its rows.
        padded: For a model that can have masks, a batch with fully padded rows.
        has_padding: False where only the user's code knows what padding is, so that `padded` has none.
        near_targets: For a model with metrics, targets of which it gets half right.
        sample_weights: For each output, in the shape of its loss before the mean.
    """

    batches: list[Batch]
    targets: Batch | None = None
    recorded: list[Batch] = field(default_factory=list)
    note: str | None = None
    sparse_tables: bool = False
    padded: Batch | None = None
    has_padding: bool = False
    near_targets: Batch | None = None
    sample_weights: Batch | None = None
    boundaries: Boundaries = field(default_factory=Boundaries)


def flat_logs(logs: Mapping[str, object], to_numpy: Callable[[object], np.ndarray]) -> Logs:
    """A metric may give a dictionary of results, which Keras reports as if each were a metric."""
    found: Logs = {}
    for name, value in logs.items():
        found |= flat_logs(value, to_numpy) if isinstance(value, Mapping) else {name: np.ravel(to_numpy(value))}
    return found


def is_long(x: Batch) -> bool:
    """Whether a recurrent model gets through these sequences sooner traced than eagerly."""
    return any(array.ndim > 1 and array.shape[1] > 16 for array in x)


def synthetic(
    source: Source, specs: Sequence[InputSpec], predict: Callable[[Batch], Batch]
) -> tuple[Data, list[Batch]]:
    """The first candidates that the model runs on, the liveliest first, and its predictions for them."""
    failure: RunError | None = None
    for batches in inputs.candidates(source, specs):
        try:
            with running_a_model():
                predictions = [predict(batch) for batch in batches]
        except RunError as error:  # Too small for the model's pooling, perhaps.
            failure = error
            continue
        if all(y.size for y in predictions[0]):
            best = max(range(len(batches)), key=lambda index: inputs.liveliness(predictions[index]))
            for found in (batches, predictions):
                found.insert(0, found.pop(best))
            return Data(batches, targets_for(source, predictions[0])), predictions
    raise NoValidInputError(failure or "its outputs were empty")


def has_metrics(source: Source) -> bool:
    objectives = source.objectives
    return objectives is not None and any((*objectives.metrics, *objectives.weighted_metrics))


def targets_for(source: Source, predictions: Batch, as_sparse: Collection[str] = ()) -> Batch | None:
    """The losses in `as_sparse` get class numbers, whatever their names suggest."""
    if source.objectives is None:
        return None
    random = np.random.default_rng(1)
    names = [loss.name if loss else "" for loss in source.objectives.losses]
    names = ["sparse" if name in as_sparse else name for name in names]
    return [inputs.target_for(name, y, random) for name, y in zip(names, predictions, strict=False)]


def _read(path: PathLike) -> dict[str, Batch]:
    try:
        with np.load(path, allow_pickle=False) as archive:
            arrays = dict(archive)
    except (OSError, ValueError, TypeError, EOFError, zipfile.BadZipFile) as error:
        reason = (
            error.strerror
            if isinstance(error, OSError) and error.strerror
            else "it is not an .npz file of plain arrays"
        )
        raise MigrationError(f"--data {path} cannot be read: {reason}.", _FORM) from error
    found: dict[str, Batch] = {kind: [] for kind in "xty"}
    for kind, batch in found.items():
        while f"{kind}{len(batch)}" in arrays:
            array = arrays.pop(f"{kind}{len(batch)}")
            batch.append(array.astype(object) if array.dtype.kind in "US" else array)
    if stray := [name for name in arrays if re.fullmatch(r"[xty]\d*", name)]:
        raise MigrationError(f"--data {path} has {stray[0]!r}, but arrays are numbered from 0 without gaps.", _FORM)
    return found


def from_file(path: PathLike, specs: Sequence[InputSpec], output_count: int) -> Data:
    found = _read(path)
    counts = {"x": len(specs), "t": output_count, "y": output_count}
    for kind, batch in found.items():
        if len(batch) != counts[kind] and (batch or kind == "x"):
            raise MigrationError(
                f"--data {path} has {len(batch)} arrays named {kind}0, {kind}1, ..., "
                f"and the model needs {counts[kind]}.",
                _FORM,
            )
    for index, (x, (shape, dtype)) in enumerate(zip(found["x"], specs, strict=True)):
        fits = x.ndim == len(shape) and all(
            want in (None, got) for want, got in zip(shape[1:], x.shape[1:], strict=False)
        )
        if not fits or (x.dtype == object) != (dtype == "string"):
            raise MigrationError(
                f"x{index} in {path} is {x.dtype} of shape {x.shape}, and the model takes {dtype} of shape {shape}.",
                _FORM,
            )
        found["x"][index] = x if dtype in ("string", "bfloat16") else x.astype(dtype)
    total, fixed = len(found["x"][0]), specs[0][0][0]
    if not total or any(len(array) != total for array in found["x"] + found["t"] if array.ndim) or total % (fixed or 1):
        raise MigrationError(
            f"The arrays in {path} are empty, differ in length, or do not fill batches of {fixed or 1}.", _FORM
        )
    # Outputs that are not one for each sample cannot be cut into batches.
    size = fixed or (_SAMPLES_A_BATCH if all(y.shape[:1] == (total,) for y in found["y"]) else total)
    parts = {
        kind: [
            [a if size == total else a[start : start + size] for a in batch]
            for start in range(0, min(total, _MAX_SAMPLES), size)
        ]
        for kind, batch in found.items()
    }
    note = (
        f"The check used the first {_MAX_SAMPLES:,} of the {total:,} samples in --data."
        if total > max(_MAX_SAMPLES, size)
        else None
    )
    return Data(parts["x"], parts["t"][0] or None, parts["y"] if found["y"] else [], note)
