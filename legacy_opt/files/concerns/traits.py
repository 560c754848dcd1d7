"""The facts about a model that several conditions ask for."""

import functools
from collections.abc import Callable

from legacy_opt.files.changes import Change
from legacy_opt.files.config import catalog, functions, graph
from legacy_opt.files.config.masks import MaskFlow, trace_masks
from legacy_opt.files.config.tree import Layer
from legacy_opt.files.expressions.nodes import Node, ordered
from legacy_opt.files.source import Source
from legacy_opt.files.supplied import Supplied
from legacy_opt.files.training.objectives import Objective, Objectives
from legacy_opt.files.training.optimizers import Generation
from legacy_opt.files.weights.address import NthWeight
from legacy_opt.files.weights.binding import stored_role
from legacy_opt.files.weights.weight import Weight


def loss_class(loss: Objective) -> str:
    name = catalog.LOSS_ALIASES.get(loss.name, loss.name)
    return catalog.LOSS_FUNCTIONS.get(name, name)


def role_of(weight: Weight) -> str:
    """Inside a custom layer, the stored name may be all that tells."""
    return stored_role(weight.parts[0]) if isinstance(weight.address.role, NthWeight) else weight.address.role


class Traits:
    """What a model has that a change could touch. Each is worked out only if a change asks."""

    def __init__(self, source: Source, supplied: Supplied) -> None:
        self.source, self.supplied = source, supplied

    @functools.cached_property
    def masks(self) -> MaskFlow:
        return trace_masks(self.source.model, self.transparent)

    @functools.cached_property
    def transparent(self) -> set[Layer]:
        return functions.returning_their_input(self.source.model, self.supplied)

    @functools.cached_property
    def calls(self) -> list[graph.Call]:
        return graph.calls_within(self.source.model)

    @functools.cached_property
    def expressions(self) -> dict[Layer, object]:
        return functions.written_expressions(self.source.model, self.supplied)

    @property
    def unknown_lambdas(self) -> set[Layer]:
        return set(self.layers_of("Lambda")) - self.expressions.keys()

    @functools.cached_property
    def nodes(self) -> list[Node]:
        """The operations in the model's Lambda layers."""
        return [node for result in self.expressions.values() for node in ordered(result)]

    @property
    def operations(self) -> set[str]:
        return {node.op for node in self.nodes}

    @functools.cached_property
    def objectives(self) -> set[str]:
        compiled = self.source.objectives
        if compiled is None:
            return set()
        metrics = [metric for found in (*compiled.metrics, *compiled.weighted_metrics) for metric in found]
        return {loss_class(loss) for loss in compiled.losses if loss} | {metric.name for metric in metrics}

    @functools.cached_property
    def compiled(self) -> Objectives:
        return self.source.objectives or Objectives([])

    @functools.cached_property
    def has_metrics(self) -> bool:
        return any((*self.compiled.metrics, *self.compiled.weighted_metrics))

    @property
    def trains_a_table(self) -> bool:
        return any(role_of(weight) == "embeddings" for weight in self.source.trained)

    @property
    def is_compiled_for_weights(self) -> bool:
        return any((*self.compiled.weighted_metrics, *self.compiled.temporal))

    def optimizer_sets(self, generation: Generation, *keys: str) -> bool:
        chain = self.source.optimizer.chain if self.source.optimizer else []
        return any(part.generation is generation and all(map(part.settings.get, keys)) for part in chain)

    def losses_named(self, name: str) -> list[Objective]:
        return [loss for loss in self.compiled.losses if loss and loss_class(loss) == name]

    def layers_of(self, kind: str) -> list[Layer]:
        return [layer for layer in self.source.model.walk() if layer.kind == kind]


Conditions = dict[Change, Callable[[Traits], bool]]
"""For changes whose subject takes more words than a `Subject` has."""
