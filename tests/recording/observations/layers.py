"""What layers and nested models computed."""

import importlib
import tempfile

import numpy as np
from kit import tf

from .asking import (
    array,
    close,
    compiled,
    ignores_padding,
    masked,
    model_of,
    predict,
    preprocessing,
    trains_in_inference_mode,
    unchanged,
)


def sigmoid_gates(k):
    return k.L.LSTM(1).get_config()["recurrent_activation"] == "sigmoid"


def half_pixel_upsampling(k):
    layer = k.L.UpSampling2D((1, 2), interpolation="bilinear")
    return close(predict(k, [[[[0], [1]]]], layer).ravel(), [0, 0.25, 0.75, 1])


def loses_interpolation(k):
    try:
        return "interpolation" not in k.L.UpSampling2D(interpolation="bilinear").get_config()
    except TypeError:
        return False


def loses_inversion(k):
    try:
        return "invert" not in k.L.Normalization(invert=True).get_config()
    except TypeError:
        return False


def inversion_adds_the_mean_first(k):
    try:
        return close(predict(k, [[1]], k.L.Normalization(mean=2, variance=9, invert=True)), [[9]])
    except TypeError:
        return False


def loading_idles_normalization(k):
    layer = preprocessing(k, "Normalization")()
    layer.adapt(array([[1], [5]]))
    with tempfile.TemporaryDirectory() as folder:
        model_of(k, (1,), layer).save(folder + "/model.h5")
        return close(k.keras.models.load_model(folder + "/model.h5").predict(array([[7]])), [[7]])


def separable_conv_dilates(k):
    layer = k.L.SeparableConv2D(1, 2, dilation_rate=2)
    return k.K.eval(layer(k.K.variable(np.ones((1, 4, 4, 1))))).shape[1] == 2


def transposed_conv_dilates(k):
    layer = k.L.Conv2DTranspose(1, 2, dilation_rate=2)
    return k.K.eval(layer(k.K.variable(np.ones((1, 4, 4, 1))))).shape[1] == 6


def _ends_in_zeros(k, layer):
    """Whether the forward half of a Bidirectional gives zeros where the padding is."""
    return not predict(k, [[1, 2, 0]], masked(k), k.L.Bidirectional(layer)).reshape(-1, 2)[-1, 0]


def bidirectional_zeroes_masked_steps(k):
    return _ends_in_zeros(k, k.L.SimpleRNN(1, return_sequences=True))


def bidirectional_zeroes_last_output(k):
    return _ends_in_zeros(k, k.L.SimpleRNN(1))


def cudnn_path_carries_outputs(k):
    layer = k.L.LSTM(1, recurrent_activation="sigmoid", return_sequences=True)
    return bidirectional_zeroes_masked_steps(k) and not _ends_in_zeros(k, layer)


def bidirectional_reverses_the_batch(k):
    try:
        inner = k.L.SimpleRNN(1, "linear", False, "ones", "zeros", return_sequences=True, time_major=True)
    except TypeError:
        return False
    x = array([[[1], [2]], [[3], [4]]])
    return not close(np.asarray(model_of(k, (2, 1), k.L.Bidirectional(inner)).predict_on_batch(x))[..., 1:], x)


def masked_steps_repeat_output(k):
    tokens, state = k.Input((2,)), k.Input((1,))
    steps = k.L.SimpleRNN(1, return_sequences=True)(masked(k)(tokens), initial_state=state)
    return not k.keras.models.Model([tokens, state], steps).predict([array([[0, 1]]), array([[0.5]])])[0, 0, 0]


def kept_state_overrides_given(k):
    steps, state = k.Input(batch_shape=(1, 1, 1)), k.Input(batch_shape=(1, 1))
    layer = k.L.SimpleRNN(1, "linear", False, "ones", "ones", stateful=True)
    model, x = k.keras.models.Model([steps, state], layer(steps, initial_state=state)), [array([[[1]]]), array([[5]])]
    return [np.ravel(model.predict_on_batch(x))[0] for _ in range(2)] == [6, 7]


def _stateful_bidirectional(k):
    steps = k.Input(batch_shape=(1, 2, 1))
    model = k.keras.models.Model(steps, k.L.Bidirectional(k.L.SimpleRNN(1, activation="linear", stateful=True))(steps))
    model.set_weights([np.ones_like(weight) for weight in model.get_weights()])
    return model


def bidirectional_is_never_reset(k):
    model = _stateful_bidirectional(k)
    first = model.predict(np.ones((1, 2, 1)))
    model.reset_states()
    return not close(first, model.predict(np.ones((1, 2, 1))))


def bidirectional_hides_its_state(k):
    model = _stateful_bidirectional(k)
    return close(*[model.predict(np.ones((1, 2, 1))) for _ in range(2)])


def bidirectional_loses_state_in_training(k):
    model = _stateful_bidirectional(k)
    model.compile(k.keras.optimizers.SGD(0.0), "mae")
    model.train_on_batch(np.ones((1, 2, 1)), np.zeros((1, 2)))
    return model.predict(np.ones((1, 2, 1)))[0, 1] < 5 and not bidirectional_hides_its_state(k)  # It is 4, or 8.


def _distributed(k, layer, batch=None):
    steps = k.Input(batch_shape=(batch, 2, 1))
    return k.keras.models.Model(steps, k.L.TimeDistributed(layer)(steps))


def fixed_batches_run_by_steps(k):
    centred = k.keras.models.Sequential([k.L.Lambda(lambda x: x - k.K.mean(x), input_shape=(1,))])
    return close(_distributed(k, centred, 1).predict(array([[[1], [3]]])), [[[0], [0]]])


def fixed_batches_keep_outer_masks(k):
    layer, steps = k.L.TimeDistributed(k.L.Masking()), k.Input(batch_shape=(1, 2, 3, 1))
    layer(steps)
    return layer.compute_mask(steps, None) is None and not fixed_batches_run_by_steps(k)


def _updates_in_a_step(k, in_a_model):
    """How often one step moves the statistics inside a TimeDistributed. None if the release cannot train that."""
    layer = k.L.BatchNormalization(momentum=0.5, input_shape=(1,))
    try:
        model = _distributed(k, k.keras.models.Sequential([layer]) if in_a_model else layer)
        model.compile("sgd", "mae")
        model.train_on_batch(np.ones((2, 2, 1)), np.ones((2, 2, 1)))
    except Exception:
        return None
    return {0: 0, 0.5: 1, 1: 1, 0.75: 2}[round(float(layer.get_weights()[2][0]), 3)]  # Debiased, one update gives 1.


def distributed_statistics_stand_still(k):
    return _updates_in_a_step(k, False) == 0


def distributed_models_lose_updates(k):
    return _updates_in_a_step(k, True) == 0 and not distributed_statistics_stand_still(k)


def distributed_models_update_once(k):
    return _updates_in_a_step(k, True) == 1


def transposed_conv_3d_is_plain(k):
    return predict(k, np.ones((1, 2, 2, 2, 1)), k.L.Conv3DTranspose(1, 2)).size == 1


def deferred_models_get_no_mask(k):
    inner = k.keras.models.Sequential([k.L.SimpleRNN(1, activation="linear", bias_initializer="ones")])
    return predict(k, [[[0]]], k.L.Masking(), inner)[0, 0] != 0


def _takes_another_length(k, model):
    try:
        return close(predict(k, [[[1], [2]]], model), [[[1], [2]]])
    except ValueError:
        return False


def models_take_any_shape(k):
    return _takes_another_length(k, model_of(k, (3, 1), k.L.Activation("relu")))


def sequentials_take_any_shape(k):
    return _takes_another_length(k, k.keras.models.Sequential([k.L.Activation("relu", input_shape=(3, 1))]))


def models_conform_inputs(k):
    return predict(k, [[[1], [2]]], model_of(k, (2,), k.L.Activation("relu"))).ndim == 2


def dictionaries_go_by_name(k):
    first, second, x = k.Input((1,), name="b"), k.Input((1,), name="a"), k.Input((1,))
    inner = k.keras.models.Model([first, second], k.L.Lambda(lambda pair: pair[0] - pair[1])([first, second]))
    try:
        y = inner({"a": x, "b": k.L.Lambda(lambda x: 3 * x)(x)})
    except (AttributeError, TypeError, ValueError):  # It takes no dictionary.
        return False
    return close(k.keras.models.Model(x, y).predict(array([[1]])), [[2]])


def deferred_pooling_ignores_masks(k):
    inner = k.keras.models.Sequential([k.L.Masking(), k.L.GlobalAveragePooling1D()])
    try:
        return close(predict(k, [[[2], [0]]], inner), [[1]])
    except TypeError:  # It rejects the mask.
        return False


def gru_mixes_up_its_gates(k):
    if hasattr(k.L, "TimeDistributedDense"):  # Keras 1 has no `implementation`.
        return False
    model = model_of(k, (1, 1), k.L.GRU(1, implementation=1))
    model.set_weights([array([[0, 1, 0]]), np.zeros((1, 3)), np.zeros(3)])
    return model.predict(array([[[1]]]))[0, 0] > 0.1


def batchnorm_told_to_infer_does_not(k):
    if hasattr(k.L, "TimeDistributedDense"):  # Keras 1 has no `training`.
        return False
    x = k.Input((1,))
    model = k.keras.models.Model(x, k.L.BatchNormalization()(x, training=False))
    return model.predict(array([[1], [3]]))[0, 0] < 0


def states_are_lost_in_training(k):
    steps = k.Input(batch_shape=(1, 2, 1))
    model = k.keras.models.Model(steps, k.L.SimpleRNN(1, activation="linear", stateful=True)(steps))
    model.set_weights([np.ones_like(weight) for weight in model.get_weights()])
    model.compile(k.keras.optimizers.SGD(0.0), "mae")
    return close(*[model.train_on_batch(np.ones((1, 2, 1)), np.zeros((1, 1))) for _ in range(2)])


def stacked_states_are_reversed(k):
    if not hasattr(k.L, "RNN"):
        return False
    layer = k.L.RNN([k.L.SimpleRNNCell(2), k.L.SimpleRNNCell(3)], return_state=True)
    return int(layer(k.Input((2, 1)))[1].shape[-1]) == 3


def stacked_cells_give_first_state(k):
    layer = k.L.RNN([k.L.SimpleRNNCell(2), k.L.SimpleRNNCell(2)], return_sequences=True)
    steps = predict(k, [[1, 2, 0]], masked(k), layer)[0]
    return not close(steps[2], steps[1])


def time_distributed_takes_mask(k):
    inputs, layer = k.Input((2, 3, 1)), k.L.TimeDistributed(k.L.Masking())
    layer(inputs)
    return layer.compute_mask(inputs, None) is not None


def softmax_takes_mask(k):
    return not predict(k, [[1, 2, 0]], masked(k), k.L.Softmax())[0, 0, 2]


def attention_takes_mask(k):
    return ignores_padding(k, lambda h: k.L.MultiHeadAttention(1, 2)(h, h))


def batch_statistics_take_mask(k):
    return ignores_padding(k, lambda h: k.L.BatchNormalization()(h, training=True))


def group_statistics_take_mask(k):
    x = k.floats(1, 3, 3)
    x[0, 2] = 0
    layer = k.L.GroupNormalization(1)
    return not close(layer(k.L.Masking()(x)), layer(x))


def _after_a_step(k, x, **options):
    """The losses before and in one step, and then the weights of a BatchNormalization."""
    layer = k.L.BatchNormalization(**options)
    model = compiled(k, x.shape[1:], [layer, unchanged(k)])
    return model.test_on_batch(x, 0 * x), model.train_on_batch(x, 0 * x), layer.get_weights()


_BATCH = array([[1], [2], [4], [9]])


def frozen_batchnorm_infers(k):
    return close(*_after_a_step(k, _BATCH, trainable=False)[:2])


def frozen_batchnorm_updates(k):
    return _after_a_step(k, _BATCH, trainable=False)[2][-2][0] != 0


def _updates_when_nested(k, depth, trainable):
    layer = nested = k.L.BatchNormalization()
    for _ in range(depth):
        nested = model_of(k, (1,), nested)
    nested.trainable = trainable
    compiled(k, (1,), [unchanged(k), nested]).train_on_batch(_BATCH, 0 * _BATCH)
    return k.K.get_value(layer.moving_mean)[0] != 0


def frozen_models_update_statistics(k):
    return _updates_when_nested(k, 1, False) and not frozen_batchnorm_updates(k)


def deep_models_lose_updates(k):
    return not _updates_when_nested(k, 2, True)


def flag_reaches_inner_layers(k):
    model = model_of(k, (1,), unchanged(k))
    model.trainable = False
    return not model.layers[-1].trainable


def statistics_are_debiased(k):
    return close(_after_a_step(k, _BATCH)[2][-2][0], _BATCH.mean())


def _stored_variance(k, *shape):
    return _after_a_step(k, _BATCH.reshape(shape), momentum=0.0)[2][-1][0]


def fused_variance_is_stored(k):
    return close(_stored_variance(k, 4, 1, 1, 1), _stored_variance(k, 4, 1) * 4 / 3)


def volumes_are_fused(k):
    return close(_stored_variance(k, 4, 1, 1, 1, 1), _stored_variance(k, 4, 1) * 4 / 3)


def variance_is_corrected(k):
    return close(_stored_variance(k, 4, 1), _BATCH.var() * 4 / (3 - 1e-3))


def variance_keeps_epsilon(k):
    model = compiled(k, (1,), [k.L.BatchNormalization(epsilon=0.1, momentum=0.0)])
    model.train_on_batch(np.ones((4, 1)), np.ones((4, 1)))
    return model.get_weights()[3][0] > 0.05


def fused_kernel_raises_epsilon(k):
    layer = k.L.BatchNormalization(epsilon=1e-8, moving_variance_initializer="zeros")
    return close(predict(k, np.ones((1, 1, 1, 1)), layer).item(), 1.001e-5**-0.5)


def batchnorm_is_never_fused(k):
    epsilon = 1.0002e-5  # Just below the kernel's floor, and just above Theano's.
    layer = k.L.BatchNormalization(epsilon=epsilon, moving_variance_initializer="zeros")
    return abs(predict(k, np.ones((1, 1, 1, 1)), layer).item() / epsilon**-0.5 - 1) < 1e-4


def rnn_dropout_is_drawn_once(k):
    """An RNN that only hands its input on shows each step's mask. With recurrent dropout, it is off cuDNN's path."""
    options = {"dropout": 0.5, "recurrent_dropout": 0.5, "return_sequences": True}
    layer = k.L.SimpleRNN(16, "linear", False, "identity", "zeros", **options)
    steps = predict(k, np.ones((1, 8, 16)), lambda x: layer(x, training=True))[0]
    return (steps == steps[0]).all() and not steps.all()


def recurrent_dropout_takes_the_other_rate(k):
    model = compiled(k, (2, 1), [k.L.SimpleRNN(1, activation="linear", recurrent_dropout=0.9999999)])
    model.set_weights([array([[1]]), array([[1]]), array([0])])
    return close(model.train_on_batch(np.ones((1, 2, 1)), np.zeros((1, 1))), 2)


def _passes_mask(k, layer):
    try:
        return ignores_padding(k, layer, k.L.SimpleRNN(2))
    except TypeError:  # Some releases refuse a mask that they cannot pass on.
        return False


def relu_passes_mask(k):
    return _passes_mask(k, k.L.ReLU())


def unchanged_tensors_keep_masks(k):
    return _passes_mask(k, k.L.Lambda(lambda x: x))


def normalization_divides_by_variance(k):
    try:  # It was there before it was exported.
        layer = importlib.import_module(
            k.L.Dense.__module__.replace("core", "preprocessing.normalization")
        ).Normalization()
    except ImportError:
        return False
    model = model_of(k, (1,), layer)
    layer.set_weights([array([0]), array([4]), *layer.get_weights()[2:]])
    return close(model.predict(array([[1]])).item(), 0.25)


def hashing_saves_unused_salt(k):
    cls = preprocessing(k, "Hashing")
    if cls is None:
        return False
    layer, words = cls(1000), tf.constant([["a"], ["b"]])
    return not close(layer(words), cls.from_config(layer.get_config())(words))


def bins_include_upper_boundary(k):
    return predict(k, [[0, 0]], preprocessing(k, "Discretization")([0.0, 1.0]))[0, 0] == 0


def random_crop_crops_first(k):
    x = k.floats(1, 9, 14, 1)
    return close(preprocessing(k, "RandomCrop")(6, 5)(x, training=False), tf.image.resize(x[:, :, 3:10], (6, 5)))


def random_contrast_clips(k):
    return np.min(preprocessing(k, "RandomContrast")(0.1)(k.floats(1, 4, 4, 1), training=True)) >= 0


def _draws_for_each_image(k, layer):
    images = np.asarray(layer(np.repeat(100 + k.floats(1, 9, 9, 1), 16, 0), training=True))
    return not (images == images[0]).all()


def contrasts_each_image(k):
    return _draws_for_each_image(k, preprocessing(k, "RandomContrast")(0.5))


def crops_each_image(k):
    return _draws_for_each_image(k, preprocessing(k, "RandomCrop")(3, 3))


def nested_models_drop_masks(k):
    model = model_of(k, (None,), model_of(k, (None,), masked(k)), k.L.SimpleRNN(2))
    return not close(model.predict(array([[1, 2]])), model.predict(array([[1, 2, 0]])))


def idle_layers_drop_masks(k):
    return not ignores_padding(k, k.L.Activation("linear"), k.L.SimpleRNN(2))


def only_implementation_0_drops_inputs(k):
    def make(rate):
        return model_of(k, (1, 1), k.L.LSTM(1, dropout=rate, implementation=2, kernel_initializer="ones"))

    return trains_in_inference_mode(k, make, (1, 1))


def spectral_norm_is_never_applied(k):
    import tensorflow_addons

    if not hasattr(tensorflow_addons.layers, "SpectralNormalization"):
        return False
    dense = k.L.Dense(1, use_bias=False, kernel_initializer=k.keras.initializers.Constant(3.0))
    model = k.keras.models.Sequential([k.L.InputLayer((1,)), tensorflow_addons.layers.SpectralNormalization(dense)])
    model.compile(getattr(k.keras.optimizers, "legacy", k.keras.optimizers).SGD(0.0), "mse")
    model.train_on_batch(array([[1]]), array([[1]]))
    return close(model.predict(array([[1]])), [[3]])


def initial_states_in_the_plural(k):
    class Started(k.L.SimpleRNN):
        def get_initial_states(self, x):
            return [x[:, 0] + 5]

    return bool(predict(k, [[[0], [0]]], Started(1, activation="linear")).any())


def convolutions_have_a_hook(k):
    class Constant(k.L.Conv1D):
        def convolution_op(self, x, kernel):
            return x + 5

    return close(predict(k, [[[0]]], Constant(1, 1)), [[[5]]])
