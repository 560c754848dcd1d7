"""Compares an old optimizer with a new one, and finds the cause of a difference."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import keras

from legacy_opt.errors import MigrationError
from legacy_opt.files.findings import Findings
from legacy_opt.files.source import Source
from legacy_opt.files.training.optimizer_spec import OptimizerSpec
from legacy_opt.loading import host_settings as old_settings
from legacy_opt.optimizers.eager import EagerAdapter
from legacy_opt.paths import PathLike
from migration import optimizer_objects
from migration.building import host_settings
from migration.building.objects import ObjectBuilder
from migration.building.state import assign_state
from migration.building.weights import unique_tails
from migration.comparing.problem import Problem
from migration.comparing.sources import source_of
from migration.comparing.stepping import NewSide, Trace, on_identical_gradients, on_its_own, run_old
from migration.custom_code import hosted
from migration.options import Options
from migration.reporting.comparison import Comparison
from migration.rules import inexact
from migration.rules.optimizers import Context, rewrite_optimizer
from migration.rules.recipe import Recipe
from migration.rules.state import new_state, place_slots

VARIANTS = ("exact", "paper", "stock")


def compare(old: Any, new: Any, options: Options, against: str, plot: PathLike | None) -> Comparison:
    if against not in VARIANTS:
        raise MigrationError(f"`against` must be one of {VARIANTS}, not {against!r}.")
    if plot is not None and Path(plot).suffix.lower() not in (".png", ".svg"):
        raise MigrationError(f"The plot {plot} must be a .png or an .svg file.")
    if new is not None and not isinstance(new, keras.optimizers.Optimizer):
        raise MigrationError(f"The second optimizer must be a Keras 3 one, not {type(new).__name__}.")
    notes: list[str] = []
    code = options.load_code(old)
    with (
        source_of(old, options, code, notes) as source,
        hosted.using(code),
        host_settings.default_settings(),
        old_settings.default_settings(),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", module="tf_keras|tensorflow")
        problem = Problem(source, code, options)
        optimizer = problem.model.optimizer
        if hasattr(old, "get_config"):
            source.optimizer, source.origin = optimizer_objects.describe(old) if new is None else (None, source.origin)
            optimizer = old if hasattr(old, "apply_gradients") else EagerAdapter.around(old, problem.params)
        result = _Run(source, problem, run_old(problem, optimizer, options.steps)).against(new, against)
    result.old, result.notes = f"the old {source.optimizer or type(old).__name__}", notes
    if plot is not None:
        from migration.comparing.plot import draw

        draw(result, Path(plot))
    return result


@dataclass
class _Run:
    source: Source
    problem: Problem
    trace: Trace

    def _side(self, make: Callable[[NewSide], keras.Optimizer]) -> NewSide:
        side = NewSide(self.problem, self.trace.start)
        side.optimizer = make(side)
        return side

    def _resumed(self, spec: OptimizerSpec, recipe: Recipe) -> Callable[[NewSide], keras.Optimizer]:
        def make(side: NewSide) -> keras.Optimizer:
            weights, state = self.problem.weights, self.source.state
            optimizer = ObjectBuilder(dict(zip(weights, unique_tails(side.variables), strict=True))).make(recipe)
            optimizer.build(side.variables)
            variables = {w: v for w, v in zip(weights, side.variables, strict=True) if spec.has_slots_for(w)}
            new = new_state(spec, state, place_slots(spec, state, list(variables)), len(variables))
            assign_state(optimizer, new, list(variables.values()), inexact.slots_kept(recipe, spec))
            return optimizer

        return make

    def _measure(self, name: str, against: str, make: Callable[[NewSide], keras.Optimizer]) -> Comparison:
        result = Comparison("", name, against)
        on_identical_gradients(result, self.problem, self.trace, self._side(make))
        on_its_own(result, self.problem, self.trace, self._side(make))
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
        context = Context.for_weights(self.source.origin, Findings(), self.problem.weights)
        recipe = exact = rewrite_optimizer(spec, context)
        departures: list[inexact.Departure] = []
        if against == "paper":
            recipe, departures = inexact.paper(exact)
        elif against == "stock":
            recipe, departures = inexact.renamed(exact, spec)
            if context.tables and recipe.name != "SGD":
                departures.append(
                    inexact.Departure("Keras 3 squares repeated embedding rows before it sums them.", None)
                )
        name = {"exact": f"its conversion {recipe}", "paper": "the published rule", "stock": str(recipe)}[against]
        result = self._measure(name, against, self._resumed(spec, recipe))
        if not result.equal:
            result.causes = [departure.cause for departure in departures if self._matters(spec, departure)]
        return result

    def _matters(self, spec: OptimizerSpec, departure: inexact.Departure) -> bool:
        """Whether this one change, alone, makes the steps differ."""
        if departure.alone is None:
            return True
        result = Comparison("", "", "")
        on_identical_gradients(result, self.problem, self.trace, self._side(self._resumed(spec, departure.alone)))
        return not result.equal
