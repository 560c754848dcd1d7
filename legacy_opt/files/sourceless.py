"""Gives each layer of a SavedModel whose code is missing the translation of its traced functions."""

import itertools
import json
from collections.abc import Iterator

from legacy_opt.files import changes
from legacy_opt.files.config import blockers, inputs
from legacy_opt.files.config.graph import graph_of, refs_in
from legacy_opt.files.config.inputs import InputSpec
from legacy_opt.files.config.masks import trace_masks
from legacy_opt.files.config.tree import Layer, Model
from legacy_opt.files.containers.saved_model import SavedVariables
from legacy_opt.files.findings import Option, Problem
from legacy_opt.files.graphs import programs
from legacy_opt.files.graphs.nodes import OperationError
from legacy_opt.files.graphs.saved_layers import SavedLayers, Traced
from legacy_opt.files.graphs.signatures import Spec, mapped, specs_in
from legacy_opt.files.source import Source
from legacy_opt.files.supplied import Supplied
from legacy_opt.files.weights.address import Address
from legacy_opt.files.weights.owners import owners

_PASS_CODE = "Pass its source with --code to have that too."
_MASKING = '"class_name": "Masking"'
_MASK_IS_LOST = Problem(
    "The model makes a mask, which the SavedModel's graph does not hand on to every layer that took it, "
    "so predictions for padded inputs may differ.",
    _PASS_CODE,
    (Option.CODE,),
)


def translate(source: Source, store: SavedVariables, supplied: Supplied, *, is_compiled: bool) -> None:
    """A layer that cannot be translated keeps its blocker, and learns why."""
    if not blockers.find_blockers(source.model, source.origin, supplied):
        return
    saved, lacking = SavedLayers(store), list(_lacking(source, source.model, 0, store, supplied))
    if not lacking:
        return
    # No file says what a layer does with a mask. The function of the whole model shows it.
    reached = trace_masks(source.model).reached  # No trace may show the mask of a Masking layer.
    meets_a_mask = any(layer in reached or _MASKING in store.metadata_below(node) for layer, node in lacking)
    has_masks = meets_a_mask or saved.shows_masks()
    as_one = (
        any(layer.is_whole_model or not saved.has_traces(node) for layer, node in lacking)
        or has_masks
        or _shares_weights(lacking, store)
    )
    whole = next((layer for layer, _ in lacking if layer.is_whole_model), None)
    whole = whole or Layer("Model", {"name": source.model.name}, is_whole_model=True)
    for layer, node in [(whole, 0)] if as_one else lacking:
        try:
            traced = saved.translate(node, is_frozen=layer.is_flagged_frozen)
        except OperationError as error:
            for blocked, _ in lacking if as_one else [(layer, node)]:
                blocked.why_untranslated = str(error)
            continue
        layer.translation, layer.is_custom = json.dumps(traced.translation, separators=(",", ":")), True
        layer.inner, layer.cells = {}, []
        store.translated[layer] = traced.variables
        if as_one:
            source.model = _around(layer, traced, source.model)
        if has_masks and not saved.keeps_all_masks():
            source.findings.gap(_MASK_IS_LOST)
        if is_compiled:
            source.findings.gap(*_not_in_the_graph(layer, traced, store.metadata_below(node), has_masks=has_masks))
        if is_compiled and source.origin.has(changes.TRACES_LOSE_ADDED_LOSSES) and saved.leaves_a_sum_unused(node):
            cause = f"Layer {layer.name!r} seems to have added a loss, which this TensorFlow left out of its functions."
            source.findings.gap(Problem(cause, _PASS_CODE, (Option.CODE,), training_only=True))
        if is_compiled and any(weight["trainable"] for weight in traced.translation["weights"]):
            source.findings.note(
                "A SavedModel does not show a `constraint` that a layer gave to `add_weight`. If yours did, pass its "
                "source with --code."
            )
        source.findings.note(
            "Layers without source were translated from the functions that the SavedModel holds. The check ran those "
            "operations on TensorFlow's own kernels, so both sides rest on one reading of the graph. "
            "For evidence beyond that, pass --data with predictions of the old stack."
        )


def mark_tables(source: Source) -> None:
    """A weight that a translated layer reads by rows gets sparse gradients, as an Embedding's table does."""
    for owner in owners(source.model):
        if not owner.layer.translation:
            continue
        stored = json.loads(owner.layer.translation)
        tables = {
            stored["weights"][place - len(call["inputs"])]["address"]
            for call in stored["calls"]
            for place in programs.inputs_gathered_from(call["programs"]["inference"])
            if place >= len(call["inputs"])
        }
        for weight in source.weights:
            if weight.owner == owner.address:
                inside = Address(weight.address.steps[len(owner.address.steps) :])
                weight.is_read_by_rows |= str(inside) in tables


def _lacking(
    source: Source, model: Model, node: int, store: SavedVariables, supplied: Supplied
) -> Iterator[tuple[Layer, int]]:
    """The layers that need code, at any depth of models, with their nodes."""
    wholes = {layer.name: node for layer in model.layers if layer.is_whole_model}
    nodes = wholes or store.members(node, model)
    for layer in model.layers:
        if (own := nodes.get(layer.name)) is None:
            continue
        if isinstance(layer, Model):
            yield from _lacking(source, layer, own, store, supplied)
        elif any(Option.CODE in found.needs for found in blockers.find_blockers(layer, source.origin, supplied)):
            yield layer, own


def _shares_weights(lacking: list[tuple[Layer, int]], store: SavedVariables) -> bool:
    """As a decoder does that keeps the Embedding whose table it uses."""
    graph, nodes = store.graph, {node for _, node in lacking}
    links = (
        link for node in graph.below(0) - set().union(*map(graph.below, nodes)) for link in graph.children(node).items()
    )
    layers = {child for name, child in links if name.startswith("layer_with_weights-") and not graph.is_network(child)}
    owned = [graph.variables_of(node) for node in layers | nodes]
    return sum(map(len, owned)) > len(set().union(*owned))


def _around(whole: Layer, traced: Traced, old: Model) -> Model:
    """A model whose one layer is the whole of the old one."""
    subclass = old.subclass
    if isinstance(traced.call.inputs, Spec) and isinstance(traced.outputs, Spec):
        model = inputs.around_subclass(whole, [InputSpec(traced.call.inputs.shape, traced.call.inputs.dtype)])
        model.subclass = subclass
        return model
    given, numbers = traced.call.inputs, itertools.count()
    keys = sorted(given) if isinstance(given, dict) and all(isinstance(x, Spec) for x in given.values()) else None
    if not keys and isinstance(old.input_layers, list) and len(old.input_layers) == len(list(specs_in(given))):
        keys = [ref.layer for ref in refs_in(graph_of(old).inputs)]
    names = {spec: keys[n] if keys else f"input_{n + 1}" for n, spec in enumerate(specs_in(given))}
    layers = [inputs.input_layer(name, InputSpec(spec.shape, spec.dtype)) for spec, name in names.items()]
    for layer in layers:
        layer.inbound_nodes = []
    calls = mapped(given, lambda spec: [names[spec], 0, 0, {}])
    whole.inbound_nodes = [[calls] if isinstance(given, Spec) else calls]
    ends = (
        mapped(given, lambda spec: [names[spec], 0, 0]),
        mapped(traced.outputs, lambda _: [whole.name, 0, next(numbers)]),
    )
    model = Model("Functional", {"name": "functional"}, layers=[*layers, whole], subclass=subclass)
    model.input_layers, model.output_layers = (
        [end] if isinstance(one, Spec) else end for end, one in zip(ends, (given, traced.outputs), strict=True)
    )
    return model


def _not_in_the_graph(layer: Layer, traced: Traced, metadata: str, *, has_masks: bool) -> Iterator[Problem]:
    causes = []
    if 'constraint": {' in metadata or 'constraint": "' in metadata:
        causes.append(f"Layer {layer.name!r} had a constraint, which its traced functions do not hold.")
    if has_masks and any(len(spec.shape) > 2 for spec in specs_in(traced.outputs)):
        causes.append("The model makes a mask, and its traced functions do not say whether that reached the loss.")
    if not layer.is_whole_model and '"class_name": "Mean"' in metadata:
        causes.append(f"Layer {layer.name!r} logged a metric of its own, which is left out.")
    if layer.is_whole_model and layer.class_name != "Model":
        causes.append(f"The class {layer.class_name} may have had its own `train_step`, which no file holds.")
    return (Problem(cause, _PASS_CODE, (Option.CODE,), training_only=True) for cause in causes)
