"""Objects of Addons that come from the user's code, beside files of its early releases."""

import warnings

import pytest

import legacy_opt
from tests.support.cases import Case
from tests.support.rules import stored
from tests.support.writing import written

IMPORTS = "import tensorflow as tf\nimport tensorflow_addons as tfa\n"
BLOCK = """
class Block(tf.keras.layers.Layer):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.norm = tfa.layers.InstanceNormalization(center=False, scale=False)

    def call(self, x):
        return self.norm(x)
"""


def said(path, code, saved_by):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", legacy_opt.IncompleteWarning)
        legacy_opt.load_model(path, code=[code], saved_by=saved_by)
    return " ".join(str(each.message) for each in caught)


@pytest.mark.parametrize(
    ("saved_by", "is_open"),
    [("tensorflow==2.0", True), ("tensorflow==2.1", False), ("tensorflow==2.0 tensorflow-addons==0.7", False)],
)
def test_a_normalization_inside_a_layer_of_the_users(saved_by, is_open, tmp_path):
    layers = [stored("Block", name="block", batch_input_shape=[None, 3, 2])]
    code = IMPORTS + BLOCK
    assert ("EarlyGroupNormalization" in said(*written(tmp_path, "2.2.4-tf", layers, "mse", code), saved_by)) == is_open


@pytest.mark.parametrize(
    ("code", "is_open"),
    [
        ("def own(t, y): return tfa.losses.TripletHardLoss()(t, y)", True),
        ("made = tfa.losses.TripletSemiHardLoss()\ndef own(t, y): return made(t, y)", True),
        ("def own(t, y): return tfa.losses.TripletHardLoss(distance_metric='squared-L2')(t, y)", False),
        ("made = tfa.losses.TripletHardLoss(distance_metric='squared-L2')\ndef own(t, y): return made(t, y)", False),
        ("unused = tfa.losses.TripletHardLoss()\ndef own(t, y): return tf.abs(t - y)", False),
    ],
)
def test_a_triplet_loss_inside_a_loss_of_the_users(code, is_open, tmp_path):
    layers = [stored("Activation", name="same", activation="linear", batch_input_shape=[None, 2])]
    files = written(tmp_path, "2.3.0-tf", layers, "own", IMPORTS + code)
    assert ("squared-L2" in said(*files, "tensorflow==2.2")) == is_open
    assert "squared-L2" not in said(*files, "tensorflow==2.2 tensorflow-addons==0.11")


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("tf20-bare-addons-layers", "layers import GroupNormalization, InstanceNormalization, Maxout"),
        ("tf21-squared-triplets", "losses import TripletHardLoss, TripletSemiHardLoss"),
        ("tf22-tfa09-squared-triplets", "losses import TripletHardLoss, TripletSemiHardLoss"),
    ],
)
def test_classes_that_the_code_only_lists_are_those_of_the_files_release(name, line, tmp_path):
    case, code = Case(name), tmp_path / "own.py"
    listed = line.partition(" import ")[2]
    code.write_text(f"from tensorflow_addons.{line}\nCUSTOM_OBJECTS = {{cls.__name__: cls for cls in ({listed})}}")
    case.assert_reproduced_by(legacy_opt.load_model(case.source, **case.told | {"code": [code]}))
    assert ("last release of Addons" in said(case.source, code, None)) == ("hint" in case.spec)


def test_a_file_that_was_saved_again_has_run_with_the_last_release(tmp_path):
    layers = [stored("Block", name="block", batch_input_shape=[None, 3, 2])]
    path, code = written(tmp_path, "2.2.4-tf", layers, "mse", IMPORTS + BLOCK)
    legacy_opt.load_model(path, code=[code], saved_by="tensorflow==2.0 tensorflow-addons==0.7").save(tmp_path / "2.h5")
    assert "Addons" not in said(tmp_path / "2.h5", code, None)
