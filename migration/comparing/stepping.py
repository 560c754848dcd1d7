"""Steps an old and a new optimizer side by side."""

from dataclasses import dataclass, field
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from legacy_opt.optimizers.eager import EagerAdapter
from migration.checking import measures
from migration.checking.converted import as_gradient
from migration.checking.gradients import Gradient, Rows
from migration.comparing.problem import Problem
from migration.custom_code import hosted
from migration.reporting.comparison import Comparison, VariableResult


@dataclass
class Trace:
    """A run of the old optimizer: for each step, its gradients and the weights after it."""

    start: list[np.ndarray]
    losses: list[float] = field(default_factory=list)
    gradients: list[list[Gradient]] = field(default_factory=list)
    weights: list[list[np.ndarray]] = field(default_factory=list)


class NewSide:
    """A Keras 3 optimizer on variables of its own, whose paths are the old names."""

    def __init__(self, problem: Problem, start: list[np.ndarray]) -> None:
        self.variables = []
        for weight, value in zip(problem.weights, start, strict=True):
            *scopes, name = weight.name.removesuffix(":0").split("/")
            with keras.name_scope(
                scopes[-1] if scopes else weight.layer.replace("/", "_"), override_parent="/".join(scopes[:-1]) or None
            ):
                self.variables.append(keras.Variable(value, name="embeddings" if weight.is_table else name))
        for variable, param in zip(self.variables, problem.params, strict=True):
            variable.constraint = param.constraint and hosted.FunctionConstraint(param.constraint)
        self.optimizer: Any = None

    def values(self) -> list[np.ndarray]:
        return [np.array(keras.ops.convert_to_numpy(variable)) for variable in self.variables]

    def step(self, gradients: list[Gradient], loss: float) -> None:
        optimizer = self.optimizer
        optimizer = (
            optimizer.inner_optimizer if isinstance(optimizer, keras.optimizers.LossScaleOptimizer) else optimizer
        )
        optimizer.scale_loss(keras.ops.convert_to_tensor(loss))  # How a lifted optimizer learns the loss.
        scale = optimizer.loss_scale_factor or 1.0
        optimizer.apply(
            [as_gradient(g, variable, scale) for g, variable in zip(gradients, self.variables, strict=True)],
            self.variables,
        )


def _gradients(problem: Problem) -> tuple[float, list[Any], list[Gradient]]:
    loss, grads = problem.loss_and_gradients()
    return (
        float(loss),
        grads,
        [Rows(g.indices.numpy(), g.values.numpy()) if isinstance(g, tf.IndexedSlices) else g.numpy() for g in grads],
    )


def run_old(problem: Problem, optimizer: Any, steps: int) -> Trace:
    trace = Trace(problem.values())
    optimizer = optimizer.inner_optimizer if "LossScale" in type(optimizer).__name__ else optimizer
    for _ in range(steps):
        loss, grads, plain = _gradients(problem)
        if isinstance(optimizer, EagerAdapter):
            optimizer.step(grads, loss)
        else:
            optimizer.apply_gradients(list(zip(grads, problem.params, strict=True)))
        trace.losses.append(loss)
        trace.gradients.append(plain)
        trace.weights.append(problem.values())
    return trace


def on_identical_gradients(result: Comparison, problem: Problem, trace: Trace, new: NewSide) -> None:
    """Each step starts from the old side's weights, so that no difference carries over."""
    rows = [VariableResult(weight.label, None, 0.0, 0.0, 0.0) for weight in problem.weights]
    for step, (before, after) in enumerate(zip([trace.start, *trace.weights], trace.weights, strict=False)):
        for variable, value in zip(new.variables, before, strict=True):
            variable.assign(value)
        new.step(trace.gradients[step], trace.losses[step])
        shares = []
        for row, start, old_end, new_end in zip(rows, before, after, new.values(), strict=True):
            place = measures.update(row.name, (start, old_end), (start, new_end))
            check = measures.measure(row.name, [place])
            shares.append(
                check.difference / check.tolerance if check.tolerance else float(check.difference > 0) * np.inf
            )
            row.first_step = row.first_step or (None if check.passed else step + 1)
            row.largest_difference = max(row.largest_difference, check.largest)
            row.old_update, row.new_update = (
                total + float(np.mean(update**2))
                for total, update in zip((row.old_update, row.new_update), place[1:3], strict=True)
            )
        result.distances.append(max(shares))
    for row in rows:
        row.old_update, row.new_update = (
            float(np.sqrt(total / len(trace.weights))) for total in (row.old_update, row.new_update)
        )
    first = min((row for row in rows if row.first_step), key=lambda row: row.first_step or 0, default=None)
    result.variables, result.equal = rows, first is None
    result.first_step, result.first_variable = (first.first_step, first.name) if first else (None, None)


def on_its_own(result: Comparison, problem: Problem, trace: Trace, new: NewSide) -> None:
    result.old_losses = trace.losses
    for old_weights in trace.weights:
        problem.set_values(new.values())
        loss, _, plain = _gradients(problem)
        new.step(plain, loss)
        result.new_losses.append(loss)
        result.free_distances.append(
            max(float(measures.distance(a, b).max()) for a, b in zip(old_weights, new.values(), strict=True))
        )
