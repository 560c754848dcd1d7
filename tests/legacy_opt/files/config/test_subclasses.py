"""A model is never `verified` if its class replaces a method of Keras, and that is left behind."""

import numpy as np
import pytest
import tf_keras

import legacy_opt
import migration
from tests.support.remedies import refusal_of

X = np.linspace(-1, 1, 12, dtype="float32").reshape(4, 3)
SOURCE = """
import tensorflow as tf

class Doubling:
    def {method}(self, *args, **kwargs):
        return super().{method}(*args, **kwargs)

class Mine(Doubling, tf.keras.{base}):
    pass
"""


def saved(folder, base, method):
    """A file of the class `Mine`, and its source. The method comes from a base class of the user's."""
    (folder / "mine.py").write_text(SOURCE.format(base=base, method=method))
    cls, layer = type("Mine", (getattr(tf_keras, base),), {}), tf_keras.layers.Dense(2)
    inputs = tf_keras.Input((3,))
    model = cls([inputs, layer]) if base == "Sequential" else cls(inputs, layer(inputs))
    model.compile("sgd", "mse")
    model.save(folder / "model.h5")
    return model, folder / "model.h5", [folder / "mine.py"]


@pytest.mark.parametrize("base", ["Model", "Sequential"])
def test_an_own_method_is_reported_with_or_without_its_code(tmp_path, out, base):
    model, path, code = saved(tmp_path, base, "fit")
    (gap,) = migration.inspect(path).gaps
    assert "of your class Mine" in gap
    assert "--code" in gap
    report = migration.convert(path, out, code=code)
    assert report.status == "partial"
    assert "its own `fit`" in report.problems[0]
    np.testing.assert_allclose(migration.load_model(out)(X), model(X), atol=1e-6)
    with pytest.warns(legacy_opt.IncompleteWarning, match="its own `fit`"):
        legacy_opt.load_model(path, code=code)


@pytest.mark.parametrize("base", ["Model", "Sequential"])
def test_own_steps(tmp_path, out, base):
    _, path, code = saved(tmp_path, base, "train_step")
    report = migration.convert(path, out, code=code)
    assert (report.status, [rule.name for rule in report.rules]) == ("verified", ["own-steps"])
    assert "--no-optimizer" in refusal_of(path, code=code, stock=True).remedy


@pytest.mark.parametrize(
    ("method", "keep_optimizer", "status"),
    [("summary", True, "unchecked"), ("train_step", False, "unchecked"), ("call", False, "partial")],
)
def test_a_method_counts_only_where_it_would_have_run(tmp_path, out, method, keep_optimizer, status):
    _, path, code = saved(tmp_path, "Model", method)
    assert migration.convert(path, out, code=code, keep_optimizer=keep_optimizer, verify=False).status == status
