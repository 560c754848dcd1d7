"""Keeps TensorFlow's own log noise off the terminal."""

import gc
import logging
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout


def is_debugging() -> bool:
    return bool(os.environ.get("KERAS_MIGRATE_DEBUG"))


def prepare_environment() -> None:
    """Set up a process that is ours. This must come before TensorFlow is imported."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("GLOG_minloglevel", "3")
    gc.set_threshold(50_000)  # Graphs are millions of objects that all stay alive.
    for name in ("tensorflow", "absl"):
        logging.getLogger(name).addFilter(lambda record: record.levelno >= logging.CRITICAL)


@contextmanager
def quiet_libraries() -> Iterator[None]:
    """Discard what native code logs, and keep what old code prints away from the results.

    Native code writes straight to the standard error descriptor.
    Python's `sys.stderr` still reaches the terminal, and takes what is printed too.
    """
    if is_debugging():
        with redirect_stdout(sys.stderr):
            yield
        return
    prepare_environment()
    streams, terminal = (sys.stdout, sys.stderr), os.dup(2)
    with (
        open(os.devnull, "wb") as sink,
        open(terminal, "w", buffering=1, errors="backslashreplace") as real,
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", module=r"(keras|tf_keras|tensorflow|numpy|h5py)\b")
        sys.stdout = sys.stderr = real
        os.dup2(sink.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(terminal, 2)
            sys.stdout, sys.stderr = streams
