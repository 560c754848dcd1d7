"""A pool of warm worker processes that outlives the crash of any of them."""

import multiprocessing
import os
import pickle
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing import resource_tracker
from multiprocessing.connection import Connection, wait
from typing import Generic, NamedTuple, TypeVar

from migration.batch.signals import ExitOnSignal
from migration.environment import grow_gpu_memory
from migration.reporting.failures import admit_bug

TASKS_A_WORKER = 40
"""TensorFlow keeps some memory for every graph that it has run, so workers are replaced in time."""
_SECONDS_TO_UNWIND = 10
"""A worker that takes longer to stop is stuck in native code, and is ended by force."""

Task = TypeVar("Task")
Result = TypeVar("Result")


class Crash(NamedTuple):
    """A worker died before it answered. A negative code is the signal that killed it."""

    exit_code: int


class Bug(NamedTuple):
    """The work raised an exception. Only the message travels, since not every exception can be pickled."""

    message: str


_on_sigterm = ExitOnSignal(once=True)


def stop_if_told() -> None:
    """Work calls this before a step that cannot be undone: a library may have swallowed the first `SystemExit`."""
    parent = multiprocessing.parent_process()
    if _on_sigterm.received or (parent is not None and not parent.is_alive()):
        sys.exit(128 + signal.SIGTERM)


def _end_with_the_parent() -> None:
    """Wait for the parent to die, and then do what it would have done: SIGKILL gives it no chance."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(_SECONDS_TO_UNWIND)
    os._exit(128 + signal.SIGTERM)


def _serve(connection: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent decides, and sends SIGTERM.
    _on_sigterm.install(signal.SIGTERM)
    grow_gpu_memory()
    threading.Thread(target=_end_with_the_parent, daemon=True).start()
    with suppress(EOFError, ConnectionError):  # The parent is done, or gone.
        while True:
            connection.send_bytes(_answer(connection.recv_bytes()))


def _answer(request: bytes) -> bytes:
    try:
        work, task = pickle.loads(request)  # This imports the work's module, which can fail too.
        return pickle.dumps(work(task))
    except Exception as error:
        return pickle.dumps(Bug(admit_bug(error)))


@contextmanager
def _holding_back_ctrl_c() -> Iterator[None]:
    """Delay Ctrl-C in this process, and block it for good in those that it starts meanwhile.

    The terminal sends it to the workers too, and a Python that is still starting answers with a traceback.
    """
    if not hasattr(signal, "pthread_sigmask") or threading.current_thread() is not threading.main_thread():
        yield
        return
    resource_tracker.ensure_running()  # The first worker would start it, and that lifts the block.
    arrived: list[int] = []
    # The block holds for this thread only, and Python runs a handler here whichever thread got the signal.
    handler = signal.signal(signal.SIGINT, lambda number, frame: arrived.append(number))
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        signal.signal(signal.SIGINT, handler)
    if arrived:
        signal.raise_signal(signal.SIGINT)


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
        if self.is_busy:
            self.process.terminate()
        self.connection.close()

    def join(self) -> None:
        self.process.join(_SECONDS_TO_UNWIND)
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
                with _holding_back_ctrl_c():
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
                    worker.join()
                yield task, result
    finally:
        for worker in workers:  # All at once, or one could publish while another is waited for.
            worker.stop()
        for worker in workers:
            worker.join()
