"""Which layers a mask could reach in Keras 2. Erring toward "could" only costs a stock class."""

from dataclasses import dataclass, field

from legacy_opt.files.config import catalog, graph
from legacy_opt.files.config.tree import Config, children, is_model

_PASSES_MASKS = catalog.MERGES | {
    "Activation", "ActivityRegularization", "AdditiveAttention", "AlphaDropout", "Attention", "BatchNormalization",
    "Dense", "Dropout", "ELU", "GaussianDropout", "GaussianNoise", "GroupNormalization", "LayerNormalization",
    "LeakyReLU", "MultiHeadAttention", "PReLU", "ReLU", "Softmax", "SpatialDropout1D", "SpatialDropout2D",
    "SpatialDropout3D", "ThresholdedReLU", "UnitNormalization",
}  # fmt: skip


@dataclass
class MaskFlow:
    """`reached` holds the `id` of each layer's config; `outputs` is for the flattened outputs."""

    reached: set[int] = field(default_factory=set)
    outputs: list[bool] = field(default_factory=list)


def trace_masks(model: Config) -> MaskFlow:
    flow = MaskFlow()
    flow.outputs = _through_model(model, False, flow)
    return flow


def _through_model(model: Config, masked: bool, flow: MaskFlow) -> list[bool]:
    network = graph.graph_of(model)
    state = {(ref.layer, 0): masked for ref in graph.refs_in(network.inputs)}
    for call in network.calls:
        arrives = any(state[ref.layer, ref.call] for ref in graph.refs_in([call.inputs, call.kwargs]))
        state[call.key] = _through_layer(call.layer, arrives or call.kwargs.get("mask") is not None, flow)
    return [state[ref.layer, ref.call] for ref in graph.refs_in(network.outputs)]


def _through_layer(layer: Config, masked: bool, flow: MaskFlow) -> bool:
    kind, config = layer["class_name"], layer["config"]
    if masked:
        flow.reached.add(id(layer))
    if is_model(layer):
        return any(_through_model(layer, masked, flow))
    inner = [_through_layer(child, masked, flow) for child in children(layer)]
    if kind == "TimeDistributed":
        return masked or any(inner)
    if kind == "Bidirectional":
        return any(inner)
    if kind in (*catalog.RECURRENT, "RNN"):
        return masked and bool(config.get("return_sequences"))
    if kind not in catalog.LAYERS:
        return masked
    return kind == "Masking" or bool(config.get("mask_zero")) or (masked and kind in _PASSES_MASKS)
