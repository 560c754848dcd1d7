"""Optimizers from PyPI follow their recordings without their packages, on any backend."""

import keras
import numpy as np
import pytest

import legacy_opt
import migration
from modern_opt.core import execution
from modern_opt.translated import TranslatedOptimizer
from tests.support.cases import ROOT, THIRD_PARTY, names, run_python
from tests.support.optimizers import small_model
from tests.support.third_party import ThirdParty

FINISH = """
import sys, keras, modern_opt
from tests.support.third_party import ThirdParty
for name in sys.argv[2:]:
    ThirdParty(name).assert_finishes(keras.saving.load_model(f"{sys.argv[1]}/{name}.keras"), first=3)
assert "migration" not in sys.modules and "tf_keras" not in sys.modules
"""
X, T = np.random.default_rng(0).normal(size=(2, 8, 3)).astype("float32")


@pytest.mark.slow
def test_training_goes_on_from_a_file_in_a_process_without_the_packages(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(THIRD_PARTY)
    for name in names("old_code"):
        case = ThirdParty(name)
        model = case.network(keras)
        model.compile(migration.lift(case.make), "mse")
        for step in range(3):
            model.train_on_batch(case.data["x0"][step], case.data["t0"][step])
        assert type(model.optimizer) is TranslatedOptimizer, model.optimizer.obstacle
        model.save(tmp_path / f"{name}.keras")
    backend = "torch" if keras.backend.backend() == "torch" else "jax"
    result = run_python("-c", FINISH, tmp_path, *names("old_code"), KERAS_BACKEND=backend)
    assert result.returncode == 0, result.stderr[-3000:]


def lifted(**options):
    return migration.lift(legacy_opt.import_file(ROOT / "examples" / "my_optimizer.py").QHM, **options)


def trained(optimizer):
    model = small_model()
    model.compile(optimizer, "mse")
    model.fit(X, T[:, :2], epochs=3, shuffle=False, verbose=0)
    return model


@pytest.mark.skipif(keras.backend.backend() != "tensorflow", reason="hosted code needs TensorFlow")
def test_the_compiled_step_equals_the_hosted_one_with_the_arguments_of_keras(monkeypatch):
    monkeypatch.setattr(execution.fast_path, "MIN_PARAMETERS", 0)
    new, old = (trained(lifted(hosted=hosted, weight_decay=0.5, clipnorm=0.1)) for hosted in (False, True))
    assert [type(model.optimizer).__name__ for model in (new, old)] == ["TranslatedOptimizer", "LiftedOptimizer"]
    for got, wanted in zip(new.get_weights(), old.get_weights(), strict=True):
        np.testing.assert_allclose(got, wanted, atol=1e-6)


def test_a_copy_starts_afresh_and_fits_only_the_same_weights():
    model = trained(lifted())
    config = model.optimizer.get_config()
    for got, wanted in zip(
        trained(TranslatedOptimizer.from_config(config)).get_weights(), model.get_weights(), strict=True
    ):
        np.testing.assert_allclose(got, wanted, atol=1e-6)
    with pytest.raises(ValueError, match="translated for 4 weights, and these 2 are others"):
        TranslatedOptimizer.from_config(config).build(model.trainable_variables[:2])
