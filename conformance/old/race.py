"""The probe's way to take the race out of an optimizer. An old Python cannot import the package around that."""

import runpy
from pathlib import Path

_FILE = Path(__file__).parents[2] / "migration/checking/old_stack/probe/race.py"
_NAMES = runpy.run_path(str(_FILE))
without_race, compiling_without_race = _NAMES["without_race"], _NAMES["compiling_without_race"]
