"""Translated functions of tensors alone."""

import json
from collections.abc import Sequence
from typing import Self

import keras
from keras import ops

from modern_opt.core.types import Tensor
from modern_opt.translated import specs
from modern_opt.translated.program import Program, Stored, register


class Traces:
    """One function, as a program for each set of shapes that it was called with.

    Args:
        stored: `[{"inputs": [{"shape": ..., "dtype": ...}, ...], "program": ...}, ...]`. The first that fits is run.
    """

    def __init__(self, name: str, stored: Sequence[Stored]) -> None:
        self._name, self._traces = name, [(trace["inputs"], Program(trace["program"])) for trace in stored]

    def run(self, tensors: Sequence[Tensor], state: Sequence[Tensor] = ()) -> dict[str, list[Tensor]]:
        for inputs, program in self._traces:
            if specs.fits(tensors, inputs):
                return program.run([*specs.cast_to(tensors, inputs), *map(ops.convert_to_tensor, state)])
        raise specs.no_fit(self._name, tensors, [inputs for inputs, _ in self._traces])

    def __call__(self, *tensors: Tensor) -> Tensor:
        return self.run(tensors)["outputs"][0]


class _OfOneTensor:
    """Args:
    old_name: What the old code called it.
    translation: The JSON of its `Traces`.
    """

    def __init__(self, old_name: str, translation: str) -> None:
        self.old_name, self.translation = old_name, translation
        self._traces = Traces(old_name, json.loads(translation))

    def __call__(self, x: Tensor) -> Tensor:
        return self._traces(ops.convert_to_tensor(x))

    def get_config(self) -> dict[str, str]:
        return {"old_name": self.old_name, "translation": self.translation}

    @classmethod
    def from_config(cls, config: dict[str, str]) -> Self:
        return cls(**config)


@register
class TranslatedActivation(_OfOneTensor):
    def __call__(self, x: Tensor) -> Tensor:
        return keras.KerasTensor(x.shape, x.dtype) if isinstance(x, keras.KerasTensor) else super().__call__(x)


@register
class TranslatedRegularizer(_OfOneTensor, keras.regularizers.Regularizer):
    pass


@register
class TranslatedConstraint(_OfOneTensor, keras.constraints.Constraint):
    pass


@register
class TranslatedSchedule(_OfOneTensor, keras.optimizers.schedules.LearningRateSchedule):
    pass
