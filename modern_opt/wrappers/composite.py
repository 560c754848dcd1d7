from collections.abc import Mapping, MutableMapping, Sequence

import keras
import numpy as np

from modern_opt.core import keras_private
from modern_opt.core.base import Optimizer
from modern_opt.core.types import Variable


class Composite(Optimizer):
    """An optimizer whose state includes that of others, which it keeps in attributes."""

    def parts(self) -> Sequence[keras.Optimizer]:
        raise NotImplementedError

    @property
    def variables(self) -> list[Variable]:
        return [*keras_private.own_variables(self), *(variable for part in self.parts() for variable in part.variables)]

    def exclude_from_weight_decay(
        self, var_list: Sequence[Variable] | None = None, var_names: Sequence[str] | None = None
    ) -> None:
        for part in self.parts():
            part.exclude_from_weight_decay(var_list, var_names)

    def set_weights(self, weights: Sequence[np.ndarray]) -> None:
        if len(weights) != len(self.variables):
            raise ValueError(f"Expected {len(self.variables)} arrays. Received: {len(weights)}")
        for variable, value in zip(self.variables, weights, strict=True):
            variable.assign(value)

    def save_own_variables(self, store: MutableMapping[str, np.ndarray]) -> None:
        # Keras saves each part by itself, as an attribute.
        for index, variable in enumerate(keras_private.own_variables(self)):
            store[str(index)] = variable.numpy()

    def load_own_variables(self, store: Mapping[str, np.ndarray]) -> None:
        own, saved = keras_private.own_variables(self), len(store.keys())
        before_build = 1 + any(variable.name == "learning_rate" for variable in own)
        if saved not in (before_build, len(own)):
            raise ValueError(f"{self.name} has {len(own)} variables, but {saved} were saved.")
        for index in range(saved):
            own[index].assign(store[str(index)])
