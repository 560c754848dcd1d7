"""Builds the Keras 3 model of a plan: layers, weights, loss, optimizer and state."""

from dataclasses import dataclass
from typing import Any

import keras

from legacy_opt.errors import MigrationError, first_line
from legacy_opt.files import limits
from legacy_opt.files.config.blockers import Supplied
from legacy_opt.files.config.unwrapping import count_values
from legacy_opt.files.containers.contents import MALFORMED
from legacy_opt.files.source import Source, Weight
from legacy_opt.files.weights.owners import mismatch
from migration import keras_private
from migration.building import state, weights
from migration.building.objectives import compile_arguments
from migration.building.objects import Maker
from migration.rules import inexact
from migration.rules.optimizers import Setting, rewrite_optimizer
from migration.rules.plan import Plan, trained_weights
from migration.rules.recipe import Recipe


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
    with keras_private.weights_from_file(*limits.weight_budget([weight.array.size for weight in source.weights])):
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


def _compile(built: Built, source: Source, plan: Plan, supplied: Supplied, stock: bool) -> None:
    arguments = compile_arguments(built.model, source, plan, supplied, stock)
    arguments |= {"optimizer": _optimizer(built, source, plan, stock), "auto_scale_loss": False}
    if plan.lifts or supplied.names:  # Old code may hold operations that XLA lacks.
        built.model.compile(**arguments, jit_compile=False)
    else:
        built.model.compile(**arguments)
        keras_private.leave_jit_to_the_loader(built.model)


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
        from migration.custom_code.lifted import lift_saved  # It needs TensorFlow.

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
