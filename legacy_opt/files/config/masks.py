"""Which layers a mask could reach in Keras 2. Erring toward "could" only costs a stock class."""

from dataclasses import dataclass, field

from legacy_opt.files.config import graph
from legacy_opt.files.config.layers import Masks
from legacy_opt.files.config.tree import Layer, Model


@dataclass
class MaskFlow:
    """`outputs` is for the flattened outputs."""

    reached: set[Layer] = field(default_factory=set)
    outputs: list[bool] = field(default_factory=list)


def trace_masks(model: Model) -> MaskFlow:
    flow = MaskFlow()
    flow.outputs = _through_model(model, False, flow)
    return flow


def _through_model(model: Model, masked: bool, flow: MaskFlow) -> list[bool]:
    network = graph.graph_of(model)
    state = {ref.key: masked for ref in graph.refs_in(network.inputs)}
    for call in network.calls:
        arrives = any(state[ref.key] for ref in call.refs) or call.kwargs.get("mask") is not None
        state[call.key] = _through_layer(call.layer, arrives, flow)
    return [state[ref.key] for ref in graph.refs_in(network.outputs)]


def _through_layer(layer: Layer, masked: bool, flow: MaskFlow) -> bool:
    """Whether a mask could leave the layer."""
    if masked:
        flow.reached.add(layer)
    if isinstance(layer, Model):
        return any(_through_model(layer, masked, flow))
    inner = [_through_layer(child, masked, flow) for child in layer.children]
    outcomes = {
        Masks.DROPS: False,
        Masks.PASSES: masked,
        Masks.PASSES_WITH_SEQUENCES: masked and bool(layer.settings.get("return_sequences")),
        Masks.MAKES: True,
        Masks.MAKES_OF_ZEROS: bool(layer.settings.get("mask_zero")),
        Masks.AS_INNER: any(inner),
        Masks.PASSES_OR_AS_INNER: masked or any(inner),
    }
    return outcomes[layer.record.masks if layer.record else Masks.PASSES]
