"""A pool of warm worker processes that outlives the crash of any of them."""

import multiprocessing
import signal
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from multiprocessing.connection import Connection, wait
from typing import Any, NamedTuple

TASKS_A_WORKER = 40
"""TensorFlow keeps some memory for every graph that it has run, so workers are replaced in time."""


class Crash(NamedTuple):
    exit_code: int | None


def _serve(connection: Connection, work: Callable[[Any], Any]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent decides, and sends SIGTERM.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    while True:
        try:
            task = connection.recv()
        except EOFError:  # The parent is done, or gone.
            return
        connection.send(work(task))


class _Worker:
    def __init__(self, work: Callable[[Any], Any]) -> None:
        context = multiprocessing.get_context("spawn")
        self.connection, theirs = context.Pipe()
        self.process = context.Process(target=_serve, args=(theirs, work), daemon=True)
        self.process.start()
        theirs.close()
        self.task: Any = None
        self.done = 0

    def stop(self) -> None:
        self.connection.close()
        if self.task is not None:
            self.process.terminate()
        self.process.join(10)
        self.process.kill()


def run_all(work: Callable[[Any], Any], tasks: Iterable[Any], jobs: int) -> Iterator[tuple[Any, Any]]:
    """Yield each task with its result, or with a `Crash`, as it finishes."""
    pending = deque(tasks)
    workers: list[_Worker] = []
    try:
        while pending or workers:
            while pending and len(workers) < jobs:
                workers.append(_Worker(work))
                _give(workers[-1], pending.popleft())
            ready = wait([worker.connection for worker in workers])
            for worker in [worker for worker in workers if worker.connection in ready]:
                task, result = worker.task, _take(worker)
                if pending and not isinstance(result, Crash) and worker.done < TASKS_A_WORKER:
                    _give(worker, pending.popleft())
                else:
                    workers.remove(worker)
                    worker.stop()
                yield task, result
    finally:
        for worker in workers:
            worker.stop()


def _give(worker: _Worker, task: Any) -> None:
    worker.task = task
    worker.connection.send(task)


def _take(worker: _Worker) -> Any:
    worker.task, worker.done = None, worker.done + 1
    try:
        return worker.connection.recv()
    except (EOFError, ConnectionError):
        worker.process.join()
        return Crash(worker.process.exitcode)
