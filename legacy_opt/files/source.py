"""The plain description that the reader makes of any old model."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from legacy_opt.files.config.tree import Model
from legacy_opt.files.containers.contents import Container
from legacy_opt.files.findings import Findings
from legacy_opt.files.origin import Origin
from legacy_opt.files.training.objectives import Objectives
from legacy_opt.files.training.optimizer_spec import OptimizerSpec
from legacy_opt.files.training.state import OptimizerState
from legacy_opt.files.weights.array import Array
from legacy_opt.files.weights.weight import Weight, trainable_by_flags


class FurtherOptimizer(NamedTuple):
    """One that a model's own `train_step` uses, as a GAN's does. `trained` has the weights that it has slots for."""

    spec: OptimizerSpec
    state: OptimizerState
    trained: list[Weight]


@dataclass
class Source:
    """An old model, whichever container it came in.

    Attributes:
        model: The architecture, in the spelling of late Keras 2.
        containers: The kind of file that held the architecture, then that of a separate file of weights.
        files: Every file that belongs to the source.
        objectives: The losses and metrics, if the model was compiled.
        findings: What reading changed, and what training needs but the file lacks.
        saved_again: Whether `legacy_opt` wrote the file, from a model of the older `origin`.
        other_parts: The origins of further parts, where a model was built around one that `legacy_opt` had loaded.
        candidates: All other releases that could have written the file.
        rivals: Among those, one for each other way of treating this model.
        path_in_checkpoint: The names that lead to the model, where a checkpoint holds it among other objects.
        objects: A line for each of those.
        listed_weights: `weights` as the old model listed them: once for each model or wrapper that shares one.
        bare_addons: The classes of Addons that the file names without their prefix.
        further: The optimizers beside that of `compile`, by the attribute that the model keeps each in.
        rnn_states: What each stateful RNN carried from its last batch, by one of its weights, unless that was zeros.
    """

    path: Path
    origin: Origin
    model: Model
    weights: list[Weight] = field(default_factory=list)
    containers: list[Container] = field(default_factory=list)
    files: list[Path] = field(default_factory=list)
    objectives: Objectives | None = None
    optimizer: OptimizerSpec | None = None
    state: OptimizerState = field(default_factory=OptimizerState)
    findings: Findings = field(default_factory=Findings)
    saved_again: bool = False
    other_parts: list[Origin] = field(default_factory=list)
    candidates: list[Origin] = field(default_factory=list)
    rivals: list[Origin] = field(default_factory=list)
    path_in_checkpoint: tuple[str, ...] = ()
    objects: list[str] = field(default_factory=list)
    listed_weights: list[Weight] = field(default_factory=list)
    bare_addons: list[str] = field(default_factory=list)
    further: dict[str, FurtherOptimizer] = field(default_factory=dict)
    rnn_states: dict[Weight, list[Array]] = field(default_factory=dict)

    @property
    def container_name(self) -> str:
        name = " with ".join(container.name for container in self.containers)
        return f"legacy_opt {name}" if self.saved_again and name == "H5" else name

    @property
    def trained(self) -> list[Weight]:
        """The weights that the optimizer trains, in its order. Of a custom layer, all are listed."""
        return trainable_by_flags(self.weights) if self.state.trained is None else self.state.trained

    @property
    def parameters(self) -> int:
        return sum(part.size for weight in self.weights for part in weight.parts)
