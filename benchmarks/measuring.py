"""Timing peers in turn, and printing each ratio beside its target."""

import importlib.util
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from typing import NamedTuple

from legacy_opt.stacks import install, table

COMMAND = (sys.executable, "-m", "migration")


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def seconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def interleaved(actions: Mapping[str, Callable[[], object]], turns: int) -> dict[str, float]:
    """The best time of each, since noise only adds. They take turns, so that a slow spell hits all alike."""
    times = [{name: seconds(action) for name, action in actions.items()} for _ in range(turns)]
    return {name: min(found[name] for found in times) for name in actions}


def run(*command: object, variables: Mapping[str, str] | None = None) -> Cost:
    """The wall time of a process that must succeed, and the peak memory of it or its largest child."""
    with tempfile.TemporaryFile("w+") as log:
        start = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdout=log, stderr=log, env=variables)
        _, status, usage = os.wait4(process.pid, 0)
        elapsed, process.returncode = time.perf_counter() - start, os.waitstatus_to_exitcode(status)
        if process.returncode:
            log.seek(0)
            sys.exit(f"{command} ended with status {process.returncode}:\n{log.read()[-3000:]}")
    return Cost(elapsed, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024))


def old_stack(name: str) -> install.Installed:
    return install.set_up(table.named(name))


def backends() -> list[str]:
    return [name for name in ("tensorflow", "jax", "torch") if importlib.util.find_spec(name)]


def rounds() -> int:
    """How often whole processes take turns."""
    return int(os.environ.get("ROUNDS", 3))


def interleaved_runs(commands: Mapping[str, tuple[object, ...]]) -> dict[str, Cost]:
    costs = [{name: run(*command) for name, command in commands.items()} for _ in range(rounds())]
    return {name: Cost(*map(min, zip(*(found[name] for found in costs), strict=True))) for name in commands}


def heading(title: str) -> None:
    print(f"\n{title}\n{'':52}{'measured':>12}{'peer':>12}{'ratio':>8}  target", flush=True)


def row(what: str, measured: float, peer: float, unit: str, target: float | None = None) -> None:
    ratio = measured / peer
    verdict = "" if target is None else f"<= {target:g}, {'met' if ratio <= target else 'MISSED'}"
    amounts = "".join(
        f"{f'{amount:.{0 if amount >= 100 else 1 if amount >= 10 else 2}f} {unit}':>12}" for amount in (measured, peer)
    )
    print(f"{what:52}{amounts}{ratio:8.2f}  {verdict}".rstrip(), flush=True)
