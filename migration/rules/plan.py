"""The whole conversion of a source, decided without a framework. `inspect` shows it, and `convert` carries it out."""

import copy
from dataclasses import dataclass

from legacy_opt.files.config.blockers import find_blockers
from legacy_opt.files.findings import Findings, Problem
from legacy_opt.files.source import Source
from legacy_opt.files.supplied import NOTHING, Supplied
from migration.rules.models import ModelPlanner
from migration.rules.names import keep_names
from migration.rules.recipe import ModelRecipe, named_in
from migration.rules.training import TrainingPlan, TrainingPlanner, start_training


@dataclass
class Plan:
    """It can be built only if `findings` has no blockers.

    Attributes:
        training: None for a model that comes uncompiled. Keras 3 cannot reload a loss without an optimizer.
        runs_old_code: Whether the user supplied any.
    """

    findings: Findings
    model: ModelRecipe
    training: TrainingPlan | None
    runs_old_code: bool

    @property
    def compiles(self) -> bool:
        """Whether the model comes ready to train."""
        return self.training is not None and self.training.missing_loss is None

    @property
    def lifts(self) -> bool:
        """Whether the optimizer comes from the user's code."""
        return self.training is not None and self.training.optimizer is None


def make_plan(source: Source, supplied: Supplied = NOTHING, *, stock: bool = False) -> Plan:
    findings = copy.deepcopy(source.findings)
    findings.block(*find_blockers(source.model, source.origin, supplied))
    training = start_training(source, supplied, findings, stock=stock)
    layers = ModelPlanner(source, supplied, findings, stock=stock, trains=training is not None)
    model = layers.plan()
    if training:
        planner = TrainingPlanner(training, source, supplied, findings, stock)
        planner.plan_frozen_penalties(layers.frozen)
        if not training.missing_loss:
            planner.plan_objectives(layers.masks.outputs)
        planner.plan_optimizer()
    keep_names(model, source, findings, adds_layer=bool(training and training.adds_frozen_penalties), stock=stock)
    if own_steps := source.model.own_steps:
        _keep_steps(model, own_steps, findings, stock=stock)
    if stock and not findings.blockers:
        _require_stock(model, findings)
    return Plan(findings, model, training, bool(supplied.names))


def _require_stock(model: ModelRecipe, findings: Findings) -> None:
    if needed := sorted({str(named) for named in named_in(model) if not named.is_stock}):
        cause = f"No stock class predicts what the old one did; the model needs {', '.join(needed)}."
        findings.block(Problem(cause, "Leave out --stock."))


def _keep_steps(model: ModelRecipe, class_name: str, findings: Findings, *, stock: bool) -> None:
    model.own_steps = class_name
    findings.applied("own-steps", "your `train_step` and `test_step` run inside Keras 3's `fit`, on TensorFlow")
    if stock:
        cause = f"No stock class trains as your class {class_name} does."
        findings.block(Problem(cause, "Leave out --stock, or add --no-optimizer."))
