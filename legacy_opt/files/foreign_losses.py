"""A loss object of tf.keras in standalone Keras, which chose its `accuracy` by the class of the loss."""

from collections.abc import Iterator

from legacy_opt.files.config.shapes import trace_shapes
from legacy_opt.files.findings import Problem
from legacy_opt.files.source import Source
from legacy_opt.files.training.objectives import Objective

_CHOOSE_A_MEASURE = ("BinaryCrossentropy", "SparseCategoricalCrossentropy")


def gaps(source: Source) -> Iterator[Problem]:
    compiled = source.objectives
    if compiled is None or not source.origin.standalone or source.saved_again:
        return
    if not any(map(_is_foreign, compiled.losses)):
        return
    shapes = trace_shapes(source.model).outputs
    for loss, plain, weighted, shape in zip(
        compiled.losses, compiled.metrics, compiled.weighted_metrics, shapes, strict=False
    ):
        has_accuracy = any(metric.name in ("acc", "accuracy") for metric in plain + weighted)
        if _is_foreign(loss) and has_accuracy and not (shape and shape[-1] == 1):
            yield Problem(
                "The loss was an object of tf.keras, which this Keras did not recognise. On an output of several "
                "values, its `accuracy` compared the places of the largest. It now fits the loss.",
                "The weights train as before. Do not compare the new accuracy with the old.",
                training_only=True,
            )


def _is_foreign(loss: Objective | None) -> bool:
    """Only those of tf.keras have this reduction."""
    return loss is not None and loss.name in _CHOOSE_A_MEASURE and loss.settings.get("reduction") == "auto"
