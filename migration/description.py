"""The report of a conversion before its check: what the plan carries over, and what it leaves behind."""

import hashlib

import numpy as np

from legacy_opt.files.source import Source
from migration import environment
from migration.reporting.report import Report, Status
from migration.rules import hosting
from migration.rules.plan import Plan


def describe(source: Source, plan: Plan) -> Report:
    findings = plan.findings
    return Report(
        Status.PARTIAL if findings.gaps else Status.UNCHECKED,
        source.path,
        saved_by=str(source.origin),
        container=source.container_name,
        source_sha256=_hash(source),
        problems=list(map(str, findings.gaps)),
        carried=_carried(source, plan),
        rules=list(findings.rules.values()),
        expressions=findings.expressions,
        notes=[*findings.notes, *_unsound_weights(source)],
        versions=environment.versions(),
    )


def _hash(source: Source) -> str:
    """The hash of the file; for several files, of their contents one after another."""
    digest = hashlib.sha256()
    for path in source.files:
        with path.open("rb") as file:
            while chunk := file.read(2**20):
                digest.update(chunk)
    return digest.hexdigest()


def _carried(source: Source, plan: Plan) -> list[str]:
    layers = len(list(source.model.leaves()))
    carried = [f"{layers} layer{'s' * (layers != 1)}, {source.parameters:,} parameters"]
    if training := plan.training:
        becomes = (
            training.optimizer
            or f"{training.spec}, {'lifted' if hosting.LIFTED_OPTIMIZER in plan.findings.rules else 'translated'}"
        )
        step = "" if source.state.steps is None else f", at step {source.state.steps:,}"
        carried.append(f"{training.spec} as {becomes}{step}, with {training.state_arrays} state arrays")
        carried += [
            f"{name}: {further.spec} as {training.further[name]}, at step {further.state.steps or 0:,}, "
            f"with {further.state.slot_count} state arrays"
            for name, further in source.further.items()
        ]
    if training and plan.compiles:
        carried.append("the loss and metrics" if any(training.metrics + training.weighted_metrics) else "the loss")
    return carried


def _unsound_weights(source: Source) -> list[str]:
    unsound = [weight for weight in source.weights if not all(np.isfinite(part.read()).all() for part in weight.parts)]
    if not unsound:
        return []
    return [
        f"{len(unsound)} of the weights hold NaN or infinity, first {unsound[0].label}. They are converted as they are."
    ]
