import pytest

from legacy_opt.files.config import spellings, tree
from legacy_opt.files.findings import Findings
from legacy_opt.files.supplied import Supplied
from tests.support.rules import stored


def after(before):
    layer, findings = tree.parse(before), Findings()
    spellings.modernize(layer, findings)
    return layer.to_config(), *findings.rules


def test_merge_layer():
    assert after(stored("Merge", name="m", mode="sum", concat_axis=1)) == (stored("Add", name="m"), "merge-layer")
    wanted = (stored("Concatenate", name="m", axis=1), "merge-layer")
    assert after(stored("Merge", name="m", mode="concat", concat_axis=1)) == wanted
    assert after(stored("Merge", mode="cos")) == (stored("Merge", mode="cos"),)


def test_keras1_leftover_layers():
    wanted = stored("MaxoutDense", units=2, pieces=3, kernel_initializer=stored("Ones"))
    before = stored("MaxoutDense", output_dim=2, nb_feature=3, init="one", input_dim=4)
    assert after(before) == (wanted, "keras1-leftover-layers")
    assert after(wanted) == (wanted,)


def test_old_class_names():
    assert after(stored("BatchNormalizationV1")) == (stored("BatchNormalization"), "old-class-names")
    assert after(stored("SyncBatchNormalization")) == (
        stored("BatchNormalization", synchronized=True),
        "old-class-names",
    )
    gru = stored("GRU", activation="tanh", recurrent_activation="sigmoid", use_bias=True, reset_after=True)
    assert after(stored("CuDNNGRU")) == (gru, "old-class-names")


@pytest.mark.parametrize(
    ("kind", "before", "wanted"),
    [
        ("CategoryEncoding", {"max_tokens": 3, "output_mode": "binary"}, {"num_tokens": 3, "output_mode": "multi_hot"}),
        ("Embedding", {"dtype": "int32"}, {}),
        (
            "Embedding",
            {"embeddings_initializer": stored("RandomUniform", minval=0, maxval=None)},
            {"embeddings_initializer": stored("RandomUniform", minval=0, maxval=1.0)},
        ),
        ("GRU", {"implementation": 0}, {"implementation": 1, "reset_after": False}),
        (
            "Dense",
            {"kernel_initializer": stored("VarianceScaling", distribution="normal", dtype="float32")},
            {"kernel_initializer": stored("VarianceScaling", distribution="truncated_normal")},
        ),
    ],
)
def test_a_mere_spelling_is_not_reported(kind, before, wanted):
    assert after(stored(kind, **before)) == (stored(kind, **wanted),)


@pytest.mark.parametrize(("flag", "is_frozen"), [(0, True), (None, True), (1, False), ("False", False)])
def test_any_value_served_as_the_trainable_flag(flag, is_frozen):
    layer = tree.parse({"class_name": "Dense", "config": {"units": 1, "trainable": flag}})
    spellings.modernize(layer, Findings())
    assert layer.settings["trainable"] is not is_frozen


def test_a_custom_layer_keeps_its_own_meaning_of_trainable():
    layer = tree.parse({"class_name": "Mine", "config": {"trainable": "adapters"}})
    spellings.modernize(layer, Findings())
    assert layer.settings["trainable"] == "adapters"


@pytest.mark.parametrize(("key", "name"), [("kernel_regularizer", "l2"), ("bias_constraint", "max_norm")])
def test_a_bare_name_was_a_function_and_not_that_of_keras(key, name):
    def read(supplied):
        layer, findings = tree.parse({"class_name": "Dense", "config": {"units": 1, key: name}}), Findings()
        spellings.modernize(layer, findings, supplied)
        return layer.settings[key], [gap.remedy for gap in findings.gaps]

    assert f"def {name}(weights)" in read(Supplied([]))[1][0]
    assert read(Supplied([name])) == (name, [])
