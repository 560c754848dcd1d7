"""Inspects or converts discovered jobs, and remembers what is converted so that a rerun can skip it."""

import hashlib
import json
import os
import sys
from collections.abc import Generator, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import NamedTuple

from legacy_opt.errors import MigrationError
from migration import environment, inspection, pipeline
from migration.batch import workers
from migration.batch.discovery import Job
from migration.options import Options
from migration.quiet import quiet_libraries
from migration.reporting.failures import bug_report, failed_inspection, failed_report, how_it_ended
from migration.reporting.inspection import Inspection
from migration.reporting.report import Report, as_json
from migration.reporting.summary import Row
from migration.writing import output

_LONGEST_NAME = 255
"""Bytes in a file's name, on the common file systems."""


class Task(NamedTuple):
    """All that a worker needs to convert one model."""

    source: Path
    output: Path
    options: Options
    verify: bool
    force: bool


def _receipt(task: Task) -> Path:
    name = f".{task.output.name}.json"
    if len(os.fsencode(name)) > _LONGEST_NAME:
        name = f".{hashlib.sha256(os.fsencode(task.output.name)).hexdigest()}.keras.json"
    return task.output.with_name(name)


def _fingerprint(task: Task) -> object:
    """What must be unchanged for an earlier result to stand, as it reads back from JSON."""
    named = [task.source, task.options.weights, task.options.data, *task.options.code]
    named.append(task.options.build and task.options.build.rpartition(":")[0])
    places = [Path(path) for path in named if path]
    files = [
        file
        for place in places
        for file in (sorted(place.rglob("*")) if os.path.isdir(place) else [place, Path(f"{place}.index")])
        if os.path.isfile(file)
    ]
    stats = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files if file.suffix != ".pyc"]
    settings = asdict(task.options) | dict.fromkeys(("weights", "code", "data"))
    return json.loads(json.dumps(as_json([stats, settings, task.verify, environment.versions()["keras-migrate"]])))


def _stamp(path: Path) -> list[int]:
    return [path.stat().st_size, path.stat().st_mtime_ns]


def _earlier_result(task: Task) -> Report | None:
    """The report of an earlier run, if neither its input nor its output has changed since."""
    try:
        receipt = json.loads(_receipt(task).read_text())
        stands = receipt["output"] == _stamp(task.output) and receipt["of"] == _fingerprint(task)
        return Report.from_dict(receipt["report"]) if stands else None
    except (OSError, ValueError, KeyError, TypeError):  # No receipt, or not one that we wrote.
        return None


def convert_one(task: Task) -> Report:
    """Convert one model, and leave its receipt. This runs in a worker."""

    def write_receipt(report: Report, staged: Path) -> None:
        workers.stop_if_told()
        # Before the output appears, so that an interruption never leaves an output without one.
        receipt = json.dumps({"of": _fingerprint(task), "output": _stamp(staged), "report": report.to_dict()})
        with output.writing(task.output):
            _receipt(task).write_text(receipt)

    try:
        with quiet_libraries():
            return pipeline.convert(
                task.source,
                task.output,
                task.options,
                verify=task.verify,
                force=task.force,
                before_publishing=write_receipt,
            )
    except MigrationError as error:
        return failed_report(task.source, error)
    finally:
        _forget_models()


def _forget_models() -> None:
    for library in ("keras", "tf_keras"):
        if library in sys.modules:
            sys.modules[library].backend.clear_session()


def convert_all(
    found: Sequence[Job], folder: Path | None, options: Options, *, verify: bool, force: bool, jobs: int
) -> Generator[Row, None, None]:
    """Yield the result of each job as it finishes."""
    tasks = []
    for job in found:
        task = Task(job.source, (folder or Path()) / job.relative, replace(options, weights=job.weights), verify, force)
        try:
            if job.error:
                raise job.error
            earlier = None if force else _earlier_result(task)
        except Exception as error:  # One file must not stop the rest; its report says what happened.
            yield Row(failed_report(job.source, error))
            continue
        if earlier:
            yield Row(earlier, earlier=True)
        else:
            tasks.append(task)
    for task, result in workers.run_all(convert_one, tasks, jobs):
        yield Row(_as_report(task, result))


def _as_report(task: Task, result: Report | workers.Bug | workers.Crash) -> Report:
    if isinstance(result, workers.Bug):
        return bug_report(task.source, result.message)
    if isinstance(result, workers.Crash):
        cause = f"The worker {how_it_ended(result.exit_code)}."
        return failed_report(task.source, MigrationError(cause, "Try this file alone."))
    return result


def inspect_one(job: Job, options: Options) -> Inspection:
    if job.error:
        return failed_inspection(job.source, job.error)
    try:
        return inspection.inspect(job.source, replace(options, weights=job.weights))
    except Exception as error:  # One file must not stop the rest; its result says what happened.
        return failed_inspection(job.source, error)
