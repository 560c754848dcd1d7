"""What a file is, and whether it will convert. It shows the plan that `convert` would follow, without TensorFlow."""

import json
import os
import shlex
from collections import Counter

from legacy_opt.files.findings import Findings, Option
from legacy_opt.files.refusal import refusal
from legacy_opt.files.source import Source
from legacy_opt.paths import PathLike
from migration.options import Options
from migration.reporting.inspection import Inspection
from migration.reporting.report import Status
from migration.rules.plan import make_plan

_PLACEHOLDERS = {
    Option.CODE: "YOUR_CODE.py",
    Option.OPTIMIZER: "OPTIMIZER.json",
    Option.LOSS: "LOSS",
    Option.SAVED_BY: "VERSIONS",
    Option.SELECT: "MODEL,OPTIMIZER",
}


def inspect(path: PathLike, options: Options) -> Inspection:
    """Raises `MigrationError` only if the file cannot be read as a model at all."""
    with options.open(path) as source:
        plan = make_plan(source)
        findings, spec = plan.findings, source.optimizer
        return Inspection(
            source.path,
            _outlook(findings),
            saved_by=str(source.origin),
            container=source.container_name,
            layers=dict(Counter(layer.class_name for layer in source.model.leaves()).most_common()),
            parameters=source.parameters,
            optimizer=f"{spec} ({spec.generation})" if spec else None,
            becomes=str(plan.training.optimizer) if plan.training else None,
            state_arrays=source.state.slot_count,
            steps=source.state.steps,
            expressions=findings.expressions,
            blockers=[blocker.cause for blocker in findings.blockers],
            remedy=refusal(source, findings.blockers).remedy if findings.blockers else None,
            gaps=list(map(str, findings.gaps)),
            rules=list(findings.rules.values()),
            next_command=_next_command(source, findings, options),
            objects=source.objects,
        )


def _outlook(findings: Findings) -> Status:
    if findings.blockers:
        return Status.REFUSED
    return Status.PARTIAL if findings.gaps else Status.UNCHECKED


def _next_command(source: Source, findings: Findings, options: Options) -> str:
    """The command with the options that were given, and a placeholder for each that is still needed."""
    given = {
        "--weights": options.weights,
        Option.OPTIMIZER: options.optimizer,
        Option.LOSS: options.loss,
        Option.SAVED_BY: options.saved_by,
        Option.SELECT: options.select,
    }
    needed = {option for problem in (*findings.blockers, *findings.gaps) for option in problem.needs}
    values = {option: placeholder for option, placeholder in _PLACEHOLDERS.items() if option in needed}
    command = ["keras-migrate", "convert", str(source.path), *(["--by-name"] if options.by_name else [])]
    for option, value in given.items():
        if value is not None and option not in values:
            command += [
                option,
                os.fspath(value) if isinstance(value, str | os.PathLike) else json.dumps(value, default=str),
            ]
    return shlex.join([*command, *(word for pair in values.items() for word in pair)])
