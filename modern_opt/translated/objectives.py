"""Translated losses and metrics."""

import json

import keras
import numpy as np
from keras import ops

from modern_opt.compat.weighting import LossOfOldValues, as_column, product
from modern_opt.core.keras_private import ON_TENSORFLOW, logits_of, mask_of, with_mask
from modern_opt.core.types import Tensor
from modern_opt.translated.functions import Traces
from modern_opt.translated.operations.values import supported, tensor
from modern_opt.translated.program import Program, array_of, register


def as_old_targets(y_true: Tensor, y_pred: Tensor) -> Tensor:
    return as_column(ops.cast(y_true, y_pred.dtype), y_pred)


def before_any_update(values: Tensor) -> Tensor:
    """The same values, on which their gradient now waits.

    That of a linear loss, such as Wasserstein's, needs no output. TensorFlow's graph optimizer then lets the step
    change the weights while the logged loss is still being computed from them.
    """
    if not (ON_TENSORFLOW and keras.backend.is_float_dtype(values.dtype)):
        return values
    return with_mask(ops.where(ops.isnan(values), values, values), mask_of(values))


def _arguments(y_true: Tensor, y_pred: Tensor, last_activation: str | None) -> list[Tensor]:
    """A cross-entropy in the old code went back to the logits of `last_activation`. Not every backend keeps those."""
    y_pred = ops.convert_to_tensor(y_pred)
    arguments = [as_old_targets(y_true, y_pred), y_pred]
    if last_activation is None:
        return arguments
    if (logits := logits_of(y_pred)) is not None:
        return [*arguments, logits]
    limits = np.finfo("float32")
    if last_activation == "softmax":
        return [*arguments, ops.log(ops.maximum(y_pred, limits.tiny))]
    inside = ops.clip(y_pred, limits.tiny, 1 - limits.epsneg)
    return [*arguments, ops.log(inside) - ops.log1p(-inside)]


@register
class TranslatedLoss(LossOfOldValues):
    """Args:
    old_name: What the old code called it.
    translation: JSON: the `traces` of the targets and the outputs, and of the logits if it has a `last_activation`.
    """

    def __init__(self, old_name: str, translation: str, **kwargs: object) -> None:
        super().__init__(**kwargs)
        self.old_name, self.translation = old_name, translation
        stored = json.loads(translation)
        self._traces, self._last_activation = Traces(old_name, stored["traces"]), stored["last_activation"]

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        return before_any_update(self._traces(*_arguments(y_true, y_pred, self._last_activation)))

    def get_config(self) -> dict[str, object]:
        return super().get_config() | {"old_name": self.old_name, "translation": self.translation}


class MeanOfOldValues(keras.metrics.Mean):
    """Weighs what an old metric function returned, as tf.keras did."""

    def weights_for(self, y_pred: Tensor, sample_weight: Tensor | None) -> Tensor | None:
        return product(*(None if x is None else ops.cast(x, self.dtype) for x in (mask_of(y_pred), sample_weight)))

    def add(self, values: Tensor, weights: Tensor | None) -> None:
        """Each value counts, where the stock class would count each sample. One for a batch counts as its weights."""
        values = ops.cast(values, self.dtype)
        if weights is not None:
            values, weights = product(values, ops.ones_like(weights)), product(weights, ops.ones_like(values))
        super().update_state(ops.reshape(values, (-1,)), None if weights is None else ops.reshape(weights, (-1,)))


@register
class TranslatedMetric(MeanOfOldValues):
    """The mean of an old metric function, or an old `Metric` with its own state.

    Args:
        old_name: What the old code called it.
        translation: As for a `TranslatedLoss`. A `Metric` also has the first values of its `state`, and the program
            of its `result`. Its traces return the new state, and may take weights as their last input.
    """

    def __init__(self, old_name: str, translation: str, **kwargs: object) -> None:
        super().__init__(**kwargs)
        self.old_name, self.translation = old_name, translation
        stored = json.loads(translation)
        self._traces, self._last_activation = Traces(old_name, stored["traces"]), stored["last_activation"]
        self._result = Program(stored["result"]) if "result" in stored else None
        self._first = tuple(map(array_of, stored.get("state", ())))
        self._state = [self.add_variable(first.shape, "zeros", supported(first.dtype.name)) for first in self._first]
        self.reset_state()

    def update_state(self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor | None = None) -> None:
        weights, arguments = self.weights_for(y_pred, sample_weight), _arguments(y_true, y_pred, self._last_activation)
        if self._result is None:
            self.add(self._traces(*arguments), weights)
            return
        new = self._traces.run(arguments if weights is None else [*arguments, weights], self._state)["assigned"]
        for variable, value in zip(self._state, new, strict=True):
            if value is not None:
                variable.assign(value)

    def result(self) -> Tensor:
        if self._result is None:
            return super().result()
        return self._result.run(list(map(ops.convert_to_tensor, self._state)))["outputs"][0]

    def reset_state(self) -> None:
        super().reset_state()
        for variable, first in zip(self._state, self._first, strict=True):
            variable.assign(tensor(first))

    def get_config(self) -> dict[str, object]:
        return super().get_config() | {"old_name": self.old_name, "translation": self.translation}
