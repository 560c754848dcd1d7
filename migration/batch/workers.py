"""A pool of warm worker processes that outlives the crash of any of them."""

import multiprocessing
import signal
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from multiprocessing.connection import Connection, wait
from typing import Generic, NamedTuple, TypeVar

TASKS_A_WORKER = 40
"""TensorFlow keeps some memory for every graph that it has run, so workers are replaced in time."""

Task = TypeVar("Task")
Result = TypeVar("Result")


class Crash(NamedTuple):
    """A worker died before it answered. A negative code is the signal that killed it."""

    exit_code: int | None


def _serve(connection: Connection, work: Callable[[Task], Result]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent decides, and sends SIGTERM.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    while True:
        try:
            task = connection.recv()
        except EOFError:  # The parent is done, or gone.
            return
        connection.send(work(task))


class _Worker(Generic[Task, Result]):
    """A process, and the `task` that it got last."""

    task: Task

    def __init__(self, work: Callable[[Task], Result]) -> None:
        context = multiprocessing.get_context("spawn")
        self.connection, theirs = context.Pipe()
        self.process = context.Process(target=_serve, args=(theirs, work), daemon=True)
        self.process.start()
        theirs.close()
        self.is_busy = False
        self.done = 0

    def give(self, task: Task) -> None:
        self.task, self.is_busy = task, True
        self.connection.send(task)

    def take(self) -> Result | Crash:
        self.is_busy = False
        self.done += 1
        try:
            return self.connection.recv()
        except (EOFError, ConnectionError):
            self.process.join()
            return Crash(self.process.exitcode)

    def stop(self) -> None:
        self.connection.close()
        if self.is_busy:
            self.process.terminate()
        self.process.join(10)
        self.process.kill()


def run_all(work: Callable[[Task], Result], tasks: Iterable[Task], jobs: int) -> Iterator[tuple[Task, Result | Crash]]:
    """Yield each task with its result, or with a `Crash`, as it finishes."""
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
                if pending and not isinstance(result, Crash) and worker.done < TASKS_A_WORKER:
                    worker.give(pending.popleft())
                else:
                    workers.remove(worker)
                    worker.stop()
                yield task, result
    finally:
        for worker in workers:
            worker.stop()
