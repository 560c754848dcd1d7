from tests.support.cases import run_python

START = """import signal, time
from migration.batch.signals import ExitOnSignal
ExitOnSignal(once=True).install(signal.SIGTERM)
"""


def test_a_signal_during_a_finalizer_still_ends_the_process_and_prints_nothing():
    program = """class Finalized:
    def __del__(self):
        signal.raise_signal(signal.SIGTERM)
Finalized()
time.sleep(60)"""
    result = run_python("-c", START + program)
    assert (result.returncode, result.stderr) == (143, "")


def test_a_second_signal_does_not_cut_the_cleaning_short():
    program = """try:
    signal.raise_signal(signal.SIGTERM)
finally:
    signal.raise_signal(signal.SIGTERM)
    print("cleaned")"""
    result = run_python("-c", START + program)
    assert (result.returncode, result.stdout) == (143, "cleaned\n")
