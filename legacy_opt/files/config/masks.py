"""Which layers a mask could reach in Keras 2. Erring toward "could" only costs a stock class."""

from collections.abc import Collection
from dataclasses import dataclass, field

from legacy_opt.files.config import graph, lambda_masks
from legacy_opt.files.config.layers import Masks
from legacy_opt.files.config.tree import Layer, Model


@dataclass
class MaskFlow:
    """Where masks go.

    Attributes:
        reached: The layers that can get one, apart from the two directions inside a Bidirectional.
        with_state: The layers that get several tensors, such as an initial state, with a mask or without.
        leaving_models: The nested models that can pass one on.
        outputs: For each flattened output, whether it can have one.
    """

    reached: set[Layer] = field(default_factory=set)
    with_state: set[Layer] = field(default_factory=set)
    leaving_models: set[Layer] = field(default_factory=set)
    outputs: list[bool] = field(default_factory=list)


def trace_masks(model: Model, transparent: Collection[Layer] = ()) -> MaskFlow:
    """`transparent` layers pass a mask on, though their class does not."""
    tracer = _Tracer(transparent)
    tracer.flow.outputs = tracer.through_model(model, False)
    return tracer.flow


class _Tracer:
    def __init__(self, transparent: Collection[Layer]) -> None:
        self._transparent, self.flow = transparent, MaskFlow()

    def through_model(self, model: Model, masked: bool) -> list[bool]:
        network = graph.graph_of(model)
        state = {ref.key: masked for ref in graph.refs_in(network.inputs)}
        for call in network.calls:
            is_given = any(call.kwargs.get(key) is not None for key in ("mask", "attention_mask"))
            arrives = is_given or any(state[ref.key] for ref in call.refs)
            if len(call.refs) > 1:
                self.flow.with_state.add(call.layer)
            state[call.key] = self._through_layer(call.layer, arrives) and not call.layer.ends_masks
        return [state[ref.key] for ref in graph.refs_in(network.outputs)]

    def _through_layer(self, layer: Layer, masked: bool) -> bool:
        """Whether a mask could leave the layer."""
        if masked:
            self.flow.reached.add(layer)
        if isinstance(layer, Model):
            if leaves := any(self.through_model(layer, masked)):
                self.flow.leaving_models.add(layer)
            return leaves
        inner = [self._through_layer(child, masked) for child in layer.children]
        if layer.kind == "Bidirectional":  # It hands the mask to them itself.
            self.flow.reached.difference_update(layer.children)
        if lambda_masks.needs_code(layer):
            return True
        outcomes = {
            Masks.DROPS: masked and (layer in self._transparent or bool(lambda_masks.handed_on(layer))),
            Masks.PASSES: masked,
            Masks.PASSES_WITH_SEQUENCES: masked and bool(layer.settings.get("return_sequences")),
            Masks.MAKES: True,
            Masks.MAKES_OF_ZEROS: bool(layer.settings.get("mask_zero")),
            Masks.AS_INNER: any(inner),
            Masks.PASSES_OR_AS_INNER: masked or any(inner),
        }
        if layer.record is None:  # A subclass of Embedding or Masking keeps their settings.
            return (
                masked or layer.makes_a_mask or bool(layer.settings.get("mask_zero")) or "mask_value" in layer.settings
            )
        return outcomes[layer.record.masks]
