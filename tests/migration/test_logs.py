"""One epoch after loading logs the names and the values that it logged on the real old stack."""

import contextlib

import keras
import numpy as np
import pytest
import tf_keras

import legacy_opt
import migration
from tests.support.cases import Case, names, one_of_each_model

RECORDED = [name for name in names("models") if "history" in Case(name).spec]
NEVER_RAN_IN_A_GRAPH = ["tf215-logged-adjusted-r2"]
LOGGED = [
    pytest.param(name, marks=() if name in one_of_each_model(RECORDED) else pytest.mark.slow) for name in RECORDED
]


def with_addons(case):
    """Only bare names of Addons need the user's word. The other logs must be right untold."""
    return case.told["saved_by"] if "addons" in str(case.told["saved_by"]) else None


def assert_same_history(model, case):
    x, t, fit = case.batch("x"), case.batch("t"), case.spec["fit"]
    for _ in case.data["losses"]:  # The recording took these steps first.
        model.train_on_batch(x, t)
    weights = fit.get("sample_weight")
    if isinstance(weights, dict):
        t = dict(zip(("z", "a"), t, strict=True))
        weights = {name: np.array(values, "float32") for name, values in weights.items()}
    elif weights is not None:
        weights = np.array(weights, "float32")
        if isinstance(model, keras.Model) and weights.ndim == np.ndim(t) - 2:  # As the report's note says.
            weights = np.repeat(weights[..., None], t.shape[-2], -1)
    history = model.fit(x, t, batch_size=3, shuffle=False, verbose=0, sample_weight=weights).history
    assert {name: values[0] for name, values in history.items()} == pytest.approx(case.spec["history"], 1e-4, 1e-5)


@pytest.mark.parametrize("name", LOGGED)
def test_a_converted_model_logs_as_before(name, out):
    case = Case(name)
    migration.convert(case.source, out, verify=False, saved_by=with_addons(case))
    assert_same_history(keras.saving.load_model(out), case)


@pytest.mark.parametrize("in_graph", [True, pytest.param(False, marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", LOGGED)
def test_legacy_opt_logs_as_before(name, in_graph):
    case = Case(name)
    with legacy_opt.graph_mode() if in_graph and name not in NEVER_RAN_IN_A_GRAPH else contextlib.nullcontext():
        assert_same_history(legacy_opt.load_model(case.source, saved_by=with_addons(case)), case)


@pytest.mark.parametrize("name", ["k224-logged-weights", "k231-logged-softmax-as-logits", "tf21-logged-two-heads"])
def test_a_file_that_legacy_opt_saved_again_logs_as_before(name, tmp_path):
    case = Case(name)
    with contextlib.nullcontext() if case.ran_eagerly else legacy_opt.graph_mode():
        legacy_opt.load_model(case.source).save(tmp_path / "again.h5")
    assert_same_history(migration.load_model(tmp_path / "again.h5"), case)


def test_a_callback_knows_which_way_an_old_metric_improves():
    case = Case("k224-logged-regression")
    model = migration.load_model(case.source)
    stops = [keras.callbacks.EarlyStopping(name) for name in ("val_acc", "val_mean_squared_error")]
    data = case.batch("x"), case.batch("t")
    model.fit(*data, validation_data=data, callbacks=stops, verbose=0)
    assert [bool(stop.monitor_op(1.0, 0.0)) for stop in stops] == [True, False]


def test_a_divergence_that_was_saved_by_its_name_is_logged_under_it(tmp_path):
    model = tf_keras.Sequential([tf_keras.layers.Activation("softmax", input_shape=(2,))])
    model.compile("sgd", "mse", metrics=["kl_divergence"])
    model.save(tmp_path / "model.h5")
    logs = legacy_opt.load_model(tmp_path / "model.h5").evaluate([[0.0, 0.0]], [[1.0, 0.0]], return_dict=True)
    assert logs["kl_divergence"] == pytest.approx(np.log(2), 1e-4)
