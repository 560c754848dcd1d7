"""Which releases a name, a script or a `requirements.txt` stands for."""

import pytest

from legacy_opt.errors import MigrationError
from legacy_opt.old_code import era, optional_packages, script

STANDALONE = "from keras.layers import Dense\n"
TF_KERAS = "import tensorflow as tf\nmodel = tf.keras.Sequential()\n"


@pytest.mark.parametrize(
    ("name", "meaning"),
    [
        ("keras-1", "Keras 1.2.2 and TensorFlow 1.13.2"),
        ("keras-2.0", "Keras 2.0.8 and TensorFlow 1.13.2"),
        ("keras-2.2", "Keras 2.2.4 and TensorFlow 1.13.2"),
        ("2.1.5", "Keras 2.1.5 and TensorFlow 1.13.2"),
        ("keras-2.3", "Keras 2.3.1 and TensorFlow 1.15.5"),
        ("Keras==2.1.6 tensorflow-gpu==1.8", "Keras 2.1.6 and TensorFlow 1.8.0"),
        ("tf-1.15", "Keras 2.3.1 and TensorFlow 1.15.5"),
        ("tf-2", "TensorFlow 2.10.1"),
        ("keras-2.15", "TensorFlow 2.15.1"),
    ],
)
def test_an_era_is_named_by_its_releases(name, meaning):
    assert str(era.named(name)) == meaning


@pytest.mark.parametrize("name", ["", "2018", "keras-3.1", "tf-2.99", "torch-1.4", "keras-2.2 please"])
def test_an_unknown_era_is_refused_with_names_that_work(name):
    with pytest.raises(MigrationError, match="There is no era") as refusal:
        era.named(name)
    offered = [word.rstrip(",.") for word in refusal.value.remedy.split() if "-" in word]
    assert len(set(map(era.named, offered))) == 5


def guessed(folder, source, requirements=None):
    (folder / "train.py").write_text(source)
    if requirements is not None:
        (folder / "requirements.txt").write_bytes(requirements)
    return script.of_script(folder / "train.py").guess()


@pytest.mark.parametrize(
    ("source", "name"),
    [
        (STANDALONE, "keras-2.2"),
        (STANDALONE + "history.history['val_accuracy']", "keras-2.3"),
        (STANDALONE + "Adam(learning_rate=0.1)", "keras-2.3"),
        (STANDALONE + TF_KERAS, "tf-2"),
        ("from keras.layers import Dense, LayerNormalization", "tf-2"),
        (TF_KERAS, "tf-2"),
        (TF_KERAS + "tf.Session()", "tf-1.15"),
        (TF_KERAS + "tf.keras.optimizers.legacy.Adam()", "tf-2.15"),
    ],
)
def test_the_source_tells_the_era(tmp_path, source, name):
    assert guessed(tmp_path, source) == (era.named(name), "its source")


def test_a_package_beside_the_script_counts_as_its_source(tmp_path):
    (tmp_path / "nets").mkdir()
    (tmp_path / "nets" / "small.py").write_text(STANDALONE)
    assert guessed(tmp_path, "import os, nets.small").era == era.named("keras-2.2")


@pytest.mark.parametrize(
    ("source", "requirements", "name"),
    [
        (STANDALONE, b"numpy\nKeras==2.0.8\n", "keras-2.0.8"),
        (STANDALONE, b"Keras == 2.1.6  # Not later.\r\ntensorflow_gpu==1.8.0\r\n", "keras==2.1.6 tensorflow==1.8"),
        (STANDALONE, "Keras==2.1.6\r\n".encode("utf-16"), "keras-2.1.6"),  # `pip freeze >` in PowerShell.
        (STANDALONE, b"Keras-Applications==1.0.8\nKeras~=2.3.1", "keras-2.3"),
        (STANDALONE, b"keras==2.4.3\ntensorflow==2.3.0", "tf-2.3"),
        (TF_KERAS, b"Keras==2.3.1\ntensorflow==2.1.0", "tf-2.1"),
        (TF_KERAS, b"tensorflow[and-cuda]==2.15.0", "tf-2.15"),
    ],
)
def test_requirements_overrule_the_source(tmp_path, source, requirements, name):
    assert guessed(tmp_path, source, requirements) == (era.named(name), "requirements.txt")


@pytest.mark.parametrize("requirements", [b"", b"keras\n", b"keras>=2.0.0", b"# keras==2.0.8", b"keras==3.1.0"])
def test_requirements_that_pin_no_old_release_do_not(tmp_path, requirements):
    assert guessed(tmp_path, STANDALONE, requirements) == (era.named("keras-2.2"), "its source")


@pytest.mark.parametrize(("name", "advice"), [("cv2", ". Install it with: pip install opencv-python"), ("utils", "")])
def test_only_a_well_known_package_is_offered_for_installation(name, advice):
    error = ModuleNotFoundError("It is missing", name=name)
    optional_packages.advise(error)
    assert str(error) == "It is missing" + advice
