"""Records the original in a second process, while this one builds and runs the conversion.

Both halves of a check are bound by Python, so threads would gain nothing.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

from legacy_opt.files.plain import plain_config
from legacy_opt.files.source import Source
from legacy_opt.files.training import read_optimizer_argument
from migration.checking import size
from migration.options import Options

if TYPE_CHECKING:
    from migration.checking.data import Data
    from migration.checking.recording import Recording


_DEFAULT_ENVIRONMENT = {
    "TF_FORCE_GPU_ALLOW_GROWTH": "true",  # The caller needs the GPU too.
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",  # Page faults would take a fifth of its time.
}


class Helper:
    """Loads the original at once, and runs it when it gets the data."""

    def __init__(self, process: "subprocess.Popen[bytes]", thread: ThreadPoolExecutor, request: bytes) -> None:
        self._process, self._thread = process, thread
        self._answer: Future[Recording] | None = None
        thread.submit(self._send, request)

    def _send(self, message: bytes) -> None:
        assert self._process.stdin is not None
        rest = memoryview(message)
        while rest:  # Suspending the command, as Ctrl-Z does, cuts a write short.
            rest = rest[self._process.stdin.write(rest) :]

    def _exchange(self, message: bytes) -> "Recording":
        assert self._process.stdout is not None
        self._send(message)
        return pickle.loads(self._process.stdout.read())

    def give(self, data: "Data") -> None:
        self._answer = self._thread.submit(self._exchange, pickle.dumps(data))

    def recording(self) -> "Recording | None":
        """None if it failed. The caller then runs the original itself, and so learns why."""
        assert self._answer is not None
        return None if self._answer.exception() else self._answer.result()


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
    """None where importing TensorFlow again would cost more than it saves."""
    if not (size.is_large(source) and sys.executable and (os.cpu_count() or 1) > 1):
        yield None
        return
    environment = {**_DEFAULT_ENVIRONMENT, **os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],  # -P, or a `keras.py` beside the model would be imported.
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=environment,
    )
    with process, ThreadPoolExecutor(1) as thread:
        try:
            yield Helper(process, thread, _request(source, options, compiles))
        finally:
            process.kill()


def _serve() -> None:
    answer = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # The user's code may print.
    path, options, compiles = pickle.load(sys.stdin.buffer)

    from migration.quiet import prepare_environment

    prepare_environment()
    from legacy_opt.old_code.user_code import load_code
    from migration.checking.reference import record_original

    with options.open(path) as source, answer:
        steps = options.steps if compiles else 0
        recording = record_original(source, load_code(options.code), steps, lambda: pickle.load(sys.stdin.buffer))
        pickle.dump(recording, answer)


if __name__ == "__main__":
    _serve()
