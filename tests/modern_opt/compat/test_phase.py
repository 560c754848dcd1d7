import keras
import numpy as np
import pytest

from modern_opt import compat

X = np.ones((2, 200), "float32")


def two_dropouts(first):
    inputs = keras.Input((200,))
    fixed = first(inputs)
    return keras.Model(inputs, [fixed, keras.layers.Dropout(0.5)(fixed + 1)])


def drops(model, training):
    return [bool((keras.ops.convert_to_numpy(y) == 0).any()) for y in model(X, training=training)]


def test_keras_still_hands_a_fixed_phase_on():
    """Once this fails, conversions need no wrapper."""
    assert drops(two_dropouts(lambda x: keras.layers.Dropout(0.5)(x, training=False)), True) == [False, False]


@pytest.mark.parametrize("fixed", [False, True])
def test_a_fixed_phase_holds_for_its_layer_alone(fixed, tmp_path):
    two_dropouts(lambda x: compat.FixedPhase(keras.layers.Dropout(0.5))(x, fixed_training=fixed)).save(
        tmp_path / "model.keras"
    )
    model = keras.saving.load_model(tmp_path / "model.keras")
    assert [drops(model, training) for training in (True, False, None)] == [[fixed, True], *[[fixed, False]] * 2]
