"""The way of a file: read, plan, build, write, reload, verify, rename into place."""

import functools
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from legacy_opt.errors import IncompleteWarning, MigrationError
from legacy_opt.files import wrong_shapes
from legacy_opt.files.config.graph import longest_chain
from legacy_opt.files.containers.contents import AlreadyKeras3Error
from legacy_opt.files.refusal import refusal
from legacy_opt.files.source import Source
from legacy_opt.files.supplied import NOTHING
from legacy_opt.paths import PathLike
from migration import environment, stages
from migration.checking import size
from migration.checking.helper import Helper, helper_for
from migration.description import describe
from migration.options import Options
from migration.reporting.report import Report, Status
from migration.rules import hosting
from migration.rules.plan import Plan, make_plan
from migration.writing import keras3_file, output

if TYPE_CHECKING:
    import keras

    from legacy_opt.loading.user_code import UserCode


@contextmanager
def _user_code(options: Options, load: Callable[[], "UserCode"]) -> Iterator["UserCode | None"]:
    """Run the user's code, and let hosted objects find it. Without any, nothing is imported yet."""
    if not options.runs_code:
        yield None
        return
    environment.load_keras()
    from migration.custom_code import hosted

    with hosted.using(code := load()):
        yield code


@contextmanager
def _planned(path: PathLike, options: Options) -> Iterator[tuple[Source, Plan]]:
    """The source and a plan without blockers."""
    stages.begin("reading the file")
    with _user_code(options, lambda: options.load_code(path)) as code, options.open(path, code) as source:
        plan = make_plan(source, code.supplied if code else NOTHING, stock=options.stock)
        if plan.findings.blockers:
            raise refusal(source, plan.findings.blockers)
        if code:
            from migration.translating.plans import with_code  # It needs tf_keras.

            plan = with_code(source, plan, code, options)
        yield source, plan


@contextmanager
def _keras() -> Iterator[None]:
    """Import Keras 3, and hold its global settings at their defaults."""
    stages.begin("starting Keras 3")
    environment.load_keras()
    from migration.building.host_settings import default_settings

    with default_settings():
        yield


def _build(source: Source, plan: Plan) -> "keras.Model":
    from migration.building.model import build

    model = build(source, plan)
    _add_what_tracing_shows(plan, model)
    _add_what_shapes_show(source, plan, lambda: model)
    _note_repeated_paths(plan, model)
    return model


def _note_repeated_paths(plan: Plan, model: "keras.Model") -> None:
    paths = Counter(variable.path for variable in model.trainable_variables)
    if repeated := next((path for path, count in paths.items() if count > 1), None):
        plan.findings.note(
            f"Several weights have the path {repeated!r}. On PyTorch, Keras 3 clears the gradient of only one of them, "
            "and trains wrongly. There, first run: "
            "model.zero_grad = lambda: [setattr(w.value, 'grad', None) for w in model.weights]"
        )


def _add_what_shapes_show(source: Source, plan: Plan, model: Callable[[], "keras.Model"]) -> None:
    def shape_of(old_name: str) -> tuple[int | None, ...] | None:
        outputs = [layer.output for layer in model().layers if layer.name == plan.model.names[old_name]]
        return getattr(outputs[0], "shape", None) if outputs else None

    plan.findings.gap(*wrong_shapes.of_lambdas(source, shape_of))


def _add_what_tracing_shows(plan: Plan, model: "keras.Model") -> None:
    if plan.lifts:
        from migration.custom_code import lifted

        lifted.report(getattr(model, "optimizer", None), plan.findings)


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
    attempt = functools.partial(_convert, path, target, verify=verify, force=force, before_publishing=before_publishing)
    report = attempt(options)
    is_translated = options.runs_code and any(rule.name == hosting.TRANSLATED for rule in report.rules)
    if not (is_translated and verify and _has_failed(report) and environment.is_on_tensorflow()):
        return report
    # An output that nothing could check is in place already, and is ours to replace.
    hosted = attempt(replace(options, hosted=True), force=force or report.output is not None)
    if not _has_failed(hosted):
        hosted.notes.append(hosting.stays_hosted("Your code", f"failed the check in that form ({report.problems[-1]})"))
    return report if hosted.status is Status.DIFFERS else hosted


def _has_failed(report: Report) -> bool:
    return report.status is Status.DIFFERS or not report.checks


def _convert(
    path: PathLike,
    target: PathLike | None,
    options: Options,
    *,
    verify: bool,
    force: bool,
    before_publishing: Callable[[Report, Path], None] | None,
) -> Report:
    with _planned(path, options) as (source, plan):
        target = output.default_output(source.path) if target is None else Path(target)
        extras = [Path(file) for file in (options.data, *options.code) if file and Path(file).exists()]
        output.check_output(target, [*source.files, *extras], force=force)
        _set_up_the_reference(source, options)
        with output.staging(target) as staged, size.sparing_memory(source) if verify else nullcontext():
            with helper_for(source, options, compiles=plan.compiles) if verify else nullcontext() as helper, _keras():
                _write(source, plan, staged, target)
                report = describe(source, plan)
                if verify:
                    _check(report, source, plan, staged, options, helper)
            if report.status is not Status.DIFFERS:
                report.output = target
                report.open_with = keras3_file.opening_lines(staged, target, options, longest_chain(source.model))
                if before_publishing:
                    before_publishing(report, staged)
                output.publish(staged, target, force=force)
    return report


def _set_up_the_reference(source: Source, options: Options) -> None:
    if options.sets_up_a_stack:
        from migration.checking.old_stack.choice import set_up_for

        stages.begin("setting up the old stack")
        set_up_for(source)


def _write(source: Source, plan: Plan, staged: Path, target: Path) -> None:
    stages.begin("building the new model")
    model = _build(source, plan)
    stages.begin("writing it")
    with output.writing(target):
        keras3_file.save(model, staged, large=size.is_heavy(source))
    del model
    size.free_memory_after(source)


def verify(path: PathLike, converted: PathLike, options: Options) -> Report:
    target = Path(converted)
    keras3_file.require(target)
    with _planned(path, replace(options, hosted=not keras3_file.has_translations(target))) as (source, plan):
        _set_up_the_reference(source, options)
        with helper_for(source, options, compiles=plan.compiles) as helper, _keras(), size.sparing_memory(source):
            if plan.lifts:
                _add_what_tracing_shows(plan, keras3_file.load(target))
            _add_what_shapes_show(source, plan, functools.cache(lambda: keras3_file.load(target)))
            report = describe(source, plan)
            _check(report, source, plan, target, options, helper)
    report.output = target
    if report.status is not Status.DIFFERS:
        report.open_with = keras3_file.opening_lines(target, target, options, longest_chain(source.model))
    return report


def load_model(path: PathLike, options: Options) -> "keras.Model":
    try:
        with _planned(path, options) as (source, plan), _keras():
            model = _build(source, plan)
    except AlreadyKeras3Error:
        with _user_code(options, lambda: _code_for_converted(Path(path), options)):
            return keras3_file.load(Path(path))
    for gap in plan.findings.gaps:
        warnings.warn(str(gap), IncompleteWarning, stacklevel=3)
    return model


def _code_for_converted(path: Path, options: Options) -> "UserCode":
    from legacy_opt.old_code.builders import builder

    code = options.import_code()
    if options.build is not None:
        builder.add_for_converted(code, options.build, *keras3_file.hosted_as(path))
    return code


def _check(report: Report, source: Source, plan: Plan, written: Path, options: Options, helper: Helper | None) -> None:
    from migration.checking.verification import check

    outcome = check(source, plan, lambda: keras3_file.load(written), options, helper)
    report.checks, report.reference, report.reference_stack = outcome.checks, outcome.reference, outcome.stack
    report.problems = outcome.faults + report.problems + outcome.unchecked
    report.notes += outcome.notes
    if outcome.faults:
        report.status = Status.DIFFERS
    else:
        report.status = Status.PARTIAL if report.problems else Status.VERIFIED
