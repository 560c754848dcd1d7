"""Timing peers in turn, and printing each ratio beside its target."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from typing import NamedTuple

COMMAND = (sys.executable, "-m", "migration")


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def seconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def interleaved(actions: Mapping[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    """The median time of each. They take turns, so that a slow spell of the machine hits all alike."""
    times = [{name: seconds(action) for name, action in actions.items()} for _ in range(rounds)]
    return {name: statistics.median(found[name] for found in times) for name in actions}


def run(*command: object) -> Cost:
    """The wall time of a process that must succeed, and the peak memory of it or its largest child."""
    with tempfile.TemporaryFile("w+") as log:
        start = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        elapsed, process.returncode = time.perf_counter() - start, os.waitstatus_to_exitcode(status)
        if process.returncode:
            log.seek(0)
            sys.exit(f"{command} ended with status {process.returncode}:\n{log.read()[-3000:]}")
    return Cost(elapsed, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024))


def interleaved_runs(commands: Mapping[str, tuple[object, ...]]) -> dict[str, Cost]:
    rounds = int(os.environ.get("ROUNDS", 3))
    costs = [{name: run(*command) for name, command in commands.items()} for _ in range(rounds)]
    return {
        name: Cost(*map(statistics.median, zip(*(found[name] for found in costs), strict=True))) for name in commands
    }


def heading(title: str) -> None:
    print(f"\n{title}\n{'':52}{'measured':>12}{'peer':>12}{'ratio':>8}  target", flush=True)


def row(what: str, measured: float, peer: float, unit: str, target: float | None = None) -> None:
    ratio = measured / peer
    verdict = "" if target is None else f"<= {target:g}, {'met' if ratio <= target else 'MISSED'}"
    amounts = "".join(
        f"{f'{amount:.{0 if amount >= 100 else 1 if amount >= 10 else 2}f} {unit}':>12}" for amount in (measured, peer)
    )
    print(f"{what:52}{amounts}{ratio:8.2f}  {verdict}".rstrip(), flush=True)
