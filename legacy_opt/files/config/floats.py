"""Which layers are sure to get floats. The others could get whole numbers."""

from legacy_opt.files.config import graph, layer_shapes
from legacy_opt.files.config.functions import dtype_of
from legacy_opt.files.config.layers import Family
from legacy_opt.files.config.tree import Layer, Model

_CAN_MAKE_WHOLE_NUMBERS = ("Discretization", "HashedCrossing", "Hashing", "Lambda")


def getting_floats(root: Model) -> set[Layer]:
    sure: dict[Layer, bool] = {}
    for model in root.models():
        network, inputs = graph.graph_of(model), [layer for layer in model.layers if layer.kind == "InputLayer"]
        are_floats = bool(inputs) and all("float" in dtype_of(layer) for layer in inputs)
        floats = {ref.key: are_floats for ref in graph.refs_in(network.inputs)}
        for call in network.calls:
            arrives = all(floats[ref.key] for ref in call.refs)
            sure[call.layer] = sure.get(call.layer, True) and arrives
            floats[call.key] = _returns_floats(call.layer, arrives)
    return {layer for layer, is_sure in sure.items() if is_sure}


def _returns_floats(layer: Layer, gets_floats: bool) -> bool:
    if layer.record and layer.record.weights is not layer_shapes.no_weights:
        return True
    return gets_floats and not any(
        part.needs_code or part.kind in _CAN_MAKE_WHOLE_NUMBERS or part.family in (Family.LOOKUP, Family.OPERATION)
        for part in layer.walk()
    )
