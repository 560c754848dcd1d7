import os
import signal
import subprocess
import sys
from contextlib import suppress

import pytest

from migration.batch import workers
from tests.support.cases import ROOT

PROGRAM = """import contextlib, os, signal, sys, time
from pathlib import Path
from migration.batch import workers
from migration.writing import output

def work(target):
    with output.staging(target) as staged:
        staged.touch()
        with contextlib.suppress(*([SystemExit] if "swallow" in sys.argv else [])):
            os.write(1, b"working\\n")
            time.sleep(600)
        workers.stop_if_told()
        output.publish(staged, target, force=False)

if __name__ == "__main__":
    signal.signal(signal.SIGINT, lambda *_: sys.exit(130))
    list(workers.run_all(work, [Path("a.keras"), Path("b.keras")], 2))
elif "start slowly" in sys.argv:
    os.write(1, b"starting\\n")
    time.sleep(600)
"""


@pytest.fixture
def start(tmp_path):
    """Starts a parent with two workers, in a process group of their own, and waits until both have spoken."""
    started = []

    def start(*arguments):
        (tmp_path / "program.py").write_text(PROGRAM)
        parent = subprocess.Popen(
            [sys.executable, "program.py", *arguments],
            cwd=tmp_path,
            env={**os.environ, "PYTHONPATH": str(ROOT)},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            process_group=0,
        )
        started.append(parent)
        assert parent.stdout.readline() and parent.stdout.readline()
        return parent

    yield start
    for parent in started:
        with suppress(ProcessLookupError):
            os.killpg(parent.pid, signal.SIGKILL)


@pytest.mark.parametrize("arguments", [[], ["swallow"]], ids=["plainly", "past a library that swallows the exit"])
def test_the_workers_of_a_killed_parent_stop_and_leave_nothing(start, tmp_path, arguments):
    parent = start(*arguments)
    assert len(list(tmp_path.glob(".keras-migrate-*"))) == 2
    parent.kill()
    assert parent.communicate(timeout=60) == (b"", b"")  # The pipes end when the last worker does.
    assert [path.name for path in tmp_path.iterdir()] == ["program.py"]


def test_ctrl_c_does_not_reach_workers_that_are_starting(start):
    parent = start("start slowly")
    parent.send_signal(signal.SIGSTOP)  # Or it might end the workers before they could print a traceback.
    os.killpg(parent.pid, signal.SIGINT)
    with suppress(subprocess.TimeoutExpired):
        parent.communicate(timeout=0.3)
    parent.send_signal(signal.SIGCONT)
    assert parent.communicate(timeout=60) == (b"", b"")
    assert parent.returncode == 130


def double_or_die(number):
    return os._exit(7) if number == 2 else 2 * number


def invert(number):
    return 1 / number


def test_an_exception_in_a_worker_is_our_bug_and_does_not_stop_the_rest():
    results = dict(workers.run_all(invert, [0, 2], 1))
    assert results[2] == 0.5
    assert "bug in keras-migrate (ZeroDivisionError" in results[0].message


def test_a_crashed_worker_does_not_stop_the_rest():
    assert dict(workers.run_all(double_or_die, range(5), 2)) == {0: 0, 1: 2, 2: workers.Crash(7), 3: 6, 4: 8}
