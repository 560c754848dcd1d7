"""What sample weights and class weights meant to a loss."""

from dataclasses import replace

from legacy_opt.files import changes
from legacy_opt.files.findings import Findings
from legacy_opt.files.origin import Origin
from legacy_opt.files.training.objectives import Objective
from migration.rules.losses import Ending, is_early_class, stock_loss
from migration.rules.recipe import COMPAT, HOSTED, Recipe

_TAKE_WEIGHTS_BY_SAMPLE = ("MeanOverNonzeroWeights", "MeanOverAllSteps")


def _old_divisor(new: Recipe, expects_weights: bool, findings: Findings, stock: bool) -> Recipe:
    """No file says whether `fit` got weights of zero, so a stock loss is only given up where that is likely."""
    if new.is_stock and (stock or not expects_weights):
        findings.note(
            "Samples whose weight is zero now count in the mean of the loss. If you pass such sample or class "
            "weights, wrap the loss in modern_opt.compat.MeanOverNonzeroWeights to keep its old size."
        )
        return new
    findings.applied("mean-over-nonzero-weights", "samples whose weight is zero do not count in the mean of the loss")
    return Recipe(COMPAT, "MeanOverNonzeroWeights", {"loss": new})


def _summed(new: Recipe, findings: Findings, stock: bool) -> Recipe:
    reason = "without sample weights, the loss of an image is summed over the batch"
    if stock:
        findings.drift(f"With the stock loss, the loss and its gradients are smaller. Before, {reason}.")
        return new
    findings.applied("sum-over-samples", reason)
    return Recipe(COMPAT, "SumOverSamples", {"loss": new})


def weigh_loss(
    new: Recipe, old: Objective, ending: Ending, origin: Origin, findings: Findings, *, stock: bool = False
) -> Recipe:
    """`new`, which computes the unweighted loss as `old` did, with the old meaning of weights too."""
    if origin.has(changes.ZERO_WEIGHTS_DO_NOT_COUNT):
        new = _old_divisor(new, ending.temporal, findings, stock)
    elif origin.has(changes.LOSS_IS_DIVIDED_BY_WEIGHTS) and not is_early_class(old, origin):
        findings.applied("mean-by-weights", "a weighted loss is divided by the sum of the weights")
        new = replace(new, config=new.config | {"reduction": "mean_with_sample_weight"})
    has_pixels = ending.rank is None or ending.rank > (2 if new.module == HOSTED else 3)
    sums = origin.has(changes.IMAGE_LOSSES_SUM_OVER_SAMPLES) and not (is_early_class(old, origin) or ending.temporal)
    if sums and has_pixels:
        new = _summed(new, findings, stock)
    rank = ending.rank or 0
    if rank == 2 and stock_loss(old).name in changes.CROSSENTROPIES and origin.has(changes.CLASS_WEIGHTS_REACH_SPLIT):
        data = " or validation_data" if origin.has(changes.CLASS_WEIGHTS_REACH_VALIDATION_DATA) else ""
        findings.note(f"If you pass class_weight, it no longer applies to the val_loss of validation_split{data}.")
    most_axes = 4 if origin.has(changes.SAMPLE_WEIGHTS_GET_AN_AXIS) else 3
    took_one_weight = rank > 2 and (rank <= most_axes or not origin.has(changes.EAGER_EXECUTION))
    took_fewer_axes = rank > 3 if ending.temporal else took_one_weight
    if took_fewer_axes and new.name not in _TAKE_WEIGHTS_BY_SAMPLE:
        shape = "(batch, steps)" if ending.temporal else "(batch,)"
        findings.note(
            f"For an output with steps or pixels, Keras 3 takes no sample weights of the shape {shape}. "
            "Repeat them to the shape of the output without its last axis."
        )
    return new
