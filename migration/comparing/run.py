"""Steps an old and a new optimizer side by side."""

import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from legacy_opt.errors import MigrationError
from legacy_opt.files import outputs
from legacy_opt.files.known_optimizers import Generation
from legacy_opt.files.source import Source
from legacy_opt.files.training import read_optimizer_argument
from legacy_opt.loading import optimizers as old_optimizers
from legacy_opt.old_code.user_code import load_code
from legacy_opt.optimizers.eager import EagerAdapter
from migration import live
from migration.building import hosted, state
from migration.building.model import setting_for
from migration.building.objects import Maker
from migration.checking import measures
from migration.checking.converted import as_gradient
from migration.checking.gradients import Gradient, Rows
from migration.comparing.problem import Problem, example_config, small_network
from migration.comparing.result import Comparison, VariableResult
from migration.options import Options, PathLike
from migration.rules import inexact
from migration.rules.optimizers import rewrite_optimizer
from migration.rules.recipe import Recipe

VARIANTS = ("exact", "paper", "stock")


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


def _run_old(problem: Problem, optimizer: Any, steps: int) -> Trace:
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


def _on_identical_gradients(result: Comparison, problem: Problem, trace: Trace, new: NewSide) -> None:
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


def _on_its_own(result: Comparison, problem: Problem, trace: Trace, new: NewSide) -> None:
    result.old_losses = trace.losses
    for old_weights in trace.weights:
        problem.set_values(new.values())
        loss, _, plain = _gradients(problem)
        new.step(plain, loss)
        result.new_losses.append(loss)
        result.free_distances.append(
            max(float(measures.distance(a, b).max()) for a, b in zip(old_weights, new.values(), strict=True))
        )


@contextmanager
def _source_of(old: Any, options: Options, notes: list[str]) -> Iterator[Source]:
    if hasattr(old, "get_config"):
        yield small_network(*live.describe("SGD"))  # To compile with. The object takes its place.
        return
    text = os.fspath(old) if isinstance(old, str | os.PathLike) else None
    is_name = text is not None and text.replace("Addons>", "").isidentifier() and not Path(text).exists()
    is_config = text is None or text.lstrip().startswith("{") or _holds_optimizer_config(Path(text))
    if is_name:
        old, note = example_config(str(text))
        notes += filter(None, [note])
    if is_name or is_config:
        yield small_network(*live.describe(read_optimizer_argument(old)))
        return
    with options.open(old) as source:
        code = load_code(options.code)
        gap = outputs.loss_gap(source, code.supplied) or (
            source.optimizer and old_optimizers.gap(source.optimizer, code)
        )
        if gap or source.optimizer is None:
            raise MigrationError(
                gap or f"{old} names no optimizer.", "" if gap else "Supply one with --optimizer and --loss."
            )
        notes += source.gaps
        yield source


def _holds_optimizer_config(path: Path) -> bool:
    is_small_json = path.suffix.lower() == ".json" and path.is_file() and path.stat().st_size < 2**16
    return (
        is_small_json
        and b'"layers"' not in path.read_bytes().replace(b"\0", b"")
        and b'"units"' not in path.read_bytes()
    )


def compare(old: Any, new: Any, options: Options, against: str, plot: PathLike | None) -> Comparison:
    if against not in VARIANTS:
        raise MigrationError(f"`against` must be one of {VARIANTS}, not {against!r}.")
    if plot is not None and Path(plot).suffix.lower() not in (".png", ".svg"):
        raise MigrationError(f"The plot {plot} must be a .png or an .svg file.")
    if new is not None and not isinstance(new, keras.optimizers.Optimizer):
        raise MigrationError(f"The second optimizer must be a Keras 3 one, not {type(new).__name__}.")
    notes: list[str] = []
    code = load_code(options.code)
    with _source_of(old, options, notes) as source, hosted.using(code), warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="tf_keras|tensorflow")
        problem = Problem(source, code, options)
        optimizer = problem.model.optimizer
        if hasattr(old, "get_config"):
            source.optimizer, source.origin = live.describe(old) if new is None else (None, source.origin)
            optimizer = old if hasattr(old, "apply_gradients") else EagerAdapter.around(old, problem.params)
        result = _Run(source, problem, _run_old(problem, optimizer, options.steps)).against(new, against)
    result.old, result.notes = str(source.optimizer or type(old).__name__), notes
    result.old = f"the old {result.old}"
    if plot is not None:
        from migration.comparing.plot import draw

        draw(result, Path(plot))
    return result


@dataclass
class _Run:
    source: Source
    problem: Problem
    trace: Trace

    def _side(self, make: Callable[[NewSide], Any]) -> NewSide:
        side = NewSide(self.problem, self.trace.start)
        side.optimizer = make(side)
        return side

    def _resumed(self, recipe: Recipe) -> Callable[[NewSide], Any]:
        def make(side: NewSide) -> Any:
            spec, optimizer = self.source.optimizer, Maker().make(recipe)
            assert spec is not None
            optimizer.build(side.variables)
            pairs = [
                (w, v)
                for w, v in zip(self.problem.weights, side.variables, strict=True)
                if not self.source.has_no_slots(w)
            ]
            found = state.stored_slots(spec, self.source.state, [weight for weight, _ in pairs])
            if spec.core.name == "LARSOptimizer" and not (inexact.chain(recipe)[-1].config or {}).get(
                "unscaled_momentum"
            ):
                found = []  # The original's momentum has another unit.
            state.assign_slots(optimizer, spec, found, [variable for _, variable in pairs], exact=False)
            state.assign_scalars(optimizer, spec, self.source.state, len(pairs))
            return optimizer

        return make

    def _measure(self, name: str, against: str, make: Callable[[NewSide], Any]) -> Comparison:
        result = Comparison("", name, against)
        _on_identical_gradients(result, self.problem, self.trace, self._side(make))
        _on_its_own(result, self.problem, self.trace, self._side(make))
        return result

    def against(self, new: Any, against: str) -> Comparison:
        spec = self.source.optimizer
        if new is not None:
            return self._measure(
                f"your {type(new).__name__}", "given", lambda side: type(new).from_config(new.get_config())
            )
        assert spec is not None
        if spec.unknown or spec.is_among(hosted.active_code().supplied.optimizers):
            raise MigrationError(
                f"{spec} is your own optimizer, so there is no conversion or paper to compare it with.",
                "Compare it with your port: `migration.compare(old, new)`.",
            )
        setting = setting_for(self.source, self.problem.weights, NewSide(self.problem, self.trace.start).variables)
        recipe = exact = rewrite_optimizer(spec, setting)
        departures: list[inexact.Departure] = []
        if against == "paper":
            recipe, departures = inexact.paper(exact)
        elif against == "stock":
            recipe, departures = inexact.renamed(exact, clipnorm_was_global=spec.generation is Generation.GET_UPDATES)
            departures += [inexact.Departure("Keras 3 squares repeated embedding rows before it sums them.", None)] * (
                bool(setting.tables) and recipe.name != "SGD"
            )
        name = {"exact": f"its conversion {recipe}", "paper": "the published rule", "stock": str(recipe)}[against]
        result = self._measure(name, against, self._resumed(recipe))
        if not result.equal:
            result.causes = [departure.cause for departure in departures if self._matters(departure)]
        return result

    def _matters(self, departure: inexact.Departure) -> bool:
        """Whether this one change, alone, makes the steps differ."""
        if departure.alone is None:
            return True
        result = Comparison("", "", "")
        _on_identical_gradients(result, self.problem, self.trace, self._side(self._resumed(departure.alone)))
        return not result.equal
