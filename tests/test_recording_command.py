"""`make recordings`, as far as it needs no old stack."""

import base64
import json
import sys

import pytest

from legacy_opt.errors import MigrationError
from legacy_opt.stacks import table
from tests.recording import boundaries, make
from tests.support.cases import DATA, names


def test_the_command_makes_exactly_the_recordings_that_are_kept():
    kept = [*names("models"), *(f"bytecode-{path.stem}" for path in (DATA / "bytecode").iterdir())]
    kept += [f"{path.stem}.py" for path in (DATA / "scripts").glob("*-*.json")]
    assert sorted("-".join(pair) for pair in make.chosen([]) if make.OBSERVATIONS not in pair) == sorted(kept)
    names_used = {stack for stack, _ in make.chosen([])} - {make.BYTECODE}
    assert {boundaries.stack_and_mode(name)[0].name for name in names_used} <= set(table.STACKS)


@pytest.mark.parametrize(
    ("pattern", "wanted"),
    [
        ("k205", [("k205", "sorted-slots"), ("k205", "observations")]),
        ("stateful", [("k224", "stateful"), ("tf210", "stateful")]),
        ("tf*-stateful", [("tf210", "stateful")]),
        ("k224-theano-stateful", [("k224-theano", "stateful")]),
    ],
)
def test_recordings_are_chosen_by_stack_case_or_both(pattern, wanted):
    assert make.chosen([pattern]) == wanted


def test_a_name_that_fits_nothing_is_an_error():
    with pytest.raises(MigrationError, match="`k224-statefull` names no recording"):
        make.chosen(["k205", "k224-statefull"])


def test_bytecode_is_recorded_without_a_path(tmp_path):
    version = "{}.{}".format(*sys.version_info)
    make.record_bytecode(version, tmp_path)
    made = json.loads((tmp_path / "bytecode" / f"{version}.json").read_text())
    assert str(make.HERE).encode() not in base64.b64decode(made["scaled"][0])
    assert made["scaled"][1:] == [[1], [2.5]]
