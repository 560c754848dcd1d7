"""The expected names are what TensorFlow 1.15, 2.1 and 2.3 logged for these arguments of `compile`."""

import json

import h5py
import numpy as np
import pytest

import legacy_opt
import migration
from tests.support.writing import written

PRECISION = {"class_name": "Precision", "config": {"name": "b_precision", "thresholds": None}}
METRICS = {"a": ["AUC", "Precision", "MeanAbsoluteError"], "b": ["AUC", PRECISION]}


def file_with_two_outputs(folder, version):
    path, _ = written(folder, version, [{"config": {"name": "a"}}], "mse", "")
    layers = [{"class_name": "InputLayer", "name": "x", "config": {"name": "x", "batch_input_shape": [None, 1]}}]
    for name in "ab":
        config = {"name": name, "activation": "sigmoid"}
        layers.append({"class_name": "Activation", "name": name, "config": config, "inbound_nodes": [[["x", 0, 0]]]})
    layers[0]["inbound_nodes"] = []
    model = {"name": "m", "layers": layers, "input_layers": [["x", 0, 0]], "output_layers": [["a", 0, 0], ["b", 0, 0]]}
    with h5py.File(path, "r+") as file:
        file.attrs["model_config"] = json.dumps({"class_name": "Model", "config": model})
        training = {"metrics": METRICS, "weighted_metrics": {"a": ["AUC"], "b": ["AUC"]}}
        file.attrs["training_config"] = json.dumps(json.loads(file.attrs["training_config"]) | training)
    return path


@pytest.mark.parametrize(
    ("version", "release", "wanted"),
    [
        ("2.2.4-tf", "1.15", "a_auc a_precision_1 a_mean_absolute_error a_weighted_auc_4 b_auc_2 b_weighted_auc_6"),
        ("2.2.4-tf", "2.1", "a_AUC a_Precision a_MeanAbsoluteError a_AUC_1 b_AUC b_AUC_1"),
        ("2.4.0", "2.3", "a_auc a_precision a_mean_absolute_error a_auc_2 b_auc_1 b_auc_3"),
    ],
)
def test_metrics_that_were_named_by_class_keep_their_numbers(tmp_path, version, release, wanted):
    path, x = file_with_two_outputs(tmp_path, version), np.ones((2, 1), "float32")
    assert not migration.convert(path, saved_by=f"tensorflow=={release}").problems
    for load in (legacy_opt.load_model, migration.load_model):
        logs = load(path, saved_by=f"tensorflow=={release}").evaluate(x, [x, x], return_dict=True, verbose=0)
        assert {name for name in logs if not name.endswith("loss")} == {*wanted.split(), "b_precision"}
