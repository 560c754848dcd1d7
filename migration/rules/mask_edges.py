"""Ends a mask, or lets it go on, where the old layer did and the Keras 3 one would not."""

import itertools

from legacy_opt.files import changes
from legacy_opt.files.config import functions, graph, lambda_masks, outputs
from legacy_opt.files.config.masks import trace_masks
from legacy_opt.files.config.tree import Layer, Model
from legacy_opt.files.expressions import history
from legacy_opt.files.findings import Findings
from legacy_opt.files.origin import Origin
from legacy_opt.files.source import Source
from legacy_opt.files.supplied import Supplied
from migration.rules import expressions
from migration.rules.recipe import ModelRecipe, Recipe, Step


def _drops_mask(kind: str | None, origin: Origin) -> bool:
    """Whether the old class ended a mask that the Keras 3 one passes on."""
    if kind == "ReLU":
        return not origin.has(changes.RELU_PASSES_MASK)
    if kind == "Layer":
        return not origin.has(changes.UNCHANGED_TENSORS_KEEP_MASKS)
    return kind in ("Identity", "Normalization", "Rescaling")


class MaskPlanner:
    def __init__(self, source: Source, supplied: Supplied, findings: Findings) -> None:
        self._origin, self._findings = source.origin, findings
        self._transparent: set[Layer] = set()
        if source.origin.has(changes.UNCHANGED_TENSORS_KEEP_MASKS):
            self._transparent = functions.returning_their_input(source.model, supplied)
        self.flow = trace_masks(source.model, self._transparent)

    def keep(self, layer: Layer, expression: Recipe, result: object) -> None:
        """Let the `expression` for a Lambda or op layer pass masks on, as its `mask=` did, or its very input."""
        if layer not in self.flow.reached:
            return
        places = history.inputs_returned(result, functions.dtype_of(layer))
        if handed_on := lambda_masks.handed_on(layer):
            expression.config["masks_from"] = handed_on
        elif places and layer in self._transparent:
            expression.config["masks_from"] = places
            self._findings.applied("kept-mask", "a tensor that is returned as it is keeps its mask", layer.name)

    def drop_before(self, model: ModelRecipe, call: graph.Call) -> graph.Call:
        """Add a step that ends the mask, if `call` needs one. Returns the call as it goes on from there."""
        layer = call.layer
        if layer not in self.flow.reached or not _drops_mask(layer.kind, self._origin):
            return call
        self._findings.applied("dropped-mask", "the mask ends here; Keras 3 passes it on", layer.name)
        before = expressions.without_mask(f"{model.names[layer.name]}_unmasked_{call.number}")
        model.steps.append(Step(call.key, before, call.inputs, {}))
        own = (graph.Ref(*call.key, index) for index in itertools.count())
        return call._replace(inputs=graph.map_refs(lambda _: next(own), call.inputs))

    def drop_after(self, model: ModelRecipe, call: graph.Call) -> None:
        """Add a step that ends the masks on the outputs of `call`, if its release lost them."""
        layer = call.layer
        if not layer.ends_masks:
            return
        self._findings.applied("lost-mask", "this release lost the mask here", layer.name)
        count = len(outputs.output_refs(layer)) if isinstance(layer, Model) else 1
        own = [graph.Ref(*call.key, index) for index in range(count)]
        after = expressions.without_mask(f"{model.names[layer.name]}_unmasked_{call.number}")
        model.steps.append(Step(call.key, after, own[0] if count == 1 else own, {}))
