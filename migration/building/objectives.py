"""The losses and metrics of a plan, in the structure of the model's outputs."""

from typing import Any

import keras

from legacy_opt.files.config import catalog, graph, outputs
from legacy_opt.files.config.blockers import Supplied
from legacy_opt.files.source import Source
from migration import keras_private
from migration.building.objects import Maker
from migration.rules import losses
from migration.rules.plan import Plan


def _like_outputs(model: keras.Model, values: list[Any], by_name: bool) -> Any:
    structure, names = keras_private.output_structure(model), getattr(model, "output_names", [])
    if len(values) == 1 and not isinstance(structure, dict):
        return values[0]
    if by_name and isinstance(structure, list) and len(set(names)) == len(values) and all(values):
        return dict(zip(names, values, strict=True))
    return keras.tree.pack_sequence_as(structure, values)


def compile_arguments(
    model: keras.Model, source: Source, plan: Plan, supplied: Supplied, stock: bool
) -> dict[str, Any]:
    training, findings = source.training or {}, plan.findings
    refs = list(graph.refs_in(graph.graph_of(source.model).outputs))
    endings = [
        losses.Ending(losses.final_activation(source.model, ref), masked, tuple(tensor.shape))
        for ref, masked, tensor in zip(refs, plan.masked_outputs, model.outputs, strict=True)
    ]
    saved = outputs.per_output(training["loss"], source.model)
    recipes = [
        losses.rewrite_loss(loss, end, source.origin, supplied, findings, stock=stock)
        for loss, end in zip(saved, endings, strict=True)
    ]

    by_name = isinstance(training["loss"], dict)
    arguments = {"loss": _like_outputs(model, Maker().make(recipes), by_name) if any(recipes) else None}
    if training["loss_weights"] is not None:
        factors = [
            1.0 if factor is None else float(factor)
            for factor in outputs.per_output(training["loss_weights"], source.model)
        ]
        arguments["loss_weights"] = _like_outputs(model, factors, isinstance(arguments["loss"], dict))
    for key in ("metrics", "weighted_metrics"):
        lists = _metrics(training[key], saved, endings, source, supplied)
        if any(lists):
            arguments[key] = _metrics_like_outputs(model, lists)
    return arguments


def _metrics_like_outputs(model: keras.Model, lists: list[list[Any]]) -> Any:
    if len(lists) == 1:
        return lists[0]
    structure = keras_private.output_structure(model)
    return dict(zip(sorted(structure), lists, strict=True)) if isinstance(structure, dict) else lists


def _metrics(
    saved: Any, loss_list: list[Any], endings: list[losses.Ending], source: Source, supplied: Supplied
) -> list[list[Any]]:
    names = outputs.output_names(source.model)
    rows = zip(outputs.metrics_per_output(saved, source.model), loss_list, endings, names, strict=True)
    return [
        [
            Maker().make(
                losses.rewrite_metric(metric, loss, ending, source.origin, supplied, f"{name}_" * (len(names) > 1))
            )
            for metric in found
            if loss is not None and outputs.is_available(metric, catalog.METRICS, supplied)
        ]
        for found, loss, ending, name in rows
    ]
