"""The weighted metrics that Keras 2.3 summed over steps or pixels.

It divided the weighted values by the sum of the weights, but first repeated the weights only if just one axis was
missing, and TensorFlow knew its size. Where `fit` got no weights, it made ones.
"""

from collections.abc import Sequence

from legacy_opt.files.config import catalog

_KEEP_LAST_AXIS = ("RootMeanSquaredError", "Accuracy")
_MEANS = {
    *(name for name in catalog.METRICS if not name[0].isupper()),
    *catalog.LOSS_ALIASES,
    *(catalog.METRICS & catalog.LOSSES),
    *_KEEP_LAST_AXIS,
    *(name for name in catalog.METRICS if name.endswith("Accuracy")),
    "LogCoshError",
}


def is_a_mean(name: str | None) -> bool:
    """Whether this built-in metric is a mean over values, and no count."""
    return name in _MEANS


def keeps_last_axis(name: str | None) -> bool:
    """Whether it weighs each value of an output, and not a mean over its last axis."""
    return name in _KEEP_LAST_AXIS


def unweighted_axes(name: str | None, shape: Sequence[int | None], *, by_step: bool) -> Sequence[int | None]:
    """The sizes of those axes of the metric's values that the weights lack, for an output of this shape."""
    return shape[1 + by_step : None if keeps_last_axis(name) else -1]


def are_summed(axes: Sequence[int | None]) -> bool:
    return len(axes) > 1 or None in axes
