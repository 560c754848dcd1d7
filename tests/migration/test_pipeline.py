"""What a conversion does about its own bugs, and what it shares with the program around it."""

import keras
import pytest
import tf_keras

import migration
from migration.building import model as building
from tests.support.cases import Case, edited_h5

CASE = Case("k224-adam")
K = tf_keras.backend


def test_verify_builds_no_model(out, monkeypatch):
    converted = migration.convert(CASE.source, out, verify=False)
    monkeypatch.setattr(building, "build", lambda *_: pytest.fail("a model was built"))
    report = migration.verify(CASE.source, out)
    assert (report.status, report.rules) == ("verified", converted.rules)


@pytest.mark.parametrize(
    "table",
    [
        pytest.param("migration.rules.layer_parts._ACTIVATION_NAMES", id="planner"),
        pytest.param("legacy_opt.files.config.spellings.CLASSES", id="reader"),
        pytest.param("legacy_opt.files.containers.flat_weights.binding", id="reader of arrays"),
        pytest.param("legacy_opt.loading.losses.catalog", id="reference"),
    ],
)
def test_a_bug_of_ours_is_neither_a_refusal_nor_partial(table, out, monkeypatch):
    monkeypatch.setattr(table, None)
    with pytest.raises(AttributeError, match="NoneType"):
        migration.convert(CASE.source, out)
    assert not list(out.parent.iterdir())


def without_dtypes_and_formats(config):
    for layer in config["config"]["layers"]:
        layer["config"].pop("dtype", None)
        layer["config"].pop("data_format", None)


def policy_of(library):
    return lambda: library.mixed_precision.global_policy().name, library.mixed_precision.set_global_policy


HOST_SETTINGS = {
    "Keras 3's policy": (*policy_of(keras), "mixed_float16"),
    "Keras 3's floatx": (keras.config.floatx, keras.config.set_floatx, "float16"),
    "Keras 3's format": (keras.config.image_data_format, keras.config.set_image_data_format, "channels_first"),
    "tf_keras's policy": (*policy_of(tf_keras), "mixed_float16"),
    "tf_keras's floatx": (K.floatx, K.set_floatx, "float16"),
    "tf_keras's format": (K.image_data_format, K.set_image_data_format, "channels_first"),
}


@pytest.mark.parametrize("setting", HOST_SETTINGS)
def test_a_setting_of_the_host_changes_nothing_and_is_restored(setting, tmp_path, out):
    read, write, value = HOST_SETTINGS[setting]
    name = "k224-upsampling-bilinear" if "format" in setting else "k224-adam"
    source, before = edited_h5(name, tmp_path, without_dtypes_and_formats), read()
    keras.config.dtype_policy()  # Its first use fixes it at the floatx of that moment.
    write(value)
    try:
        report = migration.convert(source, out)
        assert read() == value
    finally:
        write(None if setting == "tf_keras's policy" else before)  # Without one, it follows floatx.
    assert report.status == "verified", report
    Case(name).assert_reproduced_by(keras.saving.load_model(out))


def test_other_layers_of_the_process_keep_their_initializers_during_a_conversion(out, monkeypatch):
    def build(layer, input_shape):
        bystander = keras.layers.Layer().add_weight(shape=(1,), initializer="ones")
        seen.append((keras.layers.Layer.add_weight, bystander.numpy().tolist()))
        original(layer, input_shape)

    seen, add_weight, original = [], keras.layers.Layer.add_weight, keras.layers.Dense.build
    monkeypatch.setattr(keras.layers.Dense, "build", build)
    migration.convert(CASE.source, out, verify=False)
    assert seen == [(add_weight, [1.0])] * 3


def test_an_unknown_loss_leaves_the_optimizer_its_state(tmp_path, out):
    case = Case("k224-adam")
    lost = edited_h5("k224-adam", tmp_path, lambda config: config.update(loss="dice"), "training_config")
    report = migration.convert(lost, out)
    assert report.status == "partial"
    assert "model.compile(model.optimizer, loss=...)" in report.problems[0]
    model = keras.saving.load_model(out)
    with pytest.raises(ValueError, match="'dice' is not one of Keras's own"):
        model.train_on_batch(case.batch("x"), case.batch("t"))
    model.compile(model.optimizer, loss="mse")
    case.assert_reproduced_by(model)
