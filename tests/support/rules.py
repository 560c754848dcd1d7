"""Tiny literals for the tests of rules. Nothing here imports a framework."""

from pathlib import Path

import numpy as np

from legacy_opt.files.config import tree
from legacy_opt.files.config.shapes import trace_shapes
from legacy_opt.files.findings import Findings
from legacy_opt.files.origin import Mode, Origin
from legacy_opt.files.source import Source
from legacy_opt.files.supplied import NOTHING
from legacy_opt.files.training.objectives import Objectives
from legacy_opt.files.training.optimizer_spec import describe_optimizer
from legacy_opt.files.weights.array import Array
from legacy_opt.files.weights.owners import owners
from migration.rules.draft import Draft
from migration.rules.layers import apply_rules
from migration.rules.recipe import ByWidth, Function, Recipe, WeightKey


def release(text):
    """The origin for "keras 2.2.4", "tf 2.3" or "tf 2.3 graph", or for "theano 2.2.4", that Keras on Theano."""
    line, version, *mode = text.split()
    if line == "theano":
        return Origin(version, None, line)
    return Origin(
        version, None if line == "keras" else tuple(map(int, version.split("."))), mode=Mode(*mode or ["usual"])
    )


def literal(value):
    """A recipe as `("module.Class", config)`, a function as its path, and a weight's key as `<its label>`."""
    if isinstance(value, Recipe):
        return f"{value.module}.{value.name}", literal(value.config)
    if isinstance(value, Function):
        return str(value)
    if isinstance(value, WeightKey):
        return f"<{value.weight.label}>"
    if isinstance(value, dict):
        return {literal(key): literal(item) for key, item in value.items()}
    return [literal(item) for item in value] if isinstance(value, list | ByWidth) else value


def rewritten(kind, config, by="tf 2.15", *, stock=False, supplied=NOTHING, **situation):
    """One layer after all rules, and the findings."""
    draft = Draft(kind, dict(config), release(by), supplied, Findings(), stock=stock, **situation)
    apply_rules(draft, "layer", stock=stock)
    return literal(draft.recipe()), draft.findings


def after(*arguments, **options):
    """One layer's class and config after all rules, then the names of those that were reported."""
    recipe, findings = rewritten(*arguments, **options)
    assert not findings.blockers
    return *recipe, *findings.rules


def refusal_of(*arguments, **options):
    (blocker,) = rewritten(*arguments, **options)[1].blockers
    return blocker.cause


def stored(class_name, /, **config):
    return {"class_name": class_name, "config": config}


def sequential(shape, *layers):
    first = stored("InputLayer", name="x", batch_input_shape=[None, *shape])
    return tree.parse(stored("Sequential", name="model", layers=[first, *layers]))


def source_of(model, by="tf 2.15", *, loss=None, optimizer="SGD"):
    """A source whose weights are zeros. With a `loss`, it is compiled."""
    arriving = trace_shapes(model).arriving
    weights = [
        owner.weight(
            role, Array.holding(f"{owner.name}/{role}:0", np.zeros([size or 1 for size in shape or ()], "float32"))
        )
        for owner in owners(model)
        if owner.roles
        for role, shape in owner.layer.record.weights(owner.layer.settings, arriving.get(owner.layer)).items()
    ]
    source = Source(Path("model.h5"), release(by), model, weights)
    if loss:
        source.objectives = Objectives.parse({"loss": loss}, model)
        source.optimizer = describe_optimizer(stored(optimizer))
    return source
