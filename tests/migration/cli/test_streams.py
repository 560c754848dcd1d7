"""Results that go into a full disk or a closed pipe."""

import os
import subprocess
import sys

import pytest

from tests.support.cases import ROOT, Case

SOURCE = Case("k224-sgd").source


@pytest.fixture(params=["No space left on device", "Broken pipe"])
def broken(request):
    """A descriptor that cannot be written, and the reason."""
    if request.param == "Broken pipe":
        reader, writer = os.pipe()
        os.close(reader)
    elif os.path.exists("/dev/full"):
        writer = os.open("/dev/full", os.O_WRONLY)
    else:
        pytest.skip("This system has no /dev/full.")
    yield writer, request.param
    os.close(writer)


def run(*arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE):
    command = [sys.executable, "-m", "migration", *arguments]
    return subprocess.run(command, cwd=ROOT, stdout=stdout, stderr=stderr, text=True, check=False)


@pytest.mark.parametrize(
    ("arguments", "outcome"),
    [
        (["inspect", SOURCE], f" {SOURCE} should convert."),
        (["inspect", SOURCE.parent, "--json"], " 1 models: 1 should convert."),
        (["convert", "--help"], ""),
    ],
    ids=["plain", "json", "help"],
)
def test_a_result_that_cannot_be_printed_gets_one_message(broken, arguments, outcome):
    descriptor, reason = broken
    result = run(*arguments, stdout=descriptor)
    assert (result.returncode, result.stderr) == (5, f"Standard output cannot be written: {reason}.{outcome}\n")


def test_a_refusal_that_cannot_be_printed_keeps_its_exit_code(broken, tmp_path):
    assert run("inspect", tmp_path / "gone.h5", stderr=broken[0]).returncode == 2
