"""The whole conversion of a source, decided without a framework. `inspect` shows it, and `convert` carries it out."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from legacy_opt.files.config.blockers import find_blockers
from legacy_opt.files.findings import Findings, Problem
from legacy_opt.files.source import Source
from legacy_opt.files.supplied import NOTHING, Supplied
from legacy_opt.files.weights.weight import Weight
from migration.rules import steepening
from migration.rules.models import ModelPlanner
from migration.rules.names import keep_names
from migration.rules.recipe import HOSTED, ModelRecipe, Named, named_in
from migration.rules.training import TrainingPlan, TrainingPlanner, start_training


@dataclass
class Plan:
    """It can be built only if `findings` has no blockers.

    Attributes:
        training: None for a model that comes uncompiled. Keras 3 cannot reload a loss without an optimizer.
        factors: What `--stock` multiplies some weights by.
        runs_eagerly: Whether the user's code needs the values of tensors.
        translates: Whether the user's code is to be translated, wherever it can be.
    """

    findings: Findings
    model: ModelRecipe
    training: TrainingPlan | None
    factors: dict[Weight, np.ndarray]
    runs_eagerly: bool = False
    translates: bool = False

    def named(self) -> Iterator[Named]:
        """Every class and function that the model and its training need."""
        training = self.training
        parts = (
            [training.optimizer, training.further, training.losses, training.metrics, training.weighted_metrics]
            if training
            else []
        )
        return named_in([self.model, *parts])

    @property
    def hosts_old_code(self) -> bool:
        """Apart from the optimizer, for which only building tells."""
        return bool(self.model.own_steps) or any(named.module == HOSTED for named in self.named())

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
    if source.rnn_states:
        findings.note(
            "The SavedModel holds the state that its stateful RNNs had after their last batch, and a Keras 3 file "
            "cannot. They start from zeros, as after `reset_states()`."
        )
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
        model.steps_origin = source.origin.stamp()
        _keep_steps(model, own_steps, findings, stock=stock)
    if stock and not findings.blockers:
        _require_stock(model, findings)
    return Plan(findings, model, training, steepening.factors_for(model, source.weights) if stock else {})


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
