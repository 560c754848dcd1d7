"""What a file is, and whether it will convert. It uses the readers and rules of `convert`, and no TensorFlow."""

import shlex
from collections import Counter
from pathlib import Path

from legacy_opt.errors import MigrationError
from legacy_opt.files.config import blockers
from legacy_opt.files.config.blockers import Supplied
from legacy_opt.files.config.tree import all_layers, is_model
from legacy_opt.files.containers.contents import blaming
from legacy_opt.files.source import Source
from legacy_opt.paths import PathLike
from migration.options import Options
from migration.reporting.inspection import Inspection
from migration.reporting.report import AppliedRule, Status
from migration.rules.optimizers import Setting, rewrite_optimizer
from migration.rules.plan import make_plan, trained_weights


def inspect(path: PathLike, options: Options) -> Inspection:
    """Raises `MigrationError` only if the file cannot be read as a model at all."""
    with options.open(path) as source, blaming(path):
        return _describe(source, options)


def refused(path: PathLike, error: MigrationError) -> Inspection:
    return Inspection(Path(path), Status.REFUSED, blockers=[error.cause], remedy=error.remedy)


def _describe(source: Source, options: Options) -> Inspection:
    plan = make_plan(source, Supplied())
    findings, spec = plan.findings, source.optimizer
    tables = [weight.name for weight in trained_weights(source) if weight.is_table]
    becomes = plan.optimizer and rewrite_optimizer(plan.optimizer, Setting(source.origin, findings, tables))
    command = [
        "keras-migrate",
        "convert",
        str(source.path),
        *(["--weights", str(options.weights)] if options.weights else ()),
    ]
    if findings.blockers or any("--code" in gap for gap in findings.gaps):
        command += ["--code", "YOUR_CODE.py"]
    if any("Name it with --optimizer" in gap for gap in findings.gaps):
        command += ["--optimizer", "OPTIMIZER.json", "--loss", "LOSS"]
    return Inspection(
        source.path,
        Status.REFUSED if findings.blockers else Status.PARTIAL if findings.gaps else Status.UNCHECKED,
        str(source.origin),
        source.container,
        dict(
            Counter(
                layer["class_name"]
                for layer in all_layers(source.model)
                if not is_model(layer) and layer["class_name"] != "InputLayer"
            ).most_common()
        ),
        source.parameters,
        f"{spec} ({spec.generation})" if spec else None,
        str(becomes) if becomes else None,
        source.state.slot_count,
        source.state.steps,
        findings.expressions,
        findings.blockers,
        blockers.refusal(source, findings.blockers).remedy if findings.blockers else None,
        list(dict.fromkeys(findings.gaps)),
        [AppliedRule(name, reason, where) for name, (reason, where) in findings.rules.items()],
        shlex.join(command),
    )
