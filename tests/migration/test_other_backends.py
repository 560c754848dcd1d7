"""Files that are opened or checked on JAX."""

import pytest

import migration
from tests.support.cases import Case, run_command, run_python

REPRODUCE = """
import sys, keras, modern_opt
from tests.support.cases import Case
for name in sys.argv[2:]:
    model = keras.saving.load_model(f"{sys.argv[1]}/{name}.keras")
    assert model.jit_compile, f"{name} would run operation by operation"
    Case(name).assert_reproduced_by(model)
"""
MORE = ["k224-numpy-constants", "tf210-slicing-op-lambda", "tf210-sampling", "k231-masked-loss", "k224-cudnn-lstm-gru"]


@pytest.mark.parametrize("names", [["k224-adam", "k224-sampling"], pytest.param(MORE, marks=pytest.mark.slow)])
def test_training_goes_on_compiled_under_jax(names, tmp_path):
    for name in names:
        migration.convert(Case(name).source, tmp_path / f"{name}.keras", verify=False)
    result = run_python("-c", REPRODUCE, tmp_path, *names, KERAS_BACKEND="jax")
    assert result.returncode == 0, result.stderr


@pytest.mark.slow
@pytest.mark.parametrize(("name", "is_noted"), [("tf24-adam-loss-scale", False), ("tf210-masked-tagger", True)])
def test_the_check_runs_under_jax(name, is_noted, out):
    result = run_command("convert", Case(name).source, "-o", out, KERAS_BACKEND="jax")
    assert result.stdout.startswith("verified"), result.stdout + result.stderr
    assert ("counts padded steps" in result.stdout) == is_noted
