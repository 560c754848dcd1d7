"""The way of a file: read, rewrite, build, write, reload, verify, rename into place."""

import gc
import hashlib
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from legacy_opt.errors import IncompleteWarning, MigrationError
from legacy_opt.files.config import blockers
from legacy_opt.files.config.blockers import Supplied
from legacy_opt.files.config.graph import longest_chain
from legacy_opt.files.config.tree import all_layers, is_model
from legacy_opt.files.containers.contents import AlreadyKeras3Error, blaming
from legacy_opt.files.source import Source
from legacy_opt.paths import PathLike
from migration import environment
from migration.checking.helper import Helper, helper_for
from migration.options import Options
from migration.reporting.report import AppliedRule, Report, Status
from migration.rules.plan import Plan, make_plan
from migration.writing import keras3_file, output

if TYPE_CHECKING:
    from migration.building.model import Built

_LARGE = 2**22
"""Parameters from which it pays to save through the disk, and to collect garbage between the stages."""


@contextmanager
def user_code(options: Options) -> Iterator[Supplied]:
    """Run the user's code, and let hosted objects find it. Without any, nothing is imported yet."""
    if not options.code:
        yield Supplied()
        return
    environment.load_keras()
    from legacy_opt.old_code.user_code import load_code
    from migration.custom_code import hosted

    code = load_code(options.code)
    with hosted.using(code):
        yield code.supplied


def plan_or_refuse(source: Source, supplied: Supplied, options: Options) -> Plan:
    with blaming(source.path):
        plan = make_plan(source, supplied, stock=options.stock)
    if plan.findings.blockers:
        raise blockers.refusal(source, plan.findings.blockers)
    return plan


def _build(source: Source, plan: Plan, supplied: Supplied, options: Options) -> "Built":
    environment.load_keras()
    from migration.building.model import build

    return build(source, plan, supplied, stock=options.stock)


def convert(
    path: PathLike,
    target: PathLike | None,
    options: Options,
    *,
    verify: bool,
    force: bool,
    before_publishing: Callable[[Report, Path], None] | None = None,
) -> Report:
    if not verify and (options.data or options.reference):
        raise MigrationError("--no-verify contradicts --data and --reference.", "Leave out one of them.")
    with options.open(path) as source, user_code(options) as supplied:
        plan = plan_or_refuse(source, supplied, options)
        target = output.default_output(source.path) if target is None else Path(target)
        extras = [Path(file) for file in (options.data, *options.code) if file and Path(file).exists()]
        output.check_output(target, [*source.files, *extras], force=force)
        with output.staging(target) as staged:
            with helper_for(source, options, compiles=plan.compiles) if verify else nullcontext() as helper:
                report = _write(source, plan, supplied, options, staged, target)
                if verify:
                    _check(report, source, plan, staged, options, helper)
            if report.status is not Status.DIFFERS:
                report.output = target
                report.open_with = keras3_file.opening_lines(staged, target, options, longest_chain(source.model))
                if before_publishing:
                    before_publishing(report, staged)
                output.publish(staged, target, force=force)
    return report


def _write(source: Source, plan: Plan, supplied: Supplied, options: Options, staged: Path, target: Path) -> Report:
    built, large = _build(source, plan, supplied, options), source.parameters > _LARGE
    with output.writing(target):
        keras3_file.save(built.model, staged, large=large)
    report = _describe(source, plan, built)
    del built
    if large:
        gc.collect()
    return report


def verify(path: PathLike, converted: PathLike, options: Options) -> Report:
    target = Path(converted)
    with options.open(path) as source, user_code(options) as supplied:
        plan = plan_or_refuse(source, supplied, options)
        keras3_file.require(target)
        with helper_for(source, options, compiles=plan.compiles) as helper:
            report = _describe(source, plan, _build(source, plan, supplied, options))
            _check(report, source, plan, target, options, helper)
    report.output = target
    if report.status is not Status.DIFFERS:
        report.open_with = keras3_file.opening_lines(target, target, options, longest_chain(source.model))
    return report


def load_model(path: PathLike, options: Options) -> Any:
    plan: Plan | None
    with user_code(options) as supplied:
        try:
            with options.open(path) as source:
                plan = plan_or_refuse(source, supplied, options)
                model = _build(source, plan, supplied, options).model
        except AlreadyKeras3Error:
            plan = None
        if plan is None:
            return keras3_file.load(Path(path))
    for gap in plan.findings.gaps:
        warnings.warn(gap, IncompleteWarning, stacklevel=3)
    return model


def source_hash(source: Source) -> str:
    """Of the file; for several files, of their contents one after another."""
    digest = hashlib.sha256()
    for path in source.files:
        with path.open("rb") as file:
            while chunk := file.read(2**20):
                digest.update(chunk)
    return digest.hexdigest()


def count_layers(source: Source) -> int:
    return sum(layer["class_name"] != "InputLayer" and not is_model(layer) for layer in all_layers(source.model))


def _describe(source: Source, plan: Plan, built: "Built") -> Report:
    findings = plan.findings
    carried = [f"{count_layers(source)} layers, {source.parameters:,} parameters"]
    if built.optimizer:
        step = "" if source.state.steps is None else f", at step {source.state.steps:,}"
        carried.append(f"{plan.optimizer} as {built.optimizer}{step}, with {built.state_arrays} state arrays")
    if plan.compiles:
        carried.append("the loss and metrics" if (source.training or {}).get("metrics") else "the loss")
    return Report(
        Status.PARTIAL if findings.gaps else Status.UNCHECKED,
        source.path,
        saved_by=str(source.origin),
        container=source.container,
        source_sha256=source_hash(source),
        problems=list(dict.fromkeys(findings.gaps)),
        carried=carried,
        rules=[AppliedRule(name, reason, where) for name, (reason, where) in findings.rules.items()],
        expressions=findings.expressions,
        notes=findings.notes,
        versions=environment.versions(),
    )


def _check(report: Report, source: Source, plan: Plan, written: Path, options: Options, helper: Helper | None) -> None:
    from migration.checking.verification import check

    outcome = check(source, plan, keras3_file.load(written), options, helper)
    report.checks, report.reference = outcome.checks, outcome.reference
    report.problems = outcome.faults + report.problems + outcome.unchecked
    report.notes += outcome.notes
    report.status = Status.DIFFERS if outcome.faults else Status.PARTIAL if report.problems else Status.VERIFIED
