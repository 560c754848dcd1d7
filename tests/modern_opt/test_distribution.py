"""Two devices with half a batch each must equal one device with all of it."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.cases import run_python

# Those that take norms, clip, or keep state that all weights share.
NAMES = (
    "LARSOptimizer",
    "Adam",
    "LAMB",
    "Adagrad",
    "NormalizedOptimizer",
    "ClippedOptimizer",
    "LearningRateMultiplier",
    "Lookahead",
    "lifted",
)
pytestmark = pytest.mark.slow


def assert_equals_one_device(engine, **environment):
    result = run_python("-m", "tests.modern_opt.distributed", engine, *NAMES, **environment)
    assert result.returncode == 0, result.stderr[-3000:]
    found = json.loads(result.stdout.splitlines()[-1])
    assert {name: (found[name]["distance"] < 2e-6, found[name]["steps"]) for name in NAMES} == dict.fromkeys(
        NAMES, (True, 3)
    ), found
    return found


def test_fit_under_mirrored_strategy():
    assert_equals_one_device("mirrored", KERAS_BACKEND="tensorflow")


def test_data_parallel_on_jax():
    assert_equals_one_device("jax", KERAS_BACKEND="jax", XLA_FLAGS="--xla_force_host_platform_device_count=2")


def test_a_loop_on_two_worker_processes():
    with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
        cluster = {"worker": [f"127.0.0.1:{server.getsockname()[1]}" for server in (first, second)]}

    def work(index):
        config = json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}})
        found = assert_equals_one_device(
            "workers", KERAS_BACKEND="tensorflow", TF_CONFIG=config, no_proxy="127.0.0.1", no_grpc_proxy="127.0.0.1"
        )
        assert "ResourceApplyAdam" in found["Adam"]["fast"]
        assert "_XlaMustCompile" in found["LARSOptimizer"]["fast"]

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(work, range(2)))
