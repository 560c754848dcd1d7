import keras
import numpy as np
import pytest

from modern_opt import compat

ONES = np.ones((2, 1), "float32")


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """It hands its input on three times, and the second output has no loss."""
    inputs = [keras.Input((1,), name="x_1"), keras.Input((1,), name="unused")]
    outputs = [keras.layers.Identity()(inputs[0]), keras.layers.Add()(inputs), keras.layers.Identity()(inputs[0])]
    made = compat.NamedModel(inputs, outputs, output_names=["z", "b", "a_1"], renamed={"x/1": "x_1", "a/1": "a_1"})
    made.compile("sgd", ["mae", None, "mse"], metrics=[[], [], ["mae"]])
    path = tmp_path_factory.mktemp("named") / "model.keras"
    made.save(path)
    return keras.saving.load_model(path)


@pytest.mark.parametrize("targets", [{"z": 3 * ONES, "a/1": 4 * ONES}, [3 * ONES, 4 * ONES]])
def test_data_goes_by_the_old_names_and_skips_an_output_without_a_loss(model, targets):
    logs = model.evaluate({"x/1": ONES, "unused": 9 * ONES}, targets, verbose=0, return_dict=True)
    assert logs == {"loss": 11, "z_loss": 2, "a_1_loss": 9, "a_1_mae": 3}


def test_an_unknown_name_is_an_error(model):
    with pytest.raises(ValueError, match=r"Received data for: \['y'\]"):
        model.evaluate([ONES, ONES], {"z": ONES, "y": ONES}, verbose=0)
