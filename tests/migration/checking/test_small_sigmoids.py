import warnings

import numpy as np
import pytest

import legacy_opt
import migration
from tests.support.rules import stored
from tests.support.writing import written


@pytest.mark.parametrize(
    ("release", "loss", "logit", "status"),
    [
        ("tensorflow==1.14", "poisson", -14, "partial"),
        ("tensorflow==1.14", "poisson", -8, "verified"),
        ("tensorflow==1.14", "mse", -14, "verified"),
        ("tensorflow==2.1", "poisson", -14, "verified"),
    ],
)
def test_a_poisson_loss_on_the_last_digits_of_an_old_sigmoid_is_reported(tmp_path, out, release, loss, logit, status):
    layer = stored("Dense", name="rate", units=1, activation="sigmoid", batch_input_shape=[None, 1])
    source, _ = written(tmp_path, "2.2.4-tf", [layer], loss, "", [[[0.001]], [logit]])
    report = migration.convert(source, out, saved_by=release)
    assert report.status == status
    assert any("Output 'rate' gets as small as 8e-07" in found for found in report.problems) is (status == "partial")


@pytest.mark.parametrize(("size", "status"), [(None, "partial"), (1, "verified"), (14, "partial")])
def test_each_batch_counts_and_your_own_inputs_settle_it(tmp_path, out, size, status):
    layer = stored("Dense", name="rate", units=1, activation="sigmoid", batch_input_shape=[None, 1])
    source, _ = written(tmp_path, "2.2.4-tf", [layer], "poisson", "", [[[-1]], [0]])
    data = size and tmp_path / "batch.npz"
    if data:
        np.savez(data, x0=np.array([[0]] * 99 + [[size]], "float32"))
    assert migration.convert(source, out, saved_by="tensorflow==1.14", data=data).status == status


@pytest.mark.parametrize(("release", "compile", "count"), [("2.0", True, 1), ("2.0", False, 0), ("2.1", True, 0)])
def test_legacy_opt_warns_where_it_could_matter(tmp_path, release, compile, count):
    layer = stored("Dense", name="rate", units=1, activation="sigmoid", batch_input_shape=[None, 1])
    source, _ = written(tmp_path, "2.2.4-tf", [layer], "poisson", "", [[[1]], [0]])
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", legacy_opt.IncompleteWarning)
        legacy_opt.load_model(source, saved_by=f"tensorflow=={release}", compile=compile)
    assert sum("Where output 'rate' gets below" in str(each.message) for each in caught) == count


@pytest.mark.parametrize(("backend", "status"), [("tensorflow", "partial"), ("theano", "verified")])
def test_only_tensorflow_had_that_sigmoid(tmp_path, out, backend, status):
    layer = stored("Dense", name="rate", units=1, activation="sigmoid", batch_input_shape=[None, 1])
    source, _ = written(tmp_path, "2.2.4", [layer], "poisson", "", [[[0.001]], [-14]], backend=backend)
    assert migration.convert(source, out).status == status
