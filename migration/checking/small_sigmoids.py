"""Finds training that hung on the last digits of an old sigmoid, which neither side of the check repeats."""

from collections.abc import Iterator, Sequence

import numpy as np

from legacy_opt.files import changes
from legacy_opt.files.concerns.traits import loss_class
from legacy_opt.files.config import outputs
from legacy_opt.files.source import Source
from migration.checking.data import Batch

_SMALL = 1e-5
"""Below it, an error of 1e-7 is more than a hundredth."""


def doubts(source: Source, predictions: Sequence[Batch]) -> Iterator[str]:
    """Only a Poisson loss carries that error into its gradient. In the others with a logarithm, it cancels."""
    is_coarse = any(origin.has(changes.SIGMOID_IS_COARSE) for origin in (source.origin, *source.candidates))
    if not (is_coarse and source.objectives):
        return
    names, refs = outputs.output_names(source.model), outputs.output_refs(source.model)
    by_output = zip(*predictions, strict=True)
    for name, ref, loss, batches in zip(names, refs, source.objectives.losses, by_output, strict=False):
        is_magnified = (
            loss and loss_class(loss) == "Poisson" and outputs.final_activation(source.model, ref) == "sigmoid"
        )
        if is_magnified and (least := min(np.min(values, initial=1) for values in batches)) < _SMALL:
            yield (
                f"Output {name!r} gets as small as {least:.1g}, where its Poisson loss magnifies rounding that is not "
                f"repeated here. {changes.SIGMOID_IS_COARSE.what} Try your own inputs with --data, or --reference auto."
            )
