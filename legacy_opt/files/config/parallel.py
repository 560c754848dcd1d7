"""Takes the template out of a model that `multi_gpu_model` made. Keras 3 distributes a model without changing it."""

from legacy_opt.files import changes
from legacy_opt.files.config import graph
from legacy_opt.files.config.tree import Layer, Model
from legacy_opt.files.expressions import lambdas
from legacy_opt.files.findings import Findings, Problem
from legacy_opt.files.origin import Origin

REPEATED_PENALTIES = Problem(
    "The parallel model counted some penalties once for each GPU. They now count once.",
    "To keep their strength, multiply them by the number of GPUs. A sum over the batch needs no change.",
    training_only=True,
)


def _part_taken(layer: Layer) -> tuple[object, object] | None:
    """Which of how many slices of the batch the layer takes, if it is Keras's own for that."""
    match layer.kind, layer.settings.get("arguments"):
        case "Lambda", {"i": int(index), "parts": int(parts)} if lambdas.function_name(layer.settings) == "get_slice":
            return index, parts
    return None


def _template_of(model: Model) -> Model | None:
    """The one model in it, if each slice of each input goes through that, and its outputs are joined in order."""
    inner = [layer for layer in model.layers if isinstance(layer, Model)]
    if model.is_sequential or len(inner) != 1:
        return None
    network = graph.graph_of(model)
    calls, inputs = {call.key: call for call in network.calls}, graph.refs_in(network.inputs)
    replicas = [call for call in network.calls if call.layer is inner[0]]
    joins = [calls.get(ref.key) for ref in graph.refs_in(network.outputs)]
    for index, replica in enumerate(replicas):
        slices = [calls.get(ref.key) for ref in replica.refs]
        found = [call and (_part_taken(call.layer), call.refs) for call in slices]
        if found != [((index, len(replicas)), [ref]) for ref in inputs]:
            return None
    for index, join in enumerate(joins):
        wanted = "Concatenate", 0, [graph.Ref(*replica.key, index) for replica in replicas]
        if join is None or (join.layer.kind, join.layer.settings.get("axis"), join.refs) != wanted:
            return None
    outputs = graph.refs_in(graph.graph_of(inner[0]).outputs)
    has_no_more = len(calls) == len(replicas) * (len(inputs) + 1) + len(joins)
    return inner[0] if replicas and has_no_more and len(outputs) == len(joins) else None


def unwrap(model: Model, origin: Origin, findings: Findings) -> Model:
    """`model` itself, unless it is a parallel one."""
    if (template := _template_of(model)) is None:
        return model
    template.inbound_nodes = None
    findings.applied("parallel-model", "the model inside a multi_gpu_model is taken out", template.name)
    layers = list(template.walk())
    if any(layer.kind == "BatchNormalization" for layer in layers):
        findings.note(
            "Each GPU normalised its own slice of a batch. On one device, BatchNormalization sees the whole batch; "
            "under `tf.distribute`, it sees slices again."
        )
    keys = {key for layer in layers for key, value in layer.settings.items() if key.endswith("regularizer") and value}
    if (
        ("activity_regularizer" in keys and origin.has(changes.ACTIVITY_PENALTY_IS_AVERAGED))
        or (keys - {"activity_regularizer"} and origin.has(changes.NESTED_PENALTIES_REPEAT))
        or any(layer.kind == "AddLoss" for layer in layers)
    ):
        findings.gap(REPEATED_PENALTIES)
    return template
