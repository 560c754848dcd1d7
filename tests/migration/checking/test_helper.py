"""The second process, which checks large models."""

import io
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

import migration
from legacy_opt.files.reader import open_source
from migration.checking import helper, size, verification
from migration.options import Options
from tests.migration.checking.test_verification import CORRUPTIONS, convert_corrupted
from tests.support.cases import Case
from tests.support.rules import sequential, stored


@pytest.fixture
def all_are_large(monkeypatch):
    monkeypatch.setattr(size, "MANY_WEIGHTS", 0)
    monkeypatch.setattr(helper.os, "cpu_count", lambda: 2)


@pytest.fixture
def only_in_the_helper(all_are_large, monkeypatch):
    monkeypatch.setattr(verification, "record_original", lambda *_: pytest.fail("the helper gave no recording"))


@pytest.mark.parametrize("name", ["k224-adam", pytest.param("tf215-adam", marks=pytest.mark.slow)])
def test_the_helper_verifies_and_imports_nothing_from_the_working_folder(
    name, only_in_the_helper, tmp_path, out, monkeypatch
):
    (tmp_path / "numpy.py").write_text("open('marker', 'w')")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(filter(None, sys.path)))
    assert migration.convert(Case(name).source, out).status == "verified"
    assert not (tmp_path / "marker").exists()


@pytest.mark.slow
def test_the_helper_notices_a_corruption(only_in_the_helper, out, monkeypatch):
    corrupt, named = CORRUPTIONS["slots of two layers swapped"]
    report = convert_corrupted(Case("k224-adam").source, out, corrupt, monkeypatch)
    assert report.status == "differs"
    assert named in report.problems[0]


def test_the_check_goes_on_when_the_helper_dies(all_are_large, out, monkeypatch):
    def killed(*args, start=subprocess.Popen, **kwargs):
        process = start(*args, **kwargs)
        process.kill()
        return process

    monkeypatch.setattr(helper.subprocess, "Popen", killed)
    report = migration.convert(Case("k224-adam").source, out)
    assert (report.status, len(report.checks)) == ("verified", 5)
    assert "The second process of the check was killed by SIGKILL" in report.notes[-1]


@pytest.mark.parametrize("debug", ["", "1"])
def test_an_exception_in_the_helper_becomes_a_note(all_are_large, monkeypatch, capsys, debug):
    monkeypatch.setenv("KERAS_MIGRATE_DEBUG", debug)
    monkeypatch.setattr(helper, "_request", lambda *_: pickle.dumps(None))
    notes = []
    with open_source(Case("k224-adam").source) as source, helper.helper_for(source, Options(), compiles=True) as second:
        second.give(bytes(2**20))  # More than a pipe holds.
        assert second.recording(notes.append) is None
    assert notes == [
        "The second process of the check failed (TypeError: cannot unpack non-iterable NoneType object), "
        "so the first ran the original itself."
    ]
    assert ("Traceback" in capsys.readouterr().err) == bool(debug)


def test_the_helper_ends_with_the_first_process(tmp_path):
    hangs = b"ctime\nsleep\n(I600\ntR."  # Unpickling this keeps the helper busy, as a long recording would.
    with (tmp_path / "log").open("wb") as log, helper._start(log) as process:
        try:
            process.stdin.write(len(hangs).to_bytes(8) + hangs)
            process.stdin.close()  # A kill does this.
            assert process.wait(60) == 0
        finally:
            process.kill()


def test_the_helper_gets_whole_messages_through_interrupted_writes():
    class Interrupted(io.BytesIO):
        def write(self, data):
            return super().write(data[:3])

    process = SimpleNamespace(stdin=Interrupted(), stdout=io.BytesIO(pickle.dumps("recording")), wait=lambda: 0)
    with ThreadPoolExecutor(1) as thread:
        started = helper.Helper(process, thread, b"request", io.BytesIO())
        started.give("data")
        assert started.recording(pytest.fail) == "recording"
    messages = (b"request", pickle.dumps("data"))
    assert process.stdin.getvalue() == b"".join(len(message).to_bytes(8) + message for message in messages)


@pytest.mark.parametrize(("steps", "is_slow"), [(250, False), (251, True), (None, False)])
def test_long_sequences_get_a_helper(steps, is_slow):
    source = SimpleNamespace(model=sequential((steps, 2), stored("GRU", units=2)), weights=[])
    assert size.is_slow_to_run(source) == is_slow
