"""How a command ends when something goes wrong."""

import contextlib
import json
import os
import pty
import re
import subprocess
import sys

import pytest

from tests.support.cases import ROOT, Case, run_command, run_python

SOURCE = Case("k224-adam").source
COMMANDS = {
    "convert": ("migration.pipeline", "convert", ["convert", SOURCE]),
    "verify": ("migration.pipeline", "verify", ["verify", SOURCE, SOURCE]),
    "inspect": ("migration.inspection", "inspect", ["inspect", SOURCE]),
    "compare": ("migration", "compare", ["compare", "Adam"]),
    "discovery": ("migration.batch.discovery", "discover", ["convert", SOURCE.parent]),
}


def run_with_bug(module, function, arguments, debug=""):
    program = f"import {module}; {module}.{function} = eval('lambda *a, **k: None.shape', {{}})\n"
    program += "from migration.cli.main import main; main()"
    return run_python("-c", program, *arguments, KERAS_MIGRATE_DEBUG=debug)


@pytest.mark.parametrize("name", COMMANDS)
def test_our_bug_says_that_it_is_ours(name):
    result = run_with_bug(*COMMANDS[name])
    assert (result.returncode, result.stdout) == (4, "")
    assert result.stderr == (
        "internal error: This is a bug in keras-migrate (AttributeError: 'NoneType' object has no attribute 'shape'). "
        "Please report it; KERAS_MIGRATE_DEBUG=1 shows the traceback.\n"
    )


def test_debug_mode_adds_the_traceback_and_keeps_the_json_and_the_exit_code():
    result = run_with_bug("migration.pipeline", "convert", ["convert", SOURCE, "--json"], debug="1")
    assert (result.returncode, json.loads(result.stdout)["status"]) == (4, "internal_error")
    assert result.stderr.startswith("Traceback")


def test_a_bug_in_showing_the_result_is_ours_too():
    result = run_with_bug("migration.reporting.inspection", "Inspection.render", ["inspect", SOURCE])
    assert (result.returncode, result.stderr[:15]) == (4, "internal error:")


def test_a_bug_before_the_script_starts_is_ours():
    result = run_with_bug("legacy_opt.environment", "require_matching_tf_keras", ["run", "--era", "tf-2", __file__])
    assert (result.returncode, result.stderr[:15]) == (4, "internal error:")


@pytest.mark.slow
def test_an_exception_of_the_script_stays_its_own(tmp_path):
    (tmp_path / "train.py").write_text("None.shape")
    result = run_command("run", tmp_path / "train.py")
    assert (result.returncode, result.stderr.splitlines()[-1][:15]) == (1, "AttributeError:")
    assert "bug in keras-migrate" not in result.stderr
    assert result.stderr.partition("Traceback")[2].count('File "') == 1


@pytest.mark.slow
def test_a_terminal_shows_the_stage_of_a_check(tmp_path):
    leader, follower = pty.openpty()
    command = [sys.executable, "-m", "migration", "convert", SOURCE, "-o", tmp_path / "new.keras"]
    environment = {**os.environ, "TERM": "xterm", "COLUMNS": "100"}
    with subprocess.Popen(command, cwd=ROOT, env=environment, stdout=subprocess.PIPE, stderr=follower) as process:
        os.close(follower)
        shown = b""
        with contextlib.suppress(OSError):  # That is how Linux ends a terminal.
            while part := os.read(leader, 4096):
                shown += part
        assert process.stdout.read().startswith(b"verified")
    os.close(leader)
    assert re.search("starting Keras 3.*training the new model.*running the original", shown.decode(), re.DOTALL)
