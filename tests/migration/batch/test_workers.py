import os

from migration.batch import workers


def double_or_die(number):
    return os._exit(7) if number == 2 else 2 * number


def test_a_crashed_worker_does_not_stop_the_rest():
    assert dict(workers.run_all(double_or_die, range(5), 2)) == {0: 0, 1: 2, 2: workers.Crash(7), 3: 6, 4: 8}
