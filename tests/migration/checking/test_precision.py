import os

import pytest
import tensorflow as tf

import migration
from migration import environment
from migration.checking import verification
from tests.support.cases import Case, run_python

is_tf32 = tf.config.experimental.tensor_float_32_execution_enabled


def test_tf32_is_off_during_the_check_and_back_after_it(out, monkeypatch):
    seen = []

    def record_weights(*args, original=verification.record_weights):
        seen.append(is_tf32())
        return original(*args)

    monkeypatch.setattr(verification, "record_weights", record_weights)
    assert is_tf32()
    migration.convert(Case("k224-slash-in-names").source, out)
    assert (seen, is_tf32()) == ([False], True)


@pytest.mark.parametrize(("before", "after"), [({}, "true"), ({"TF_FORCE_GPU_ALLOW_GROWTH": "false"}, "false")])
def test_gpu_memory_grows_unless_the_user_says_otherwise(before, after, monkeypatch):
    monkeypatch.setattr(os, "environ", dict(before))
    environment.grow_gpu_memory()
    assert os.environ == {"TF_FORCE_GPU_ALLOW_GROWTH": after, "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}


def test_the_command_lets_gpu_memory_grow(monkeypatch):
    monkeypatch.delenv("TF_FORCE_GPU_ALLOW_GROWTH", raising=False)
    script = (
        "import os; from migration.cli.main import main; main(['inspect', '--help'], standalone_mode=False); "
        "print(os.environ['TF_FORCE_GPU_ALLOW_GROWTH'])"
    )
    assert run_python("-c", script).stdout.endswith("true\n")
