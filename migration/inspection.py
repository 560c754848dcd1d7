"""What a file is, and whether it will convert. It uses the readers and rules of `convert`, and no TensorFlow."""

import shlex
from collections import Counter
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from legacy_opt.errors import MigrationError
from legacy_opt.files import blockers
from legacy_opt.files.architecture import all_layers, is_model
from legacy_opt.files.blockers import Supplied
from legacy_opt.files.containers import blaming
from legacy_opt.files.source import Source
from legacy_opt.paths import PathLike
from migration.options import Options
from migration.report import REPORT_VERSION, AppliedRule, Status, as_json
from migration.rules.optimizers import Setting, rewrite_optimizer
from migration.rules.plan import make_plan, trained_weights


@dataclass
class Inspection:
    """The result of `inspect`. `str(inspection)` is what the command prints.

    Attributes:
        status: What `convert --no-verify` would give: `unchecked`, `partial` or `refused`.
        layers: How many there are of each class.
        blockers: What would be refused, and `remedy` the way forward.
        gaps: What would be left behind.
    """

    source: Path
    status: Status
    saved_by: str | None = None
    container: str | None = None
    layers: dict[str, int] = field(default_factory=dict)
    parameters: int | None = None
    optimizer: str | None = None
    becomes: str | None = None
    state_arrays: int = 0
    steps: int | None = None
    expressions: dict[str, str] = field(default_factory=dict)
    blockers: list[str] = field(default_factory=list)
    remedy: str | None = None
    gaps: list[str] = field(default_factory=list)
    rules: list[AppliedRule] = field(default_factory=list)
    next_command: str | None = None

    def to_dict(self) -> dict[str, Any]:
        return as_json({"report_version": REPORT_VERSION, **asdict(self)})

    def __str__(self) -> str:
        from migration import render

        return render.as_plain_text(render.inspection(self))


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
