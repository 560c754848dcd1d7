"""Records the original in a second process, while this one builds and runs the conversion.

Both halves of a check are bound by Python, so threads would gain nothing.
"""

import os
import pickle
import queue
import signal
import subprocess
import sys
import tempfile
import threading
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import IO, TYPE_CHECKING

from legacy_opt.files.config.unwrapping import plain_config
from legacy_opt.files.containers.text import read_optimizer_argument
from legacy_opt.files.source import Source
from migration.checking import size
from migration.environment import GROWING_GPU_MEMORY
from migration.options import Options
from migration.quiet import is_debugging, prepare_environment
from migration.reporting.failures import error_line, how_it_ended
from migration.reporting.rendering import printable

if TYPE_CHECKING:
    from migration.checking.data import Data
    from migration.checking.recording import Recording


_DEFAULT_ENVIRONMENT = {
    **GROWING_GPU_MEMORY,
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",  # Page faults would take a fifth of its time.
}
_LENGTH_BYTES = 8
"""Each message to the helper comes after its length, so that it can be received without being unpickled."""
_RAISED = 1
"""The exit code of a helper that met an exception, which is then the last line of its log. Python uses it too."""


class Helper:
    """The second process. It loads the original at once, and runs it when it gets the data."""

    def __init__(
        self, process: "subprocess.Popen[bytes]", thread: ThreadPoolExecutor, request: bytes, log: IO[bytes]
    ) -> None:
        self._process, self._thread, self._log = process, thread, log
        self._answer: Future[bytes] | None = None
        self._requested = thread.submit(self._send, request)

    def _send(self, message: bytes) -> None:
        assert self._process.stdin is not None
        with suppress(BrokenPipeError):  # The helper has ended, and `recording` says why.
            for part in (len(message).to_bytes(_LENGTH_BYTES), message):
                rest = memoryview(part)
                while rest:  # Suspending the command, as Ctrl-Z does, cuts a write short.
                    rest = rest[self._process.stdin.write(rest) :]

    def _exchange(self, message: bytes) -> bytes:
        assert self._process.stdout is not None
        self._requested.result()
        self._send(message)
        return self._process.stdout.read()

    def give(self, data: "Data") -> None:
        self._answer = self._thread.submit(self._exchange, pickle.dumps(data))

    def recording(self, note: Callable[[str], None]) -> "Recording | None":
        """The helper's recording. If it has none, `note` gets the cause, and the caller must run the original."""
        assert self._answer is not None
        answer, exit_code = self._answer.result(), self._process.wait()
        if exit_code == 0 and answer:
            return pickle.loads(answer)
        self._log.seek(0)
        log = self._log.read().decode(errors="replace").strip()
        if is_debugging():
            print(f"The second process of the check wrote:\n{printable(log)}", file=sys.stderr)
        cause = f"failed ({log.splitlines()[-1]})" if exit_code == _RAISED and log else how_it_ended(exit_code)
        note(f"The second process of the check {cause}, so the first ran the original itself.")
        return None


def _request(source: Source, options: Options, compiles: bool) -> bytes:
    plain = replace(
        options,
        weights=options.weights and os.fspath(options.weights),
        optimizer=read_optimizer_argument(options.optimizer),
        loss=plain_config(options.loss),
        code=tuple(os.fspath(path) for path in options.code),
        data=None,
        reference=None,
    )
    return pickle.dumps((source.path, plain, compiles))


@contextmanager
def helper_for(source: Source, options: Options, *, compiles: bool) -> Iterator[Helper | None]:
    """Start a helper, or give None where importing TensorFlow again would cost more than it saves."""
    if not (size.is_slow_to_run(source) and sys.executable and (os.cpu_count() or 1) > 1):
        yield None
        return
    request = _request(source, options, compiles)
    with tempfile.TemporaryFile() as log, _start(log) as process, ThreadPoolExecutor(1) as thread:
        try:
            yield Helper(process, thread, request, log)
        finally:
            process.kill()


def _start(log: IO[bytes]) -> "subprocess.Popen[bytes]":
    return subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],  # -P, or a `keras.py` beside the model would be imported.
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=log,
        env={**_DEFAULT_ENVIRONMENT, **os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
    )


def _receive(pipe: IO[bytes], messages: "queue.SimpleQueue[bytes]") -> None:
    """Pass on what the first process sends. It keeps the pipe open, so the end of the pipe means that it is gone."""
    while length := int.from_bytes(pipe.read(_LENGTH_BYTES)):
        messages.put(pipe.read(length))
    os._exit(0)


def _record(messages: "queue.SimpleQueue[bytes]") -> "Recording":
    path, options, compiles = pickle.loads(messages.get())
    prepare_environment()
    from migration.checking.precision import without_tf32
    from migration.checking.reference import record_original

    code = options.load_code(path)
    with options.open(path, code) as source, without_tf32(), size.sparing_memory(source):
        steps = options.steps if compiles else 0
        return record_original(source, code, steps, lambda: pickle.loads(messages.get()))


def _serve() -> None:
    """Be the helper. It ends with `os._exit`, because the first process waits, and TensorFlow is slow to unload."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The first process decides.
    requests, answer = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # The user's code may read and print.
    os.dup2(2, 1)
    messages: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_receive, args=(requests, messages), daemon=True).start()
    try:
        pickle.dump(_record(messages), answer)
        answer.flush()
    except Exception as error:
        traceback.print_exc()
        print(error_line(error), file=sys.stderr, flush=True)  # A traceback of TensorFlow's ends in advice.
        os._exit(_RAISED)
    os._exit(0)


if __name__ == "__main__":
    _serve()
