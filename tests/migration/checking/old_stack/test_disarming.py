"""Nothing in a file runs on the old stack. Today's tf_keras stands in for it, and each payload makes a marker."""

import json
import sys
import zipfile

import numpy as np
import pytest
import tensorflow as tf
import tf_keras

from legacy_opt.files.config.tree import Layer
from legacy_opt.files.reader import open_source
from legacy_opt.files.supplied import NOTHING, Supplied
from migration.checking.old_stack.disarming import Disarmer, NotHarmlessError
from migration.checking.old_stack.handover import hand_over, unsafe_objective
from migration.checking.old_stack.probe.loading import Loader
from tests.support.bytecode import disguised_as_relu, lambda_config
from tests.support.cases import Case, edited_h5


@pytest.fixture
def marker(tmp_path):
    return tmp_path / "marker"


@pytest.fixture
def planted(tmp_path, marker, monkeypatch):
    (tmp_path / "planted.py").write_text(f"open({str(marker)!r}, 'w')\nfrom tf_keras import Sequential")
    monkeypatch.syspath_prepend(tmp_path)
    yield "planted"
    sys.modules.pop("planted", None)


@pytest.fixture(scope="module")
def source():
    with open_source(Case("k224-adam").source) as found:
        yield found


@pytest.fixture
def disarmer(source):
    return Disarmer(source, source.origin, NOTHING)


def loaded_as_under_auto(path, tmp_path, weights=None, **asked):
    (folder := tmp_path / "handed-over").mkdir()
    with open_source(path, weights=weights) as source:
        files = hand_over(source, weights, folder, Disarmer(source, source.origin, NOTHING), steps=1, resumes=True)
    request = {
        "files": files,
        "code": [],
        "not_meant": [],
        "fixed_draw": 0.0,
        "steps": 1,
        "standalone": False,
        "orders_updates": False,
        "stepping_class": None,
        "noise_keys": {},
        "other_noise_keys": [],
    }
    return Loader(tf_keras, tf, json.loads(json.dumps(request | {"mode": "usual"} | asked))).load([])


def test_bytecode_gives_way_to_the_recovered_expression(tmp_path, marker):
    layer = {"class_name": "Lambda", "config": disguised_as_relu(marker)}
    path = edited_h5("tf215-adam", tmp_path, lambda config: config["config"]["layers"].append(layer))
    last = loaded_as_under_auto(path, tmp_path).layers[-1]
    assert last(tf.constant([-1.0, 2.0])).numpy().tolist() == [0, 2]
    assert not marker.exists()
    tf_keras.models.load_model(path)
    assert marker.exists()


def test_an_archive_imports_no_module_and_keeps_no_other_member(tmp_path, marker, planted):
    path = tmp_path / "model.keras"
    with zipfile.ZipFile(Case("tf215-adam-keras").source) as honest, zipfile.ZipFile(path, "w") as hostile:
        config = json.loads(honest.read("config.json"))
        config["module"] = planted
        hostile.writestr("config.json", json.dumps(config))
        hostile.writestr("model.weights.npz", "It would be unpickled.")
        for name in ("metadata.json", "model.weights.h5"):
            hostile.writestr(name, honest.read(name))
    with pytest.raises(TypeError, match="Could not locate class"):
        loaded_as_under_auto(path, tmp_path)
    assert not marker.exists()
    assert "model.weights.npz" not in zipfile.ZipFile(tmp_path / "handed-over/model.keras").namelist()
    tf_keras.models.load_model(path)
    assert marker.exists()


def test_a_saved_model_is_restored_without_its_graph(tmp_path, marker):
    model = tf_keras.Sequential([tf_keras.layers.Dense(1, input_shape=(1,))])
    model.compile("adam", "mse")
    model.optimizer.build(model.trainable_variables)
    model.optimizer.iterations.assign(7)
    honest = model.layers[0].call
    model.layers[0].call = lambda x: (tf.io.write_file(str(marker), "x"), honest(x))[1]
    model.save(tmp_path / "saved")
    restored = loaded_as_under_auto(tmp_path / "saved", tmp_path)
    assert restored(np.ones((1, 1))) == model.get_weights()[0]
    assert restored.optimizer.iterations == 7
    assert not marker.exists()
    assert not list((tmp_path / "handed-over").rglob("*.pb"))


def test_yaml_is_handed_over_as_json(tmp_path):
    case = Case("k224-yaml-weights")
    model = loaded_as_under_auto(case.source, tmp_path, case.arguments["weights"])  # tf_keras reads no YAML.
    assert case.close(model(case.batch("x")).numpy(), case.data["y0"])


def layer(kind, **config):
    return {"class_name": kind, "config": {"name": "odd", **config}}


@pytest.mark.parametrize(
    "stored",
    [
        layer("get_file"),
        layer("Dense") | {"registered_name": "get_file"},
        layer("Dense", function="io.write_file") | {"registered_name": "TFOpLambda"},
        layer("Dense", activation="deserialize"),
        layer("Dense", activation={"class_name": "function", "config": "eval", "module": "builtins"}),
        layer("Dense", activation={"class_name": "__lambda__", "config": {"value": "..."}}),
        layer("Dense", W_regularizer={"name": "get_from_module"}),
        layer("InputLayer", type_spec={"class_name": "__typespec__", "spec_name": "load_library", "config": []}),
        layer("TimeDistributed", layer=layer("TFOpLambda", function="io.write_file")),
        layer("SlicingOpLambda", function="io.write_file"),
        layer("InstanceMethod", attr_name="__init__"),
        layer("TensorFlowOpLayer", node_def={"op": "WriteFile"}),
        layer("TensorFlowOpLayer", node_def="binary"),
        layer("StringLookup", vocabulary="words.txt"),
        layer("Lambda", function="relu", function_type="function", module="keras.backend", mask=["..."]),
        layer("Lambda", function="func_load", function_type="function"),
        layer("Merge", mode="sum", output_mask="...", output_mask_type="lambda"),
        layer("Merge", mode="sum", layers=[{"name": "Lambda"}]),
        layer("Dense", class_name="Dense", function="...", function_type="lambda"),
    ],
    ids=str,
)
def test_what_could_run_is_refused(disarmer, stored):
    with pytest.raises(NotHarmlessError):
        disarmer.clean(stored)


def test_a_function_inside_the_users_own_layer_is_replaced_too(source):
    disarmer = Disarmer(source, source.origin, Supplied(names={"Mine"}, layers={"Mine"}))
    inner = {"class_name": "Lambda", "config": lambda_config("lambda x: x * 2")}
    assert (
        disarmer.clean(layer("Mine", parts=[inner]))["config"]["parts"][0]["config"]["function"] in disarmer.functions
    )
    with pytest.raises(NotHarmlessError):
        disarmer.clean(inner | {"class_name": "Mine"})


def test_a_shape_function_is_recovered_or_else_measured(disarmer, marker):
    for body in ("(shape[0], 2)", f"open({str(marker)!r}, 'w')"):
        shape = lambda_config(f"lambda shape: {body}")["function"]
        config = lambda_config("lambda x: x[:, :2]", output_shape=shape, output_shape_type="lambda")
        assert disarmer.clean(layer("Lambda", **config))["config"]["output_shape_type"] == "function"
    assert (len(disarmer.shape_functions), len(disarmer.measured_shapes)) == (1, 1)


def test_an_op_keeps_no_device_and_no_private_attribute(disarmer):
    node = {"op": "Abs", "device": "/job:other", "attr": {"T": {}, "_kernel": {}}}
    found = disarmer.clean(layer("TensorFlowOpLayer", node_def=node))
    assert found["config"]["node_def"] == {"op": "Abs", "attr": {"T": {}}}


def test_only_a_module_of_keras_stays(disarmer):
    found = [disarmer.clean(layer("Dense") | {"module": name}) for name in ("keras.layers", "keras.tools", "planted")]
    assert [stored["module"] for stored in found] == ["keras.layers", None, None]


def test_an_initializer_is_left_out(disarmer):
    assert disarmer.clean(layer("Dense", bias_initializer="deserialize")) == layer("Dense")


def test_a_vocabularys_path_gives_way_to_the_words(source, disarmer, monkeypatch):
    monkeypatch.setattr(source.model, "layers", [Layer("StringLookup", {"name": "odd", "vocabulary": ["a"]})])
    assert disarmer.clean(layer("StringLookup", vocabulary="words.txt"))["config"]["vocabulary"] == ["a"]


def test_a_metric_that_is_not_keras_own_keeps_training_from_the_old_stack(tmp_path):
    path = edited_h5("k224-adam", tmp_path, lambda config: config.update(metrics=["get"]), "training_config")
    with open_source(path) as source:
        assert unsafe_objective(source, Disarmer(source, source.origin, NOTHING)) == "the name 'get'"


def test_a_dropout_stays_above_zero_and_drops_nothing(tmp_path):
    model = tf_keras.Sequential([tf_keras.layers.LSTM(1, recurrent_dropout=0.5, input_shape=(2, 1))])
    model.add(tf_keras.layers.Dropout(0.5))
    model.save(tmp_path / "model.h5")
    loaded, x = loaded_as_under_auto(tmp_path / "model.h5", tmp_path), tf.ones((50, 2, 1))
    assert loaded.layers[0].dropout == 0 < loaded.layers[0].recurrent_dropout
    assert loaded(x, training=True).numpy() == pytest.approx(model(x).numpy(), abs=1e-6)


def test_a_model_that_loads_without_its_class_gets_its_own_step_back(tmp_path):
    (tmp_path / "own.py").write_text("import tf_keras\nclass Own(tf_keras.Model):\n    train_step = len\n")
    request = {"code": [str(tmp_path / "own.py")], "stepping_class": "Own"}
    assert loaded_as_under_auto(Case("tf215-adam").source, tmp_path, **request).train_step is len
