"""Builds the Keras 3 model of a plan: layers, weights, loss, optimizer and state."""

from dataclasses import dataclass
from typing import Any

import keras

from legacy_opt.errors import MigrationError, first_line
from legacy_opt.files import catalog, graph, limits, outputs
from legacy_opt.files.blockers import Supplied
from legacy_opt.files.holders import mismatch
from legacy_opt.files.plain import count_values
from legacy_opt.files.reader import MALFORMED
from legacy_opt.files.source import Source, Weight
from migration import keras_private
from migration.building import state, weights
from migration.building.objects import Maker
from migration.rules import inexact, losses
from migration.rules.optimizers import Setting, rewrite_optimizer
from migration.rules.plan import Plan, trained_weights
from migration.rules.recipe import Recipe

_SLACK = 2**22


@dataclass
class Built:
    model: keras.Model
    variables: dict[Weight, keras.Variable]
    optimizer: str | None = None
    state_arrays: int = 0


def build(source: Source, plan: Plan, supplied: Supplied, *, stock: bool = False) -> Built:
    try:
        built = _with_weights(source, plan, 0.0)
        if plan.compiles and (penalty := _frozen_penalties(built.model)):
            if stock:
                plan.findings.drift(
                    f"The loss is lower by {penalty:.6g}: Keras 3 leaves out the regularizers of frozen weights."
                )
            else:
                plan.findings.applied(
                    "frozen-penalties", "the regularizers of frozen weights still count toward the loss, as a constant"
                )
                built = _with_weights(source, plan, penalty)
        if plan.compiles:
            _compile(built, source, plan, supplied, stock)
    except MigrationError:
        raise
    except keras_private.OverBudgetError as error:
        raise mismatch(str(error)) from error
    except MALFORMED as error:
        raise MigrationError(
            f"Keras 3 cannot build {source.path}: {first_line(error)}",
            "If the file loads in its old environment, please report this. `legacy_opt.load_model` may still run it.",
        ) from error
    return built


def _with_weights(source: Source, plan: Plan, constant_loss: float) -> Built:
    largest = max((weight.array.size for weight in source.weights), default=0)
    with keras_private.weights_from_file(largest + _SLACK, 3 * source.parameters + 16 * _SLACK):
        model = Maker(constant_loss).make(plan.model)
    for layer in model.layers:
        for tensor in keras_private.last_outputs(layer):
            limits.enforce(
                count_values(tensor.shape[1:]), limits.TENSOR_VALUES, f"values in the output of {layer.name!r}"
            )
    variables = weights.bind(model, plan.recipe, source.weights)
    if unsound := weights.assign(model, variables):
        plan.findings.note(
            f"{len(unsound)} of the weights hold NaN or infinity, first {unsound[0].label}. "
            "They are converted as they are."
        )
    return Built(model, variables)


def _frozen_penalties(model: keras.Model) -> float:
    frozen = [variable for variable in model.non_trainable_weights if variable.regularizer is not None]
    return sum(float(keras.ops.convert_to_numpy(variable.regularizer(variable))) for variable in frozen)


def _like_outputs(model: keras.Model, values: list[Any], by_name: bool) -> Any:
    if len(values) == 1 and not isinstance(keras_private.output_structure(model), dict):
        return values[0]
    names = getattr(model, "output_names", [])
    if (
        by_name
        and isinstance(keras_private.output_structure(model), list)
        and len(set(names)) == len(values)
        and all(values)
    ):
        return dict(zip(names, values, strict=True))
    return keras.tree.pack_sequence_as(keras_private.output_structure(model), values)


def _compile(built: Built, source: Source, plan: Plan, supplied: Supplied, stock: bool) -> None:
    model, training, findings = built.model, source.training or {}, plan.findings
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
            arguments[key] = (
                lists[0]
                if len(lists) == 1
                else dict(zip(sorted(keras_private.output_structure(model)), lists, strict=True))
                if isinstance(keras_private.output_structure(model), dict)
                else lists
            )
    model.compile(optimizer=_optimizer(built, source, plan, stock), auto_scale_loss=False, **arguments)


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


def setting_for(source: Source, trained: list[Weight], variables: list[Any]) -> Setting:
    names = dict(zip((weight.name for weight in trained), weights.unique_tails(variables), strict=True))
    return Setting(source.origin, tables=[weight.name for weight in trained if weight.is_table], names=names)


def _optimizer(built: Built, source: Source, plan: Plan, stock: bool) -> Any:
    spec, model = plan.optimizer, built.model
    if spec is None:
        return None
    trained = [weight for weight in trained_weights(source) if built.variables[weight].trainable]
    variables = [built.variables[weight] for weight in trained]
    if plan.lifts:
        from migration.building.lifted import lift_saved  # It needs TensorFlow.

        optimizer = lift_saved(source, plan, trained, variables, model.trainable_variables)
        built.optimizer, built.state_arrays = f"{spec}, lifted", source.state.slot_count
        return optimizer
    setting = setting_for(source, trained, variables)
    setting.findings = setting.findings if stock else plan.findings
    recipe: Recipe = rewrite_optimizer(spec, setting)
    exact = not stock or all(part.is_stock for part in inexact.chain(recipe))
    if not exact:
        recipe = inexact.nearest_stock(recipe)
        plan.findings.drift(f"{recipe} is only the nearest stock optimizer to {spec}.")
    optimizer = Maker().make(recipe)
    optimizer.build(model.trainable_variables)
    with_slots = [weight for weight in trained if not source.has_no_slots(weight)]
    found = state.stored_slots(spec, source.state, with_slots)
    if not exact and spec.core.name == "LARSOptimizer":
        found = []  # Its momentum has another unit and sign than SGD's.
    left = state.assign_slots(optimizer, spec, found, [built.variables[weight] for weight in with_slots], exact=exact)
    plan.findings.gaps += [f"The stock optimizer has no place for the slot {name!r}." for name in left]
    state.assign_scalars(optimizer, spec, source.state, len(trained))
    built.optimizer, built.state_arrays = str(recipe), len(found)
    return optimizer
