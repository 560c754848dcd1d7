import pytest
import tf_keras
from tf_keras import layers

import migration
from legacy_opt.files import repeated_layers
from tests.support.rules import sequential, stored


def dense(name, activation="linear"):
    return stored("Dense", name=name, units=2, activation=activation, kernel_initializer=None)


LEAKY, OTHER = stored("LeakyReLU", name="leaky"), stored("LeakyReLU", name="other")
DROPOUT = stored("Dropout", name="drop", rate=0.5)


@pytest.mark.parametrize(
    ("members", "is_suspected"),
    [
        ([dense("a"), LEAKY, dense("b"), DROPOUT, dense("c")], True),
        ([dense("a"), LEAKY, dense("b", "tanh"), dense("c")], False),
        ([dense("a"), dense("b"), LEAKY, dense("c")], False),
        ([dense("a"), LEAKY, dense("b"), OTHER, dense("c"), dense("d")], False),
    ],
)
def test_a_missing_activation_after_a_lone_one_gets_a_note(members, is_suspected):
    notes = list(repeated_layers.suspected(sequential([2], *members)))
    assert ["No activation follows layer 'b'" in note for note in notes] == [True] * is_suspected


@pytest.mark.parametrize("is_nested", [False, True])
def test_a_saved_model_shows_the_calls_that_its_config_lacks(tmp_path, is_nested):
    twice = layers.Activation("tanh", name="twice")
    model = tf_keras.Sequential([layers.Dense(2, input_shape=(2,)), twice, layers.Dense(2), twice], "inner")
    (tf_keras.Sequential([model]) if is_nested else model).save(tmp_path / "saved")
    (gap,) = migration.inspect(tmp_path / "saved").gaps
    assert gap.startswith("'inner' called layer 'twice' 2 times")
