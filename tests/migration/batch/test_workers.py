import os

from migration.batch import workers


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
