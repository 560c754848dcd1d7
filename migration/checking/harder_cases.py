"""What ordinary batches leave untried: full padding, metrics that are not all misses, sample weights, late steps."""

from contextlib import suppress

import keras
import numpy as np

from legacy_opt.files.config.masks import trace_masks
from legacy_opt.files.config.tree import Model
from legacy_opt.files.source import Source
from migration.building.objects import ObjectBuilder
from migration.checking import inputs
from migration.checking.boundaries import boundaries_of
from migration.checking.converted import Converted
from migration.checking.data import Batch, Data, has_metrics
from migration.checking.running import RunError, running_a_model
from migration.rules.plan import Plan
from modern_opt.compat.weighting import LossOfOldValues
from modern_opt.core.keras_private import mask_of

_WEIGHTS = (0.4, 2.6, 1.1, 0.7, 1.9)
"""None is 0, since standalone Keras left such samples out of its divisor, and their mean is not 1."""


def add(data: Data, source: Source, plan: Plan, converted: Converted, predictions: Batch) -> None:
    """`predictions` are those for the first batch. All cases have its shapes, so that they reuse its traces."""
    if _can_have_masks(source.model, converted.model):
        demands = inputs.demands_of(source.model)
        data.padded = fully_padded(data.batches[0], demands)
        data.has_padding = any(demand.padding is not None for demand in demands)
    if plan.training is None or not converted.model.compiled:
        return
    if data.targets and any(plan.training.losses):
        losses = ObjectBuilder().make(plan.training.losses)
        samples, may_be_masked = len(data.batches[0][0]), data.padded is not None
        data.sample_weights = _sample_weights(losses, data.targets, predictions, samples, may_be_masked)
        if has_metrics(source):
            data.near_targets = [half_right(t, y) for t, y in zip(data.targets, predictions, strict=True)]
    if converted.trained:
        data.boundaries = boundaries_of(source, converted.model.optimizer.get_config(), lifts=plan.lifts)


def _can_have_masks(old: Model, new: keras.Model) -> bool:
    flow = trace_masks(old)
    is_opaque = any(layer.needs_code for layer in old.walk())
    return bool(flow.reached) or any(flow.outputs) or is_opaque or any(mask_of(y) is not None for y in new.outputs)


def fully_padded(x: Batch, demands: list[inputs.Demands]) -> Batch:
    """The first row is padding in every input. Of the later rows, each input has one to itself, while they last."""
    padded = [array.copy() for array in x]
    fillers = [("" if array.dtype == object else demand.padding) for array, demand in zip(x, demands, strict=True)]
    chosen = [(array, filler) for array, filler in zip(padded, fillers, strict=True) if filler is not None]
    for row, (array, filler) in enumerate(chosen, 1):
        array[:1] = filler
        if len(chosen) > 1:
            array[row : row + 1] = filler
    return padded


def half_right(targets: np.ndarray, predictions: np.ndarray) -> np.ndarray:
    """The targets, with the model's own answer for every other sample. On random ones, most accuracies are 0."""
    if not (targets.ndim and predictions.ndim and len(targets) == len(predictions) and predictions.dtype.kind == "f"):
        return targets
    predictions = np.nan_to_num(predictions)
    if targets.size != predictions.size:
        answers = predictions.argmax(-1)
    elif predictions.shape[-1] > 1 and np.isin(targets, (0, 1)).all() and np.all(targets.sum(-1) == 1):
        answers = predictions.argmax(-1)[..., None] == np.arange(predictions.shape[-1])
    else:  # Adding 0 leaves no -0, which only the argmax of Keras 3 takes for less.
        answers = predictions > 0.5 if np.isin(targets, (0, 1)).all() else predictions.round() + 0.0
    near = targets.copy()
    if answers.size == targets.size:
        near[::2] = answers.reshape(targets.shape)[::2]
    return near


def _sample_weights(
    losses: list[keras.Loss | None], targets: Batch, predictions: Batch, samples: int, may_be_masked: bool
) -> Batch | None:
    """One weight for each sample. Keras 3 needs it repeated for each of the sample's steps or pixels."""
    if any(y.shape[:1] != (samples,) for y in predictions):
        return None
    found = []
    for index, (loss, t, y) in enumerate(zip(losses, targets, predictions, strict=True)):
        shape = y.shape[:-1]
        if loss is not None:
            with suppress(RunError), running_a_model():  # If it fails, so does the step, which reports that.
                shape = tuple(loss.call(*(keras.ops.convert_to_tensor(array, "float32") for array in (t, y))).shape)
        if not shape and may_be_masked:  # Keras 3 multiplies the weights with the mask.
            shape = y.shape[:-1][:2]
        if shape[:1] not in ((), (samples,)):
            return None
        if y.ndim == 2 and isinstance(loss, LossOfOldValues) and loss.reduction != "mean_with_sample_weight":
            shape = shape[:1]  # As `class_weight` gives them.
        weights = np.resize(np.roll(np.array(_WEIGHTS, "float32"), index), samples)
        found.append(weights.reshape(samples, *[1] * (len(shape) - 1)) * np.ones(shape, "float32"))
    return found
