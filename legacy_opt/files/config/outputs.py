"""The outputs of a model, and which loss and metrics belong to each."""

from collections import Counter
from typing import Any

from legacy_opt.errors import MigrationError
from legacy_opt.files.config import catalog, graph
from legacy_opt.files.config.blockers import Supplied
from legacy_opt.files.config.tree import Config
from legacy_opt.files.source import Source


def output_names(model: Config) -> list[str]:
    """The keys by which `compile` knew the outputs, in the order of the flattened outputs."""
    outputs = graph.graph_of(model).outputs
    if isinstance(outputs, dict) and all(isinstance(ref, graph.Ref) for ref in outputs.values()):
        return sorted(outputs)
    seen: Counter[str] = Counter()
    names = []
    for ref in graph.refs_in(outputs):
        names.append(f"{ref.layer}_{seen[ref.layer]}" if seen[ref.layer] else ref.layer)
        seen[ref.layer] += 1
    return names


def _is_by_name(value: Any) -> bool:
    return isinstance(value, dict) and "class_name" not in value


def _by_name(value: dict[str, Any], model: Config) -> list[Any]:
    layers = [ref.layer for ref in graph.refs_in(graph.graph_of(model).outputs)]
    return [value.get(name, value.get(layer)) for name, layer in zip(output_names(model), layers, strict=True)]


def per_output(value: Any, model: Config) -> list[Any]:
    """A loss or a loss weight for each output, from one for all, a list or a dictionary."""
    count = len(output_names(model))
    if _is_by_name(value):
        return _by_name(value, model)
    if isinstance(value, list) and len(value) != count:
        raise MigrationError(
            f"The model has {count} outputs, but {len(value)} losses or loss weights.", "Give one for each with --loss."
        )
    return value if isinstance(value, list) else [value] * count


def metrics_per_output(value: Any, model: Config) -> list[list[Any]]:
    count = len(output_names(model))
    if _is_by_name(value):
        lists = _by_name(value, model)
    elif isinstance(value, list) and len(value) == count and any(isinstance(item, list) for item in value):
        lists = value
    else:
        lists = [value] * count
    return [[item for item in (found if isinstance(found, list) else [found]) if item is not None] for found in lists]


def wrapped_function(value: Any) -> Any:
    """The function's name, if `value` is one of the classes that Keras wrapped functions in."""
    is_wrapper = catalog.object_name(value) in (
        "MeanMetricWrapper",
        "LossFunctionWrapper",
        "SumOverBatchSizeMetricWrapper",
    )
    return value["config"].get("fn", "<unnamed>") if is_wrapper and isinstance(value, dict) else value


def is_available(value: Any, known: frozenset[str], supplied: Supplied) -> bool:
    name = catalog.object_name(wrapped_function(value))
    return name in known or supplied.has(name)


def metric_gaps(saved: Any, model: Config, supplied: Supplied) -> list[str]:
    metrics = [metric for found in metrics_per_output(saved, model) for metric in found]
    names = [
        catalog.object_name(wrapped_function(m)) for m in metrics if not is_available(m, catalog.METRICS, supplied)
    ]
    return [
        f"The metric {name!r} is left out: Keras 3 has none by that name. Pass its source with --code."
        for name in dict.fromkeys(names)
    ]


def loss_gap(source: Source, supplied: Supplied) -> str | None:
    """Why the model cannot be compiled as it was, if it cannot."""
    if source.training is None:
        return None
    losses = per_output(source.training["loss"], source.model)
    missing = [
        catalog.object_name(wrapped_function(loss))
        for loss in losses
        if loss and not is_available(loss, catalog.LOSSES, supplied)
    ]
    if source.optimizer is None:
        return "The file names no optimizer, and Keras keeps no loss without one. Add --optimizer."
    if missing:
        remedy = "Pass its source with --code, or name another with --loss."
        return f"The loss {missing[0]!r} is not one of Keras's own. {remedy}"
    if not any(losses) and not any(layer["class_name"] == "AddLoss" for layer in source.model["config"]["layers"]):
        custom = any(foreign.kind == "layer" for foreign in catalog.foreign_names(source.model))
        return (
            None
            if custom
            else "The file holds no loss: it was added in code (`add_loss`), which this Keras did not save."
        )
    return None
