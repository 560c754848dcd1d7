"""What a script for tf.keras calls itself. The observations ask the real stacks where each habit held."""

import numpy as np
import pytest
import tensorflow as tf

import legacy_opt
from legacy_opt import tf_private
from legacy_opt.old_code import era
from legacy_opt.old_code.imitation.package import build_keras

TOKENS, ONES = np.array([[1, 0]]), np.ones((1, 2, 1), "float32")


def keras_of(release):
    found = era.named(release)
    return build_keras("keras", found, found.tf_keras, {})


@pytest.mark.parametrize(
    ("release", "by_hand", "minimized"), [("tf-2.3", [3, 4], [0.6, 0.7]), ("tf-2.4", [0.7, 0.7], [0.7, 0.7])]
)
def test_apply_gradients_clips_only_from_2_4(release, by_hand, minimized):
    optimizer = keras_of(release).optimizers.SGD(1.0, clipnorm=1.0, clipvalue=0.7)
    first, second, gradient = tf.Variable([0.0, 0.0]), tf.Variable([0.0, 0.0]), tf.constant([3.0, 4.0])
    optimizer.apply_gradients([(gradient, first)])
    optimizer.minimize(lambda: tf.reduce_sum(gradient * second), [second])
    np.testing.assert_allclose([-first, -second], [by_hand, minimized], 1e-6)


def test_fit_in_a_graph_still_clips():
    keras = keras_of("tf-1.15")
    with legacy_opt.graph_mode():
        model = keras.Sequential([keras.layers.Dense(1, use_bias=False, kernel_initializer="zeros", input_dim=1)])
        model.compile(keras.optimizers.SGD(1.0, clipvalue=0.5), "mae")
        model.train_on_batch(np.array([[3.0]]), np.array([[1.0]]))
        assert model.get_weights() == [[[0.5]]]


@pytest.mark.parametrize(("release", "wanted"), [("tf-2.10", [[1, 1]]), ("tf-2.11", [[1, 0]])])
def test_a_loss_object_reads_a_mask_only_from_2_11(release, wanted):
    keras = keras_of(release)

    class Mine(keras.losses.Loss):
        def call(self, y_true, y_pred):
            return (y_true - y_pred)[..., 0]

    zeros = keras.layers.Embedding(2, 1, "zeros", mask_zero=True)(TOKENS)
    losses = [cls(reduction="none") for cls in (keras.losses.MeanAbsoluteError, Mine)]
    assert [loss(ONES, zeros).numpy().tolist() for loss in losses] == [wanted] * 2
    assert all(isinstance(loss, keras.losses.Loss) for loss in losses)


@pytest.mark.parametrize(("release", "wanted"), [("tf-2.10", 0.5), ("tf-2.11", 1)])
def test_the_masked_loss_of_a_model_that_shows_no_outputs(release, wanted):
    keras = keras_of(release)

    class Mine(keras.Model):
        def __init__(self):
            super().__init__()
            self.table = keras.layers.Embedding(2, 1, "zeros", mask_zero=True)

        def call(self, x):
            return self.table(x)

    (model := Mine()).compile("sgd", "mae")
    assert model.evaluate(iter([(TOKENS, ONES)]), workers=0, verbose=0) == wanted


@pytest.mark.filterwarnings("ignore:The initializer")
@pytest.mark.parametrize("name", ["RandomNormal", "he_uniform", "Orthogonal"])
@pytest.mark.parametrize(
    ("release", "seed", "repeats"), [("tf-2.9", None, False), ("tf-2.4", 1, True), ("tf-2.10", None, True)]
)
def test_one_initializer_for_several_layers(name, release, seed, repeats):
    initializer = getattr(keras_of(release).initializers, name)(seed=seed)
    assert np.array_equal(initializer((3, 3)), initializer((3, 3))) == repeats


def test_the_seed_of_tensorflow_alone_makes_a_run_repeatable(tmp_path):
    (path := tmp_path / "seeded.py").write_text(
        "import tensorflow as tf\n"
        "def kernel(seed):\n"
        "    tf.random.set_seed(seed)\n"
        "    return tf.keras.Sequential([tf.keras.layers.Dense(1, input_dim=1)]).get_weights()[0].item()\n"
    )
    kernel = legacy_opt.import_file(path, era="tf-2.4").kernel
    try:
        assert kernel(1) == kernel(1) != kernel(2)
    finally:
        tf.random.set_seed(None)
        tf_private.seed_initializers(None)


def test_images_are_warped_as_by_tensorflow_2_8():
    image, x = keras_of("tf-2.8").preprocessing.image, np.arange(12.0).reshape(3, 4, 1)
    drawn = {"theta": 20, "tx": 0.5, "ty": -0.3, "shear": 10, "zx": 0.7, "zy": 0.9, "flip_horizontal": True}
    recorded = [[6.428, 7.448, 8.469, 8.0], [9.298, 9.76, 8.981, 8.201], [10.779, 9.999, 9.22, 8.441]]
    np.testing.assert_allclose(image.ImageDataGenerator().apply_transform(x, drawn)[..., 0], recorded, atol=1e-3)
    np.random.seed(1)
    np.testing.assert_allclose(image.random_shift(x, 0, 0.9, 0, 1, 2)[:, 0, 0], [0, 2.208, 6.208], atol=1e-3)


def test_a_checkpoint_that_counted_samples_says_that_it_no_longer_does():
    with pytest.warns(UserWarning, match="Divide `save_freq` by the batch size"):
        keras_of("tf-2.1").callbacks.ModelCheckpoint("weights.h5", save_freq=100).on_train_begin()
