import keras
import pytest
import tf_keras

import migration


@pytest.mark.filterwarnings("ignore:You are saving your model as an HDF5")
@pytest.mark.parametrize("is_sequential", [True, False])
def test_a_frozen_base_can_be_unfrozen(is_sequential, tmp_path, out):
    layers, inputs = tf_keras.layers, [tf_keras.Input((2,)) for _ in range(2)]
    inner = tf_keras.Sequential([layers.Dense(2, input_shape=(2,)), layers.BatchNormalization()])
    if is_sequential:
        base = tf_keras.Sequential([inner], name="base")
    else:
        base = tf_keras.Model(inputs[0], inner(inputs[0]), name="base")
    base.trainable = False
    old = tf_keras.Model(inputs[1], layers.Dense(1)(base(inputs[1])))
    old.save(tmp_path / "old.h5")
    migration.convert(tmp_path / "old.h5", out, verify=False)
    model = keras.saving.load_model(out)
    assert len(model.trainable_weights) == 2
    model.get_layer("base").trainable = base.trainable = True
    assert len(model.trainable_weights) == len(old.trainable_weights) == 6
