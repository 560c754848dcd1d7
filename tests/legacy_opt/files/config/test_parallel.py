import json

import h5py

from legacy_opt.files.config import parallel, tree
from legacy_opt.files.findings import Findings
from tests.support.cases import Case
from tests.support.rules import release


def unwrapped(edit=lambda layers: None, by="keras 2.2.4"):
    with h5py.File(Case("multi-gpu").source) as file:
        stored = json.loads(file.attrs["model_config"])
    edit(stored["config"]["layers"])
    return parallel.unwrap(tree.parse(stored), release(by), findings := Findings()).name, findings


def test_parallel_model():
    name, findings = unwrapped()
    assert (name, list(findings.rules), findings.gaps) == ("sequential_1", ["parallel-model"], [])


def test_slices_that_are_joined_in_another_way_are_a_model_of_their_own():
    for edit in (
        lambda layers: layers[-1]["config"].update(axis=1),
        lambda layers: layers[-1]["inbound_nodes"][0].reverse(),
    ):
        assert unwrapped(edit)[0] != "sequential_1"


def test_an_added_loss_counted_for_each_gpu():
    def add(layers):
        layers[3]["config"]["layers"].append({"class_name": "AddLoss", "config": {"name": "added"}})

    assert unwrapped(add, "tf 1.15")[1].gaps == [parallel.REPEATED_PENALTIES]


def test_a_penalty_that_counted_for_each_gpu_is_a_gap():
    def penalize(layers):
        layers[3]["config"]["layers"][0]["config"]["activity_regularizer"] = "l2"

    assert [len(unwrapped(penalize, by)[1].gaps) for by in ("keras 2.2.4", "tf 1.15")] == [0, 1]
