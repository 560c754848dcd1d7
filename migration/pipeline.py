"""The way of a file: read, rewrite, build, write, reload, verify, rename into place."""

import gc
import hashlib
import json
import warnings
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from legacy_opt.errors import IncompleteWarning, MigrationError, first_line
from legacy_opt.files import blockers
from legacy_opt.files.architecture import all_layers, is_model
from legacy_opt.files.blockers import Supplied
from legacy_opt.files.reader import MALFORMED, AlreadyKeras3Error, blaming
from legacy_opt.files.source import Source
from migration import environment, output
from migration.options import Options, PathLike
from migration.report import AppliedRule, Report, Status
from migration.rules.plan import Plan, make_plan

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
    from migration.building import hosted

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


def _save(built: "Built", path: Path, *, large: bool) -> None:
    from migration import keras_private

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "__array__ implementation")  # Keras's own, with NumPy 2.
        if large:
            keras_private.save_through_disk(built.model, path)
        else:
            built.model.save(path)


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
            built = _build(source, plan, supplied, options)
            with output.writing(target):
                _save(built, staged, large=source.parameters > _LARGE)
            report = _describe(source, plan, built)
            del built
            if source.parameters > _LARGE:
                gc.collect()
            if verify:
                _check(report, source, plan, staged, options)
            if report.status is not Status.DIFFERS:
                report.output, report.open_with = target, _open_with(staged, target, options)
                if before_publishing:
                    before_publishing(report, staged)
                output.publish(staged, target, force=force)
    return report


def verify(path: PathLike, converted: PathLike, options: Options) -> Report:
    with options.open(path) as source, user_code(options) as supplied:
        plan = plan_or_refuse(source, supplied, options)
        _require_keras3(Path(converted))
        report = _describe(source, plan, _build(source, plan, supplied, options))
        _check(report, source, plan, Path(converted), options)
    report.output = Path(converted)
    report.open_with = _open_with(report.output, report.output, options) * (report.status is not Status.DIFFERS)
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
            return open_converted(Path(path))
    for gap in plan.findings.gaps:
        warnings.warn(gap, IncompleteWarning, stacklevel=3)
    return model


def _require_keras3(path: Path) -> None:
    try:
        with Options().open(path):
            raise MigrationError(
                f"{path} is not a Keras 3 file.", "Name the old file first, and the converted one second."
            )
    except AlreadyKeras3Error:
        if not zipfile.is_zipfile(path):
            raise MigrationError(f"{path} is not a .keras archive.", "Name the file that `convert` wrote.") from None


def open_converted(path: Path) -> Any:
    environment.load_keras()
    import keras

    if "migration>" in _config_text(path):
        import migration.building.lifted  # noqa: F401  (registers the hosting classes)
    try:
        return keras.saving.load_model(path, safe_mode=True)
    except MALFORMED as error:
        cause: BaseException | None = error
        while cause is not None and not isinstance(cause, MigrationError):  # Keras wraps what from_config raises.
            cause = cause.__cause__ or cause.__context__
        raise cause or MigrationError(
            f"Keras 3 cannot open {path}: {first_line(error)}", "Convert the old file again."
        ) from None


def _config_text(path: Path) -> str:
    if not zipfile.is_zipfile(path):
        raise MigrationError(
            f"{path} is in Keras 3's H5 format, whose loader may run code.",
            "If you trust it, use `keras.saving.load_model`.",
        )
    with zipfile.ZipFile(path) as archive:
        return archive.read("config.json").decode()


def _open_with(written: Path, target: Path, options: Options) -> list[str]:
    config, name = _config_text(written), json.dumps(str(target), ensure_ascii=False)
    if '"migration>' in config:
        return [
            "import migration",
            f"model = migration.load_model({name}, "
            f"code={json.dumps(list(map(str, options.code)), ensure_ascii=False)})",
        ]
    return [
        "import keras",
        *["import modern_opt"] * ('"modern_opt' in config),
        f"model = keras.saving.load_model({name})",
    ]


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


def _check(report: Report, source: Source, plan: Plan, converted: Path, options: Options) -> None:
    from migration.checking.verification import check

    outcome = check(source, plan, open_converted(converted), options)
    report.checks, report.reference = outcome.checks, outcome.reference
    report.problems = outcome.faults + report.problems + outcome.unchecked
    report.notes += outcome.notes
    report.status = Status.DIFFERS if outcome.faults else Status.PARTIAL if report.problems else Status.VERIFIED
