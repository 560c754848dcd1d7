"""The layout of weights in H5: one list for each layer of the outermost model."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from legacy_opt.errors import MigrationError
from legacy_opt.files import changes
from legacy_opt.files.config.tree import Model
from legacy_opt.files.containers.contents import left_behind
from legacy_opt.files.findings import Findings
from legacy_opt.files.origin import Origin
from legacy_opt.files.training.state import OptimizerState
from legacy_opt.files.weights import binding, order
from legacy_opt.files.weights.array import Array
from legacy_opt.files.weights.weight import Weight, first_of, mismatch

_KERAS_1_NAME = re.compile(r"(_[WUb](_\w)?|_gamma|^param_\d+)(:0)?$")


@dataclass
class FlatWeights:
    """One list of arrays for each layer that has any, and one for the optimizer.

    Attributes:
        of_model: The weights that the model held itself, outside its layers.
        by_name: Whether to take only the layers whose names the architecture has.
        is_separate: Whether the architecture comes from another file, or from code.
    """

    by_layer: dict[str, list[Array]]
    of_optimizer: list[Array]
    of_model: list[Array] = field(default_factory=list)
    by_name: bool = False
    is_separate: bool = False
    _skipped: list[str] = field(default_factory=list)
    _doubts: Findings = field(default_factory=Findings)

    def bind(self, model: Model, written_by: Origin) -> list[Weight]:
        lists = self._named_in(model) if self.by_name else self.by_layer
        weights = binding.bind(model, lists, keras1=written_by.has(changes.KERAS_1_SPELLING))
        if self.is_separate and not self.by_name:
            self._doubts.gap(*order.of_layers(model, lists))
        self._doubts.notes += order.within_models(model, lists, weights)
        return weights

    def _named_in(self, model: Model) -> dict[str, list[Array]]:
        by_layer = binding.owners_by_layer(model)
        needed = [name for name, found in by_layer.items() if any(owner.roles for owner in found)]
        if absent := [name for name in needed if name not in self.by_layer]:
            raise MigrationError(
                f"The file has no weights under the names {_some(absent)}, so those layers would stay untrained. "
                f"It has {_some(self.by_layer)}.",
                "Rename the layers, or end the architecture before the new ones and add those in Keras 3.",
            )
        self._skipped = [name for name in self.by_layer if name not in by_layer]
        return {name: arrays for name, arrays in self.by_layer.items() if name in by_layer}

    def gather(self, name: str, parts: dict[str, list[int]], own: list[int], zeros: dict[int, tuple[int, ...]]) -> None:
        """Make one list of all, for the subclassed model `name`.

        `parts` has the places in it of the weights of each of the model's layers, and `own` those of its own.
        `zeros` has the places and shapes of what starts afresh.
        """
        stored = self.by_layer
        if len(parts) != len(stored):
            raise mismatch(f"the model has weights in {_some(parts)}, and the file in {_some(stored)}")
        # Keras itself went by position, and the names that it makes up may differ.
        lists = [stored[key] for key in parts] if parts.keys() == stored.keys() else list(stored.values())
        found = {place: Array.holding("", np.zeros(shape, "float32")) for place, shape in zeros.items()}
        for key, places, arrays in zip([*parts, name], [*parts.values(), own], [*lists, self.of_model], strict=True):
            if len(places) != len(arrays):
                raise mismatch(f"{key!r} needs {len(places)} arrays, and the file has {len(arrays)}")
            found |= dict(zip(places, arrays, strict=True))
        self.by_layer, self.of_model = {name: [found[place] for place in sorted(found)]}, []

    def optimizer_state(self) -> OptimizerState:
        return OptimizerState(listed=list(self.of_optimizer))

    def report_leftovers(self, findings: Findings) -> None:
        findings.gap(*self._doubts.gaps)
        findings.notes += self._doubts.notes
        if self._skipped:
            findings.note(f"--by-name leaves out the weights of {', '.join(map(repr, self._skipped))}.")
        if self.of_model:
            findings.gap(left_behind([array.name for array in self.of_model]))

    def likely_backend(self) -> str | None:
        """TensorFlow's variable names end in `:0`, and Theano's do not."""
        names = self.names()
        if not names:
            return None
        return "tensorflow" if any(":" in name for name in names) else "theano"

    def arrays(self) -> list[Array]:
        return [array for arrays in self.by_layer.values() for array in arrays]

    def names(self) -> list[str]:
        return [array.name for array in self.arrays()]

    def is_of_keras1(self) -> bool:
        """That stored no version with weights alone, and had names such as `dense_1_W`."""
        return any(_KERAS_1_NAME.search(name) and "/" not in name for name in self.names())


def _some(names: Iterable[str]) -> str:
    return first_of(list(map(repr, names)), 10)
