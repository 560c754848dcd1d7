from types import ModuleType

import tf_keras

from migration.checking.old_stack.probe.loading import read_stored_metrics


def test_a_keras_that_finds_metrics_by_name_alone_reads_stored_objects():
    class Hits(tf_keras.metrics.Sum):
        pass

    metrics = ModuleType("metrics")
    metrics.get, metrics.deserialize = {"mae": abs}.__getitem__, tf_keras.metrics.deserialize
    read_stored_metrics(metrics, {"Hits": Hits})
    found = metrics.get({"class_name": "Hits", "config": {"name": "found"}})
    assert (type(found), found.name, metrics.get("mae")) == (Hits, "found", abs)
