"""`inspect` shows the plan that `convert` follows."""

import contextlib
import json
import shutil

import h5py
import numpy as np
import pytest
from hypothesis import given, note, settings
from hypothesis import strategies as st

import migration
from tests.support.bytecode import lambda_config
from tests.support.cases import ROOT, Case, edited_h5


def test_both_list_the_rule_for_the_loss_of_the_readmes_example(out):
    source = ROOT / "examples" / "waves_2018.h5"
    rules = migration.inspect(source).rules
    assert "clipped-crossentropy" in [rule.name for rule in rules]
    assert rules == migration.convert(source, out, verify=False).rules


def with_array(folder, name):
    path = shutil.copyfile(Case("k224-adam").source, folder / "model.h5")
    with h5py.File(path, "r+") as file:
        del file[name]
        file[name] = np.zeros((4, 5), "float32")
    return path


def with_layers(folder, edit):
    return edited_h5("k224-adam", folder, lambda config: edit(config["config"]["layers"]))


def misshapen_array(folder):
    return with_array(folder, "model_weights/second/second/kernel:0"), {}


def unknown_setting(folder):
    return with_layers(folder, lambda layers: layers[1]["config"].update(sparsity=0.5)), {}


def state_of_another_optimizer(folder):
    case = Case("tf21-adam-ckpt-lr-changed")
    return case.source, {"weights": case.arguments["weights"], "optimizer": "Adagrad", "loss": "mse"}


def untranslated_argument(folder):
    config = lambda_config("lambda x: tf.image.resize(x, (2, 2), preserve_aspect_ratio=True)")
    return with_layers(folder, lambda layers: layers.append({"class_name": "Lambda", "config": config})), {}


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (misshapen_array, "second/kernel has the shape (4, 4)"),
        (unknown_setting, "the setting `sparsity`"),
        (state_of_another_optimizer, "which Adagrad does not have"),
        (untranslated_argument, "preserve_aspect_ratio=True"),
    ],
)
def test_both_give_the_same_refusal(make, cause, tmp_path, out):
    source, arguments = make(tmp_path)
    try:
        (foreseen,) = migration.inspect(source, **arguments).blockers
    except migration.MigrationError as error:  # The reader's refusals leave nothing to describe.
        foreseen = error.cause
    with pytest.raises(migration.MigrationError) as caught:
        migration.convert(source, out, **arguments)
    assert cause in foreseen
    assert foreseen in caught.value.cause


def places_in(value):
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(item, dict | list):
            yield from places_in(item)


MUTATED = """
    k122-sequential-merge k224-cudnn-lstm-gru k224-image-layers k224-multi-io-loss-dict k224-normalized-adam
    k231-seq2seq-initial-state k231-stacked-cells k231-timedistributed-model tf21-tensorflow-op-layer
    tf210-add-loss-add-metric tf210-lambda-tf-ops tf210-tfa-lookahead tf215-masked-attention tf215-tfoplambda
""".split()
GONE = object()
VALUES = [GONE, None, -1, 0, 2.5, "x", [], {}, [[1]], [None], {"class_name": "x"}, 10**9, True]


@settings(max_examples=300)
@given(st.sampled_from(MUTATED), st.sampled_from(VALUES), st.randoms(use_true_random=True))
def test_a_mutated_config_gives_a_result_or_a_refusal(tmp_path_factory, name, value, random):
    def edit(config):
        holder, key = random.choice(list(places_in(config)))
        note(f"{key!r} in {json.dumps(holder):.300}")
        if value is GONE:
            del holder[key]
        else:
            holder[key] = value

    with h5py.File(Case(name).source) as file:
        attribute = random.choice([key for key in ("model_config", "training_config") if key in file.attrs])
    path = edited_h5(name, tmp_path_factory.getbasetemp(), edit, attribute)
    with contextlib.suppress(migration.MigrationError):
        assert migration.inspect(path).status in ("unchecked", "partial", "refused")
