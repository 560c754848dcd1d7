"""Layers that declare a wrong output shape, where that changed what standalone Keras computed."""

from collections.abc import Callable, Iterator, Mapping

from legacy_opt.files.config import catalog, graph, layer_shapes
from legacy_opt.files.config.layer_shapes import Shape
from legacy_opt.files.config.tree import Layer
from legacy_opt.files.findings import Problem
from legacy_opt.files.source import Source
from legacy_opt.files.training.objectives import Objectives

_KEEP_THE_RANK = ("Activation", "BatchNormalization", "Dense", "Dropout")

ShapeOf = Callable[[str], Shape | None]
"""The true shape of a layer's output, by the layer's old name. Only a built model tells it."""


def of_lambdas(source: Source, shape_of: ShapeOf) -> Iterator[Problem]:
    declared = {layer: layer.declared_shape for layer in source.model.layers if layer.declared_shape}
    return gaps(source, shape_of, declared)


def gaps(source: Source, shape_of: ShapeOf, declared: Mapping[Layer, Shape]) -> Iterator[Problem]:
    network = graph.graph_of(source.model)
    true = {layer: shape for layer in declared if (shape := shape_of(layer.name))}
    with_wrong_rank: dict[graph.CallKey, Layer] = {}
    for call in network.calls:
        layer = call.layer
        if layer in true and len(true[layer]) != len(declared[layer]):
            with_wrong_rank[call.key] = layer
        elif causes := [with_wrong_rank[ref.key] for ref in call.refs if ref.key in with_wrong_rank]:
            broadcasts = layer.record is not None and layer.record.output is layer_shapes.broadcast
            joins_other_ranks = broadcasts and len(causes) < len(call.refs)
            if joins_other_ranks or (layer.kind == "Dense" and len(true[causes[0]]) > 2):
                yield _believed(causes[0], f"when it shaped the result of {layer.name!r}", training_only=False)
            elif broadcasts or layer.kind in _KEEP_THE_RANK:
                with_wrong_rank[call.key] = causes[0]
    compiled = source.objectives or Objectives([])
    for ref, loss, metrics in zip(graph.refs_in(network.outputs), compiled.losses, compiled.metrics, strict=False):
        last = network.layers.get(ref.layer)
        if ref.key in with_wrong_rank and loss and loss.name in catalog.LOSSES:
            when = "when it shaped the targets, and so may have held each sample against every target"
            yield _believed(with_wrong_rank[ref.key], when, training_only=True)
        elif last and last in true:
            has_accuracy = any(metric.name in ("acc", "accuracy") for metric in metrics)
            if has_accuracy and (declared[last][-1] == 1) != (true[last][-1] == 1):
                yield _believed(last, "when it chose the kind of `accuracy`", training_only=True)


def _believed(layer: Layer, when: str, *, training_only: bool) -> Problem:
    return Problem(
        f"The output shape that layer {layer.name!r} declares is not its true one. Old Keras believed it {when}. "
        "Now the true shape counts.",
        "Compare with your old predictions and losses, with --reference auto.",
        training_only=training_only,
    )
