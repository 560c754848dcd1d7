"""usage: python -m benchmarks [PART]..."""

import os
import platform
import subprocess
import sys

from migration.environment import versions

PARTS = ("fitting", "steps", "distribution", "backends", "translation", "conversion", "sequences", "scaling", "archive")


def main(parts: list[str]) -> None:
    if not set(parts) <= set(PARTS):
        sys.exit(f"{__doc__}\nThe parts are {', '.join(PARTS)}.")
    libraries = ", ".join(f"{name} {version}" for name, version in versions().items())
    print(f"{os.cpu_count()} cores, {platform.machine()}; {libraries}", flush=True)
    environment = {"TF_CPP_MIN_LOG_LEVEL": "3", **os.environ, "KERAS_BACKEND": "tensorflow"}
    for part in parts or PARTS:  # A process each, so that none inherits the memory of another.
        subprocess.run([sys.executable, "-m", f"benchmarks.{part}"], env=environment, check=True)


main(sys.argv[1:])
