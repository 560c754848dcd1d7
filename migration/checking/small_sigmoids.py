"""Finds the outputs that get small enough for the last digits of an old sigmoid to matter."""

from collections.abc import Iterator, Sequence

import numpy as np

from legacy_opt.files import changes, coarse_sigmoids
from legacy_opt.files.source import Source
from migration.checking.data import Batch


def doubts(source: Source, predictions: Sequence[Batch]) -> Iterator[str]:
    for index, name in coarse_sigmoids.magnifying(source).items():
        least = min(np.min(batch[index], initial=1) for batch in predictions)
        if least < coarse_sigmoids.SMALL:
            yield (
                f"Output {name!r} gets as small as {least:.1g}, where its Poisson loss magnifies rounding that is not "
                f"repeated here. {changes.SIGMOID_IS_COARSE.what} Try your own inputs with --data, or --reference auto."
            )
