"""A file whose layers are not just those of the architecture."""

import h5py
import numpy as np
import pytest
import tf_keras

import migration
from legacy_opt.errors import MigrationError
from legacy_opt.files.weights import binding
from legacy_opt.files.weights.array import Array
from tests.support import rules
from tests.support.remedies import refusal_of


def network(*names):
    return tf_keras.Sequential([tf_keras.Input((2,)), *(tf_keras.layers.Dense(2, name=name) for name in names)])


@pytest.fixture
def stored(tmp_path):
    model = network("a", "b", "c")
    model.save_weights(tmp_path / "weights.h5")
    return model


def files(folder, *names):
    (folder / "model.json").write_text(network(*names).to_json())
    return {"source": folder / "model.json", "weights": folder / "weights.h5"}


def test_the_lists_are_shown_from_their_first_difference_and_by_name_takes_a_part(tmp_path, out, stored):
    error = refusal_of(**files(tmp_path, "a", "c"))
    assert error.cause.splitlines()[1:] == [
        "  architecture  file",
        "  c: 2 arrays   b: (2, 2), (2,)",
        "  -             c: (2, 2), (2,)",
    ]
    assert "--by-name" in error.remedy
    report = migration.convert(**files(tmp_path, "a", "c"), output=out, by_name=True, verify=False)
    assert (report.status, report.notes) == ("unchecked", ["--by-name leaves out the weights of 'b'."])
    np.testing.assert_array_equal(migration.load_model(out).get_weights()[2], stored.get_weights()[4])


def test_a_layer_that_the_file_lacks_is_never_left_untrained(tmp_path, stored):
    assert "--by-name" not in refusal_of(**files(tmp_path, "a", "new")).remedy
    assert (
        "'new', so those layers would stay untrained" in refusal_of(**files(tmp_path, "a", "new"), by_name=True).cause
    )


def test_weights_outside_the_layers_are_reported(tmp_path, stored):
    with h5py.File(tmp_path / "weights.h5", "r+") as file:
        file["top_level_model_weights/temperature:0"] = 1.0
        file["top_level_model_weights"].attrs["weight_names"] = ["temperature:0"]
    (gap,) = migration.inspect(**files(tmp_path, "a", "b", "c")).gaps
    assert "left behind: 'temperature:0'" in gap


def test_the_first_form_of_renorm_is_named():
    model = rules.sequential([2], rules.stored("BatchNormalization", name="norm", renorm=True))
    roles = "gamma beta moving_mean moving_variance renorm_mean renorm_mean_weight renorm_stddev renorm_stddev_weight"
    with pytest.raises(MigrationError, match=r"renormalization as it was to TensorFlow 1\.14"):
        binding.bind(model, {"norm": [Array.holding(f"norm/{role}:0", 0.0) for role in roles.split()]}, keras1=False)
