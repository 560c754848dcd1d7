"""A pool of warm worker processes that outlives the crash of any of them."""

import multiprocessing
import pickle
import signal
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from typing import Generic, NamedTuple, TypeVar

from migration.reporting.failures import admit_bug

TASKS_A_WORKER = 40
"""TensorFlow keeps some memory for every graph that it has run, so workers are replaced in time."""

Task = TypeVar("Task")
Result = TypeVar("Result")


class Crash(NamedTuple):
    """A worker died before it answered. A negative code is the signal that killed it."""

    exit_code: int


class Bug(NamedTuple):
    """The work raised an exception. Only the message travels, since not every exception can be pickled."""

    message: str


def _serve(connection: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent decides, and sends SIGTERM.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    while True:
        try:
            request = connection.recv_bytes()
        except EOFError:  # The parent is done, or gone.
            return
        connection.send_bytes(_answer(request))


def _answer(request: bytes) -> bytes:
    try:
        work, task = pickle.loads(request)  # This imports the work's module, which can fail too.
        return pickle.dumps(work(task))
    except Exception as error:
        return pickle.dumps(Bug(admit_bug(error)))


class _Worker(Generic[Task, Result]):
    """A process, and the `task` that it got last."""

    task: Task

    def __init__(self, work: Callable[[Task], Result]) -> None:
        context = multiprocessing.get_context("spawn")
        self.connection, theirs = context.Pipe()
        self.process = context.Process(target=_serve, args=(theirs,), daemon=True)
        self.process.start()
        theirs.close()
        self.work = work
        self.is_busy = False
        self.done = 0

    def give(self, task: Task) -> None:
        self.task, self.is_busy = task, True
        with suppress(ConnectionError):  # It is dead already, which `take` reports.
            self.connection.send_bytes(pickle.dumps((self.work, task)))

    def take(self) -> Result | Bug | Crash:
        self.is_busy = False
        self.done += 1
        try:
            return pickle.loads(self.connection.recv_bytes())
        except (EOFError, ConnectionError):
            self.process.join()
            assert self.process.exitcode is not None
            return Crash(self.process.exitcode)

    def stop(self) -> None:
        self.connection.close()
        if self.is_busy:
            self.process.terminate()
        self.process.join(10)
        self.process.kill()


def run_all(
    work: Callable[[Task], Result], tasks: Iterable[Task], jobs: int
) -> Iterator[tuple[Task, Result | Bug | Crash]]:
    """Yield each task with its result, or with a `Bug` or a `Crash`, as it finishes."""
    pending = deque(tasks)
    workers: list[_Worker[Task, Result]] = []
    try:
        while pending or workers:
            while pending and len(workers) < jobs:
                workers.append(_Worker(work))
                workers[-1].give(pending.popleft())
            ready = wait([worker.connection for worker in workers])
            for worker in [worker for worker in workers if worker.connection in ready]:
                task, result = worker.task, worker.take()
                if pending and not isinstance(result, Bug | Crash) and worker.done < TASKS_A_WORKER:
                    worker.give(pending.popleft())
                else:
                    workers.remove(worker)
                    worker.stop()
                yield task, result
    finally:
        for worker in workers:
            worker.stop()
