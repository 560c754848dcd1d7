"""What the functions of the backend and of TensorFlow computed."""

import numpy as np
from kit import tf

from .asking import array, close, compiled, masked, model_of, predict, trains_in_inference_mode, unchanged


def op_layers_save_one_value(k):
    x, dense = k.Input((1,)), unchanged(k)
    try:
        model = k.keras.models.Model(x, tf.matmul(dense(x), dense.kernel))
        model.get_config()
    except (AttributeError, ValueError, TypeError):  # It has no op layers, or cannot save this one.
        return False
    model.compile("sgd", "mae")  # Without this, TensorFlow 2.0 predicts in a graph.
    dense.set_weights([array([[3]])])
    return close(model.predict(array([[1]])), [[9]])


def switch_broadcasts(k):
    x = np.zeros((2, 2))
    return close(predict(k, x, k.L.Lambda(lambda x: k.K.switch(tf.constant([True, False]), x, x + 1)))[0], [0, 1])


def batch_dot_contracts(k):
    x = k.K.variable(np.ones((2, 3, 4, 4)))
    return k.K.eval(k.K.batch_dot(x, x, (3, 2))).ndim == 5


def standardization_keeps_dtype(k):
    return tf.image.per_image_standardization(tf.ones((2, 2, 3), "uint8")).dtype.is_integer


def division_cuts_towards_zero(k):
    return tf is not None and k.K.eval(tf.div(tf.constant(-3), 2)) == -1


def aligned_nearest_rounds_down(k):
    if tf is None:
        return False
    row = tf.reshape(tf.constant([0.0, 1.0]), (1, 1, 2, 1))
    return close(np.ravel(k.K.eval(tf.image.resize_nearest_neighbor(row, (1, 4), True))), [0, 0, 0, 1])


def leaky_relu_takes_the_larger(k):
    return close(k.K.eval(tf.nn.leaky_relu(tf.constant([-1.0, 1.0]), 2.0)), [-1, 2])


def sigmoid_is_coarse(k):
    """With enough values for the kernel to work on whole vectors."""
    return abs(k.K.eval(tf.sigmoid(tf.constant([-16.0] * 32)))[0] * np.exp(16) - 1) > 0.1


def relu_calls_leaky_relu(k):
    return "LeakyRelu" in str(k.K.relu(k.K.placeholder((1,)), alpha=0.5).name)


def l2_normalize_has_high_floor(k):
    return predict(k, [[1e-5]], k.L.Lambda(lambda x: k.K.l2_normalize(x, -1)))[0, 0] < 0.5


def crossentropy_takes_output_first(k):
    costs = k.K.binary_crossentropy(tf.constant([0.5]), tf.constant([0.25]))
    return close(k.K.eval(costs), [np.log(2)])


def logits_come_first(k):
    try:
        costs = tf and tf.nn.sigmoid_cross_entropy_with_logits(tf.constant([0.0]), tf.constant([1.0]))
    except ValueError:  # TensorFlow 1 took keywords only.
        return False
    return tf is not None and close(k.K.eval(costs), [np.log(2)])


def keywords_take_the_mask(k):
    masks = []

    class Noting(k.L.Activation):
        def call(self, x, **kwargs):
            masks.append(kwargs.get("mask"))
            return x + 1

    model_of(k, (3,), masked(k), Noting("linear"))
    return masks[-1] is not None


def lambda_passes_the_phase(k):
    given = []
    model_of(k, (3,), k.L.Lambda(lambda x, training="nothing": given.append(training) or x))
    return not isinstance(given[-1], str)


def lambda_saves_its_mask(k):
    return "mask" in k.L.Lambda(lambda x: x, mask=lambda x, mask: mask).get_config()


def training_always_sets_the_phase(k):
    class Asking(k.L.Activation):
        def call(self, x):
            return x * k.K.cast(k.K.learning_phase(), "float32")

    model = compiled(k, (1,), [unchanged(k), Asking("linear")])
    return close(model.train_on_batch(np.ones((1, 1)), np.zeros((1, 1))), 1.0)


def wrapped_models_hide_the_phase(k):
    def make(rate):
        inner = k.keras.models.Sequential([k.L.Dropout(rate, input_shape=(1,)), unchanged(k)])
        return model_of(k, (1, 1), k.L.TimeDistributed(inner))

    return trains_in_inference_mode(k, make, (1, 1))


def stacked_cells_hide_the_phase(k):
    def is_off_in(position):
        def make(rate):
            cells = [k.L.SimpleRNNCell(1, dropout=rate * (i == position), kernel_initializer="ones") for i in range(2)]
            return model_of(k, (1, 1), k.L.RNN(cells))

        return trains_in_inference_mode(k, make, (1, 1))

    return is_off_in(0) and not is_off_in(1)


def _ignores_training(k, make):
    """The layer from `make` gives 0 if it drops. A release that fails on the call ignored nothing."""
    try:
        inputs = k.Input((1, 1))
        model = k.keras.models.Model(inputs, make(0.9999999)(inputs, training=True))
        return model.predict(np.ones((1, 1, 1))).any()
    except Exception:
        return False


def wrapped_models_ignore_training(k):
    return _ignores_training(
        k, lambda rate: k.L.TimeDistributed(k.keras.models.Sequential([k.L.Dropout(rate, input_shape=(1,))]))
    )


def stacked_cells_ignore_training(k):
    return _ignores_training(k, lambda rate: k.L.RNN([k.L.SimpleRNNCell(1, dropout=rate) for _ in range(2)]))


def deferred_models_hide_the_phase(k):
    return trains_in_inference_mode(k, lambda rate: k.keras.models.Sequential([k.L.Dropout(rate), unchanged(k)]), (1,))


def normalizing_takes_an_axis(k):
    zero, one = (k.K.variable(array([[value]])) for value in (0, 1))
    return not close(k.K.eval(k.K.batch_normalization(one, zero, one, zero, one, 1)), [[0.5**0.5]])


def ctc_adds_less(k):
    if tf is None:
        return False
    labels, lengths, blanks = tf.zeros((2, 2)), tf.ones((2, 1), "int32"), tf.constant([[[0.0, 1.0]]] * 2)
    return close(k.K.eval(k.K.ctc_batch_cost(labels, blanks, lengths, lengths))[0], [-np.log(1e-8)])


def tied_maxima_each_get_the_gradient(k):
    model = compiled(k, (2, 1), [unchanged(k), k.L.MaxPooling1D()], optimizer=k.keras.optimizers.SGD(1.0))
    model.train_on_batch(np.ones((1, 2, 1)), np.zeros((1, 1, 1)))
    return close(model.get_weights()[0], [[-1.0]])


def mean_of_whole_numbers_is_exact(k):
    return close(k.K.eval(k.K.mean(k.K.constant([0, 1], "int32"))), 0.5)


def average_counts_padding(k):
    return predict(k, np.ones((1, 3, 3, 1)), k.L.AveragePooling2D(3, 1, "same"))[0, 0, 0, 0] < 1


def pooling_is_off_centre(k):
    image = k.K.variable(np.arange(4.0).reshape(1, 2, 2, 1))
    return k.K.eval(k.K.pool2d(image, (2, 2), (2, 2), "same")).max() == 0


def extremes_of_no_axis_take_all(k):
    return all(k.K.eval(find(k.K.variable([1.0, 2.0]), [])).ndim == 0 for find in (k.K.max, k.K.min))


def repeats_jumble_open_axes(k):
    try:
        model = model_of(k, (None,), k.L.Lambda(lambda x: k.K.repeat_elements(x, 2, -1), output_shape=(None,)))
    except ValueError:  # It took no open axis at all.
        return False
    return not close(model.predict(array([[1, 2]])), [[1, 1, 2, 2]])


def reverse_skips_negative_axes(k):
    return close(k.K.eval(k.K.reverse(k.K.variable([1.0, 2.0]), -1)), [1, 2])


def initializers_repeat_themselves(k):
    initializer = k.keras.initializers.RandomNormal()
    return close(initializer((3,)).numpy(), initializer((3,)).numpy())


def augmentation_swaps_axes(k):
    image = np.arange(4.0).reshape(2, 2, 1)
    shifted = k.keras.preprocessing.image.ImageDataGenerator().apply_transform(image, {"tx": 1})
    return close(shifted.ravel(), [1, 1, 3, 3])
