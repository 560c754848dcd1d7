"""Builds the Keras 3 model of a plan: layers, weights, loss, optimizer and state. It decides nothing."""

import keras

from legacy_opt.errors import MigrationError, library_errors_as
from legacy_opt.files import limits
from legacy_opt.files.source import Source
from legacy_opt.files.weights.weight import Weight
from migration import keras_private
from migration.building import state, weights
from migration.building.allocation import allocation_for
from migration.building.nested_inputs import NestedInputs
from migration.building.objectives import compile_arguments
from migration.building.objects import ObjectBuilder
from migration.rules import inexact
from migration.rules.plan import Plan
from migration.rules.state import new_state, place_slots
from migration.rules.training import TrainingPlan
from modern_opt.translated import TranslatedOptimizer

Variables = dict[Weight, keras.Variable]


def build(source: Source, plan: Plan) -> keras.Model:
    def cannot_build(gist: str) -> MigrationError:
        return MigrationError(
            f"Keras 3 cannot build {source.path}: {gist}",
            "If the file loads in its old environment, please report this. `legacy_opt.load_model` may still run it.",
        )

    with library_errors_as(cannot_build):
        model, variables = _with_weights(source, plan, 0.0)
        if plan.training is None:
            return model
        if plan.training.counts_frozen_penalties and (penalty := _frozen_penalties(model)):
            model, variables = _with_weights(source, plan, penalty)
        arguments = compile_arguments(model, plan.training)
        arguments |= {
            "optimizer": _optimizer(model, variables, source, plan.training, plan.translates),
            "auto_scale_loss": False,
        }
        if source.further:
            model.further_optimizers = {
                name: _further(variables, source, plan.training, name) for name in source.further
            }
        if plan.hosts_old_code or (
            plan.lifts and type(arguments["optimizer"]) is not TranslatedOptimizer
        ):  # It may hold operations that XLA lacks.
            model.compile(**arguments, jit_compile=False, run_eagerly=plan.runs_eagerly)
        else:
            model.compile(**arguments)
            keras_private.leave_jit_to_the_loader(model)
    return model


def _with_weights(source: Source, plan: Plan, constant_loss: float) -> tuple[keras.Model, Variables]:
    nested = NestedInputs()

    def attempt() -> keras.Model:
        with allocation_for([weight.array.size for weight in source.weights]) as allocation:
            return ObjectBuilder(on_layer=allocation.guard, nested=nested).model(plan.model, constant_loss)

    model = nested.settle(attempt)
    for layer in model.layers:
        for tensor in keras_private.last_outputs(layer):
            size = limits.count_values(tensor.shape[1:])
            limits.enforce(size, limits.TENSOR_VALUES, f"values in the output of {layer.name!r}")
    variables = weights.bind(model, plan.model, source.weights)
    weights.assign(model, variables, plan.factors)
    return model, variables


def _frozen_penalties(model: keras.Model) -> float:
    frozen = [variable for variable in model.non_trainable_weights if variable.regularizer is not None]
    return sum(float(keras.ops.convert_to_numpy(variable.regularizer(variable))) for variable in frozen)


def _optimizer(
    model: keras.Model, variables: Variables, source: Source, plan: TrainingPlan, translates: bool
) -> keras.Optimizer:
    trained = [weight for weight in source.trained if variables[weight].trainable]
    paths = dict(zip(trained, weights.unique_tails([variables[weight] for weight in trained]), strict=True))
    if plan.optimizer is None:
        from migration.custom_code.lifted import lift_saved  # It needs tf_keras.

        return lift_saved(plan.spec, source, paths, model.trainable_variables, translates=translates)
    optimizer = ObjectBuilder(paths).make(plan.optimizer)
    optimizer.build(model.trainable_variables)
    new, with_slots = plan.state_for(source, trained)
    only = None if plan.is_exact else inexact.slots_kept(plan.optimizer, plan.spec)
    state.assign_state(optimizer, new, [variables[weight] for weight in with_slots], only)
    return optimizer


def _further(variables: Variables, source: Source, plan: TrainingPlan, name: str) -> keras.Optimizer:
    spec, stored, trained = source.further[name]
    paths = dict(zip(variables, weights.unique_tails(list(variables.values())), strict=True))
    optimizer, own = ObjectBuilder(paths).make(plan.further[name]), [variables[weight] for weight in trained]
    if own:  # Or else its first step shows which weights are its own.
        optimizer.build(own)
    state.assign_state(optimizer, new_state(spec, stored, place_slots(spec, stored, trained), len(own)), own)
    return optimizer
