"""Translates the traced step of an old optimizer."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from legacy_opt import tf_private
from legacy_opt.files.config.layer_shapes import Settings
from legacy_opt.files.expressions.nodes import UntranslatableError
from legacy_opt.files.graphs import programs
from legacy_opt.graph.tracing import TracedStep, applies_gradients, counters_of, listed_by
from migration.translating.tracing import flatten, naming_the_line

_MOST_FIRST_VALUES = 1000


def translate_step(step: TracedStep, order: Sequence[int], *, may_get_rows: bool) -> Settings:
    """`order` has, for each of Keras's variables, its place among the step's. Its state must be fresh."""
    is_handed_gradients = applies_gradients(step.optimizer)
    if is_handed_gradients and may_get_rows and tf_private.has_sparse_step(step.optimizer):
        raise UntranslatableError("has a rule of its own for sparse gradients")
    params = [step.params[place] for place in order]
    inputs = [step.loss, *(tensor for place in order for tensor in step.gradient_inputs[place])]
    with naming_the_line(step.graph):
        _, new = flatten(step.graph, inputs, [], [step.done], [*params, *step.state], keeps_gradients=False)
        program = programs.write({"weights": new[: len(params)], "state": new[len(params) :]})
    if programs.draws(program):
        raise UntranslatableError("draws random numbers")

    def places(variables: Sequence[tf.Variable]) -> list[int]:
        chosen = {id(variable) for variable in variables}
        return [place for place, variable in enumerate(step.state) if id(variable) in chosen]

    weights = zip(params, (step.takes_rows[place] for place in order), strict=True)
    return {
        "program": program,
        "weights": [{"name": w.name, "shape": w.shape.as_list(), "takes_rows": rows} for w, rows in weights],
        "state": [_first_value(variable, params) for variable in step.state],
        "rates": places(step.rates),
        "counters": places(counters_of(step.optimizer)),
        "slots": places([variable for variable in listed_by(step.optimizer) if variable.shape.rank]),
        "unsaved": [variable.name for variable in step.unsaved],
        "reads_loss": 0 in programs.inputs_used(program),
        "skips_idle_weights": is_handed_gradients,
    }


def _first_value(variable: tf.Variable, params: Sequence[tf.Variable]) -> Settings:
    value = np.asarray(variable.numpy())
    if value.size > 1 and (value != value.flat[0]).any():
        for place, param in enumerate(params):
            if param.shape == value.shape and np.array_equal(param.numpy(), value):
                return {"copy_of": place}
        if value.size > _MOST_FIRST_VALUES:
            raise UntranslatableError("starts its state from values that it computes from the weights")
    return programs.stored_array(value)
