"""For each entry in the table of history, a function of its name that asks a real stack whether it has it.

Each answers from what the stack computes, and never from its version. `observe.py` runs them.
"""

import base64
import importlib
import json
import os
import tempfile

import numpy as np
from kit import tf


def array(values):
    return np.array(values, "float32")


def close(a, b):
    return np.shape(a) == np.shape(b) and np.allclose(a, b, 1e-3, 1e-6)


def model_of(k, shape, *layers):
    inputs = outputs = k.Input(shape)
    for layer in layers:
        outputs = layer(outputs)
    return k.keras.models.Model(inputs, outputs)


def predict(k, x, *layers):
    return model_of(k, np.shape(x)[1:], *layers).predict(array(x))


def compiled(k, shape, layers, loss="mae", optimizer=None, **options):
    model = model_of(k, shape, *layers)
    model.compile(optimizer or k.keras.optimizers.SGD(0.0), loss, **options)
    return model


def evaluate(k, x, t, loss, *layers, sample_weight=None, batch_size=32, **options):
    """The loss and the metrics of `layers`, or of `x` itself."""
    model = compiled(k, np.shape(x)[1:], layers or [k.L.Activation("linear")], loss, **options)
    weights = None if sample_weight is None else array(sample_weight)
    return np.ravel(model.evaluate(array(x), array(t), batch_size, 0, weights))


def unchanged(k):
    """A layer that has a weight to train, and returns its one feature."""
    return k.L.Dense(1, use_bias=False, kernel_initializer="ones")


def preprocessing(k, name):
    """The class, wherever this release exports it, or None."""
    experimental = getattr(getattr(k.L, "experimental", None), "preprocessing", None)
    return getattr(k.L, name, None) or getattr(experimental, name, None)


def masked(k):
    return k.L.Embedding(4, 3, mask_zero=True, embeddings_initializer="orthogonal")


def ignores_padding(k, *layers):
    """Whether a padded step leaves the last output as it is, or with sequences the first."""
    model = model_of(k, (None,), masked(k), *layers)
    short, padded = (model.predict(array([tokens]))[0] for tokens in ([1, 2], [1, 2, 0]))
    return close(short[0], padded[0]) if short.ndim == 2 else close(short, padded)


def saved(model):
    """The attributes of the model's H5 file."""
    import h5py

    with tempfile.TemporaryDirectory() as folder:
        model.save(os.path.join(folder, "model.h5"))
        with h5py.File(os.path.join(folder, "model.h5"), "r") as file:
            return dict(file.attrs)


# Execution and files


def eager_execution(k):
    return tf.executing_eagerly()


def tf2_functions(k):
    return close(k.K.eval(tf.where(tf.constant([True, False]), tf.zeros((2, 2)), tf.ones((2, 2))))[0], [0, 1])


def keras_1_spelling(k):
    return "output_dim" in k.L.Dense(1).get_config()


def slots_sorted_by_name(k):
    model = compiled(k, (1,), [k.L.Dense(2, use_bias=False, name="z"), k.L.Dense(3, use_bias=False, name="a")])
    model.train_on_batch(np.ones((1, 1)), np.ones((1, 3)))
    return model.optimizer.get_weights()[1].shape == (2, 3)


def saves_weights_as_h5(k):
    with tempfile.TemporaryDirectory() as folder:
        model_of(k, (1,), unchanged(k)).save_weights(os.path.join(folder, "weights.ckpt"))
        return os.listdir(folder) == ["weights.ckpt"]


def windows_replaces_backslashes(k):
    layer, system = k.L.Lambda(lambda x: x + 0x5C), os.name
    os.name = "nt"
    try:
        return b"\x5c" not in base64.b64decode(layer.get_config()["function"][0])
    finally:
        os.name = system


def names_count_from_one(k):
    return k.L.Permute((1,)).name == "permute_1"


def takes_keras_1_kernel_size(k):
    return k.L.Conv2D(32, 3, 3).strides == (1, 1)


# Functions


def switch_broadcasts(k):
    x = np.zeros((2, 2))
    return close(predict(k, x, k.L.Lambda(lambda x: k.K.switch(tf.constant([True, False]), x, x + 1)))[0], [0, 1])


def batch_dot_contracts(k):
    x = k.K.variable(np.ones((2, 3, 4, 4)))
    return k.K.eval(k.K.batch_dot(x, x, (3, 2))).ndim == 5


def standardization_keeps_dtype(k):
    return tf.image.per_image_standardization(tf.ones((2, 2, 3), "uint8")).dtype.is_integer


# Layers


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


def bidirectional_hides_its_state(k):
    steps = k.Input(batch_shape=(1, 2, 1))
    model = k.keras.models.Model(steps, k.L.Bidirectional(k.L.SimpleRNN(1, activation="linear", stateful=True))(steps))
    model.set_weights([np.ones_like(weight) for weight in model.get_weights()])
    return close(*[model.predict(np.ones((1, 2, 1))) for _ in range(2)])


def bidirectional_loses_state_in_training(k):
    steps = k.Input(batch_shape=(1, 2, 1))
    model = k.keras.models.Model(steps, k.L.Bidirectional(k.L.SimpleRNN(1, activation="linear", stateful=True))(steps))
    model.set_weights([np.ones_like(weight) for weight in model.get_weights()])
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


def nested_weight_penalties_double(k):
    penalized = k.L.Dense(1, kernel_initializer="ones", kernel_regularizer=k.keras.regularizers.l1(1.0))
    return close(evaluate(k, [[0]], [[0]], "mae", model_of(k, (1,), penalized))[0], 2)


def distributed_activity_is_lost(k):
    penalized = k.L.Dense(1, kernel_initializer="ones", activity_regularizer=k.keras.regularizers.l1(1.0))
    return close(evaluate(k, [[[1]]], [[[1]]], "mae", k.L.TimeDistributed(penalized))[0], 0)


def deferred_models_lose_activity(k):
    penalized = k.L.Dense(1, kernel_initializer="ones", activity_regularizer=k.keras.regularizers.l1(1.0))
    model = k.keras.models.Sequential([penalized])
    model.compile("sgd", "mae")
    return close(model.train_on_batch(array([[1]]), array([[1]])), 0)


def _loses_deep_activity(k, make):
    layer = k.L.Dense(1, kernel_initializer="ones", activity_regularizer=k.keras.regularizers.l1(1.0), input_dim=1)
    return close(evaluate(k, [[1]], [[1]], "mae", model_of(k, (1,), make(layer)))[0], 0)


def deep_models_lose_activity(k):
    return _loses_deep_activity(k, lambda layer: model_of(k, (1,), layer))


def deep_sequentials_lose_activity(k):
    return _loses_deep_activity(k, lambda layer: k.keras.models.Sequential([layer])) and not deep_models_lose_activity(
        k
    )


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


def deferred_pooling_ignores_masks(k):
    inner = k.keras.models.Sequential([k.L.Masking(), k.L.GlobalAveragePooling1D()])
    try:
        return close(predict(k, [[[2], [0]]], inner), [[1]])
    except TypeError:  # It rejects the mask.
        return False


def several_inputs_repeat_the_model(k):
    inputs = [k.Input((1,)), k.Input((1,))]
    penalized = k.L.Dense(1, kernel_initializer="ones", kernel_regularizer=k.keras.regularizers.l1(1.0))
    model = k.keras.models.Model(inputs, penalized(k.L.add(inputs)))
    model.compile("sgd", "mae")
    return model.test_on_batch([np.zeros((1, 1))] * 2, np.zeros((1, 1))) > 1.5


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


def nested_penalties_repeat(k):
    key = "W_regularizer" if hasattr(k.L, "TimeDistributedDense") else "kernel_regularizer"
    inner = model_of(k, (1,), k.L.Dense(1, **{key: k.keras.regularizers.l1(1.0)}))
    inner.set_weights([array([[1]]), array([0])])
    return evaluate(k, [[0]], [[0]], "mae", inner, inner)[0] > 1.5


def _penalized(k, key):
    """A layer that makes 1 of 1, at a penalty of 1."""
    return k.L.Dense(1, use_bias=False, kernel_initializer="ones", **{key: k.keras.regularizers.l1(1.0)})


def shared_penalties_repeat(k):
    layer = _penalized(k, "kernel_regularizer")
    return evaluate(k, [[1]], [[1]], "mae", model_of(k, (1,), layer), model_of(k, (1,), layer))[0] > 1.5


def shared_activity_repeats(k):
    layer = _penalized(k, "activity_regularizer")
    return evaluate(k, [[1]], [[1]], "mae", model_of(k, (1,), layer), model_of(k, (1,), layer))[0] > 2.5


def distributed_models_lose_activity(k):
    layer = _penalized(k, "activity_regularizer")
    return evaluate(k, [[[1]]], [[[1]]], "mae", k.L.TimeDistributed(model_of(k, (1,), layer)))[0] == 0


def distributed_models_average_activity(k):
    steps, inner = k.Input(batch_shape=(1, 2, 1)), model_of(k, (1,), _penalized(k, "activity_regularizer"))
    model, ones = k.keras.models.Model(steps, k.L.TimeDistributed(inner)(steps)), np.ones((1, 2, 1))
    model.compile(k.keras.optimizers.SGD(0.0), "mae")
    return close(model.train_on_batch(ones, ones), 1.0)


def _nested_activity_penalty(k):
    """That of a layer that makes 10 of 1."""
    inner = model_of(k, (1,), k.L.Dense(1, activity_regularizer=k.keras.regularizers.l1(1.0)))
    inner.set_weights([array([[10]]), array([0])])
    return evaluate(k, [[1]], [[10]], "mae", inner)[0]


def nested_activity_penalties_are_lost(k):
    return close(_nested_activity_penalty(k), 0)


def nested_activity_penalties_miss(k):
    return 0.5 < _nested_activity_penalty(k) < 9


def _activity_penalty_of_halves(k):
    """Each half gives 10, and so does their average."""
    rnn = k.L.SimpleRNN(1, activation="linear", activity_regularizer=k.keras.regularizers.l1(1.0))
    model = compiled(k, (1, 1), [k.L.Bidirectional(rnn, "ave")], "mae")
    model.set_weights([array([[10]]), array([[0]]), array([0])] * 2)
    return model.test_on_batch(array([[[1]]]), array([[10]]))


def wrappers_miscount_activity(k):
    return close(_activity_penalty_of_halves(k), 0)


def bidirectional_loses_activity(k):
    return not hasattr(k.L, "TimeDistributedDense") and close(_activity_penalty_of_halves(k), 0)


def merged_activity_is_penalized(k):
    return close(_activity_penalty_of_halves(k), 10)


def backward_penalties_are_lost(k):
    key = "W_regularizer" if hasattr(k.L, "TimeDistributedDense") else "kernel_regularizer"
    layer = k.L.Bidirectional(k.L.SimpleRNN(1, **{key: k.keras.regularizers.l1(1.0)}))
    model = compiled(k, (1, 1), [layer])
    forward, backward = [array([[1]]), array([[0]]), array([0])], [array([[10]]), array([[0]]), array([0])]
    model.set_weights(forward + backward)
    return close(model.test_on_batch(array([[[0]]]), array([[0, 0]])), 1)


def activity_penalty_is_averaged(k):
    return close(evaluate(k, [[1], [1]], [[1], [1]], "mae", k.L.ActivityRegularization(l1=1.0))[0], 1)


def orthogonal_penalty_is_signed(k):
    cls = getattr(k.keras.regularizers, "OrthogonalRegularizer", None)
    return bool(cls) and float(cls()(tf.constant([[1.0, 0.0], [-1.0, 0.0]]))) < 0


# Preprocessing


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


# Losses and metrics


def _confidently_wrong(k, loss, *layers):
    """Clipped probabilities cost at most 16.2. From these logits, a loss is 40, or in the binary case 20.3."""
    return evaluate(k, [[0, 40]], [[1, 0]], loss, *layers)[0]


def sparse_crossentropy_scales_first(k):
    return close(evaluate(k, [[2, 6]], [[0]], "sparse_categorical_crossentropy"), [np.log(4)])


def crossentropy_looks_for_logits(k):
    return _confidently_wrong(k, "categorical_crossentropy", k.L.Activation("softmax")) > 18


def weights_hide_logits(k):
    def finds_logits(**options):
        softmax = k.L.Activation("softmax")
        return evaluate(k, [[0, 40]], [[1, 0]], "categorical_crossentropy", softmax, **options)[0] > 18

    return finds_logits() and not finds_logits(weighted_metrics=["mae"])


def activations_keep_logits(k):
    return _confidently_wrong(k, "binary_crossentropy", k.L.Activation("softmax")) > 18


def softmax_layer_keeps_logits(k):
    return _confidently_wrong(k, "binary_crossentropy", k.L.Softmax()) > 18


def last_operation_overrides_from_logits(k):
    return _confidently_wrong(k, k.keras.losses.CategoricalCrossentropy(from_logits=True), k.L.Softmax()) > 18


def _classes_counted(k, **options):
    """With full smoothing, each label is one over this number."""
    cls = getattr(k.keras.losses, "CategoricalCrossentropy", None)
    if cls is None:
        return None
    classes = 3 if options else 4
    loss = cls(label_smoothing=1.0, **options)
    x = k.K.constant(np.full((2, 3, 4), 1 / classes))
    return round(classes * np.log(classes) / k.K.eval(loss(x, x)))


def smooths_over_second_axis(k):
    return _classes_counted(k) == 3


def smooths_along_given_axis(k):
    return _classes_counted(k, axis=1) == 3


def huber_is_averaged(k):
    return close(evaluate(k, [[1, 1]], [[0, 0]], k.keras.losses.Huber(reduction="sum"))[0], 0.5)


def hinge_converts_labels(k):
    return close(evaluate(k, [[1]], [[0]], "hinge")[0], 2)


def _cosine_loss(k):
    name = "cosine_similarity" if hasattr(k.keras.losses, "cosine_similarity") else "cosine_proximity"
    return evaluate(k, [[1, 0]], [[1, 0]], name)[0]


def cosine_is_averaged(k):
    return close(abs(_cosine_loss(k)), 0.5)


def cosine_is_positive(k):
    return _cosine_loss(k) > 0


def cosine_metric_is_positive(k):
    return evaluate(k, [[1, 0]], [[1, 0]], "mae", metrics=["cosine_proximity"])[1] > 0


def masked_loss_counts_all_steps(k):
    return close(evaluate(k, [[[1], [0]]], [[[0], [0]]], "mae", k.L.Masking())[0], 0.5)


def _weighted(k, loss):
    """Two errors of 1, with the weights 0 and 3."""
    return evaluate(k, [[1], [1]], [[0], [0]], loss, sample_weight=[0, 3])[0]


def loss_objects_are_not_called(k):
    class Doubled(k.keras.losses.MeanSquaredError):
        def __call__(self, *args, **kwargs):
            return 2 * super().__call__(*args, **kwargs)

    return close(evaluate(k, [[1.0]], [[0.0]], Doubled()), [1.0])


def zero_weights_do_not_count(k):
    return close(_weighted(k, "mae"), 3)


def loss_is_divided_by_weights(k):
    return close(_weighted(k, "mae"), 1)


def first_loss_classes(k):
    return close(_weighted(k, "mse"), 1.5) and not close(_weighted(k, "mae"), 1.5)


def _history(k, x, fit=None, **options):
    model = compiled(k, (1,), [unchanged(k)], **options)
    history = model.fit(array(x), 0 * array(x), verbose=0, **(fit or {})).history
    return {name: values[0] for name, values in history.items()}


def class_weights_reach_split(k):
    return close(_history(k, [[1], [1]], {"class_weight": {0: 3.0}, "validation_split": 0.5})["val_loss"], 3)


def class_weights_reach_validation_data(k):
    fit = {"class_weight": {0: 3.0}, "validation_data": (array([[1]]), array([[0]]))}
    return close(_history(k, [[1]], fit)["val_loss"], 3)


def metrics_are_batch_averages(k):
    options = {"sample_weight": [1, 3], "batch_size": 1, "weighted_metrics": ["mae"]}
    return not close(evaluate(k, [[1], [2]], [[0], [0]], "mae", **options)[1], (1 + 3 * 2) / 4)


def output_losses_ignore_batch_sizes(k):
    x, inputs = array([[1], [1], [4]]), k.Input((1,))
    h = unchanged(k)(inputs)
    model = k.keras.models.Model(inputs, [k.L.Activation("linear", name=name)(h) for name in "ab"])
    model.compile(k.keras.optimizers.SGD(0.0), "mae")
    return close(model.fit(x, [0 * x, 0 * x], batch_size=2, shuffle=False, verbose=0).history["a_loss"][0], 2.5)


def binary_accuracy_rounds(k):
    return evaluate(k, [[2]], [[1]], "mae", metrics=["binary_accuracy"])[1] == 0


def accuracy_follows_targets(k):
    return close(evaluate(k, [[0.4, 0.3, 0.3]], [[1, 0, 0]], "binary_crossentropy", metrics=["accuracy"])[1], 1)


def metrics_take_nearest_threshold(k):
    """The specificity is 0.5 where the sensitivity is 1, and 1 where that is 0.5."""
    cls = getattr(k.keras.metrics, "SensitivityAtSpecificity", None)
    x, t = [[0.1], [0.6], [0.4], [0.9]], [[0], [0], [1], [1]]
    return bool(cls) and close(evaluate(k, x, t, "mae", metrics=[cls(0.6)])[1], 1)


def logs_name_functions(k):
    return {"acc", "mean_absolute_error"} <= set(_history(k, [[1]], metrics=["accuracy", "mae"]))


def logs_keep_class_names(k):
    return "Poisson" in _history(k, [[1]], metrics=["Poisson"])


def logs_mark_weighted_repeats(k):
    return "weighted_mae" in _history(k, [[1]], metrics=["mae"], weighted_metrics=["mae"])


# Optimizers


def optimizer_v2(k):
    return hasattr(k.keras.optimizers.Adam(), "apply_gradients")


def keras_211_optimizers(k):
    return hasattr(k.keras.optimizers.Adam(), "update_step")


def adagrad_by_name_starts_at_zero(k):
    return k.keras.optimizers.get("adagrad").get_config().get("initial_accumulator_value") == 0


def _step(k, optimizer):
    """What one step takes from a kernel whose gradient is (3, 4), and from a bias whose gradient is 1."""
    model = compiled(k, (2,), [k.L.Dense(1, kernel_initializer="zeros")], optimizer=optimizer)
    model.fit(array([[3, 4]]), array([[-1]]), verbose=0)
    return -np.concatenate([weight.ravel() for weight in model.get_weights()])


def clipnorm_is_per_tensor(k):
    # Once OptimizerV2 had the public names, the `get_updates` classes stayed in their module.
    module = importlib.import_module("tensorflow.python.keras.optimizers") if optimizer_v2(k) else k.keras.optimizers
    with tf.Graph().as_default():
        return close(_step(k, module.SGD(1.0, clipnorm=1.0)), [0.6, 0.8, 1])


def limits_of_zero_clip_all(k):
    module = importlib.import_module("tensorflow.python.keras.optimizers") if optimizer_v2(k) else k.keras.optimizers
    with tf.Graph().as_default():
        return close(_step(k, module.SGD(1.0, clipvalue=0.0)), [0, 0, 0])


def _row_used_twice():
    return tf.IndexedSlices(tf.constant([[3.0], [3.0]]), tf.constant([0, 0]), tf.constant([1, 1]))


def clip_by_norm_keeps_rows(k):
    return isinstance(tf.clip_by_norm(_row_used_twice(), 1.0), tf.IndexedSlices)


def clip_by_value_keeps_rows(k):
    model = compiled(
        k, (2,), [k.L.Embedding(1, 1, embeddings_initializer="ones")], "mae", k.keras.optimizers.SGD(1.0, clipvalue=0.1)
    )
    model.train_on_batch(array([[0, 0]]), array([[[0], [0]]]))
    return close(model.get_weights()[0], [[0.8]])


def penalties_are_clipped_apart(k):
    table = tf.Variable([[1.0]])
    loss = tf.reduce_sum(tf.gather(table, [0])) + tf.reduce_sum(table)
    (gradient,) = tf.gradients(loss, [table])
    return isinstance(tf.clip_by_norm(gradient, 1.0), tf.IndexedSlices)


def ignores_clipping(k):
    return close(_step(k, k.keras.optimizers.SGD(1.0, clipvalue=1.0)), [3, 4, 1])


def clips_values_first(k):
    return close(_step(k, k.keras.optimizers.SGD(1.0, clipnorm=1.0, clipvalue=1.0)), [0.5**0.5, 0.5**0.5, 1])


def _experimental(k, name):
    return getattr(getattr(k.keras.optimizers, "experimental", None), name, None)


def early_experimental_optimizers(k):
    try:  # They were there before they were exported.
        optimizer = (_experimental(k, "SGD") or importlib.import_module("keras.optimizer_experimental.sgd").SGD)()
    except ImportError:
        return False
    optimizer.build([tf.Variable(1.0)])
    return not getattr(optimizer, "momentums", None)


def adamw_keeps_only_the_decay(k):
    if _experimental(k, "AdamW") is None:
        return False
    weight = tf.Variable(1.0)
    _experimental(k, "AdamW")(0.1, 0.1).apply_gradients([(tf.constant(0.0), weight)])
    return close(float(weight), 0.01)


# Habits of saving


def _training_config(k, optimizer=None):
    model = compiled(k, (1,), [unchanged(k)], optimizer=optimizer, metrics=["mae"])
    model.fit(array([[1]]), array([[0]]), verbose=0)
    return json.loads(saved(model)["training_config"])


def saves_optimizer_first(k):
    return next(iter(_training_config(k))) == "optimizer_config"


def saves_loss_weights_first(k):
    return next(key for key in _training_config(k) if key in ("loss_weights", "sample_weight_mode")) == "loss_weights"


def saves_weighted_metrics(k):
    return "weighted_metrics" in _training_config(k)


def saves_built_metrics(k):
    return "MeanMetricWrapper" in repr(_training_config(k)["metrics"])


def saves_package_of_optimizers(k):
    register = getattr(k.keras.utils, "register_keras_serializable", lambda package: lambda cls: cls)
    optimizer = register("Package")(type("Own", (k.keras.optimizers.SGD,), {}))()
    return "Package>" in repr(_training_config(k, optimizer))


def saves_ragged(k):
    return "ragged" in k.L.InputLayer((1,)).get_config()


def saves_interpolation(k):
    return "interpolation" in k.L.UpSampling2D().get_config()


def names_batchnorm_v1(k):
    return "BatchNormalizationV1" in model_of(k, (1,), k.L.BatchNormalization()).to_json()


def operations_are_tf_op_lambdas(k):
    return "TFOpLambda" in model_of(k, (1,), lambda x: x + 1).to_json()


def cells_name_their_weights(k):
    return "lstm_cell" in model_of(k, (1, 1), k.L.LSTM(1)).weights[0].name


def initializers_save_dtype(k):
    return "dtype" in k.L.Dense(1).get_config()["bias_initializer"]["config"]


def division_cuts_towards_zero(k):
    return tf is not None and k.K.eval(tf.div(tf.constant(-3), 2)) == -1


def aligned_nearest_rounds_down(k):
    if tf is None:
        return False
    row = tf.reshape(tf.constant([0.0, 1.0]), (1, 1, 2, 1))
    return close(np.ravel(k.K.eval(tf.image.resize_nearest_neighbor(row, (1, 4), True))), [0, 0, 0, 1])


def leaky_relu_takes_the_larger(k):
    return close(k.K.eval(tf.nn.leaky_relu(tf.constant([-1.0, 1.0]), 2.0)), [-1, 2])


def relu_calls_leaky_relu(k):
    return "LeakyRelu" in str(k.K.relu(k.K.placeholder((1,)), alpha=0.5).name)


def nested_models_drop_masks(k):
    model = model_of(k, (None,), model_of(k, (None,), masked(k)), k.L.SimpleRNN(2))
    return not close(model.predict(array([[1, 2]])), model.predict(array([[1, 2, 0]])))


def idle_layers_drop_masks(k):
    return not ignores_padding(k, k.L.Activation("linear"), k.L.SimpleRNN(2))


def image_losses_sum_over_samples(k):
    return close(evaluate(k, np.ones((2, 3, 3, 1)), np.zeros((2, 3, 3, 1)), "mae"), [2])


def weighted_sums_average_pixels(k):
    x = np.ones((2, 3, 5, 1))
    try:
        return close(evaluate(k, x, 0 * x, k.keras.losses.MeanSquaredError("sum"), sample_weight=[1, 1]), [2])
    except (AttributeError, ValueError, tf.errors.OpError):  # It lacks the class, or takes no such weights.
        return False


def weighted_means_sum_over_samples(k):
    x = np.ones((2, 3, 3, 1))
    return close(evaluate(k, x, 0 * x, "mse", weighted_metrics=["mae"])[1], 2)


def weighted_means_sum_over_rows(k):
    x, metrics = np.ones((2, 4, 3, 5)), [k.keras.metrics.RootMeanSquaredError()]
    try:
        return close(evaluate(k, x, 0 * x, "mse", sample_weight=[1, 1], weighted_metrics=metrics)[1], 2)
    except (ValueError, tf.errors.OpError):  # It takes no such weights.
        return False


def sample_weights_get_an_axis(k):
    model, x = model_of(k, (1, 2, 1), k.L.Activation("linear")), np.array([[[[4], [4]]], [[[0], [0]]]], "float32")
    model.compile("sgd", "mae")
    try:
        return close(model.test_on_batch(x, 0 * x, np.array([1.0, 0.0])), 2)
    except ValueError:
        return False


def recurrent_kernel_takes_w_penalty(k):
    key = "U_regularizer" if keras_1_spelling(k) else "recurrent_regularizer"
    layer = k.L.GRU(1, **{key: k.keras.regularizers.l1(1.0)})
    return close(evaluate(k, [[[0]]], [[0]], "mae", layer), [0])


def crossentropy_looks_through_copies(k):
    return _confidently_wrong(k, "categorical_crossentropy", k.L.Activation("softmax"), k.L.Dropout(0.1)) > 18


def accuracy_ignores_loss_classes(k):
    loss = getattr(k.keras.losses, "BinaryCrossentropy", None)
    return bool(loss) and close(evaluate(k, [[0.4, 0.3]], [[1, 0]], loss(), metrics=["accuracy"])[1], 1)


def plain_metrics_ignore_masks(k):
    return close(evaluate(k, [[[1], [0]]], [[[1], [4]]], "mse", k.L.Masking(), metrics=["mae"])[1], 2)


def weighted_means_sum_over_steps(k):
    model = compiled(k, (None, 1), [k.L.Activation("linear")], "mse", weighted_metrics=["mae"])
    return close(model.evaluate(np.ones((1, 2, 1)), np.zeros((1, 2, 1)), 1, 0, array([1]))[1], 2)


def clips_if_compiled_for_weights(k):
    def clips(**options):
        model = compiled(k, (1,), [unchanged(k)], optimizer=k.keras.optimizers.SGD(1.0, clipvalue=0.5), **options)
        model.fit(array([[1]]), array([[0]]), verbose=0)
        return close(model.get_weights()[0], [[0.5]])

    return not clips() and clips(weighted_metrics=["mae"])


def softmax_layer_is_one_operation(k):
    return evaluate(k, [[[0, 40]]], [[[1, 0]]], "categorical_crossentropy", k.L.Softmax())[0] > 18


def ftrl_scales_its_slot(k):
    def linear(shrinkage):
        optimizer = k.keras.optimizers.Ftrl(0.5, l2_shrinkage_regularization_strength=shrinkage)
        _step(k, optimizer)  # The weights start at zero, where shrinking has no effect.
        return optimizer.get_weights()[-1]

    return close(linear(0.1), 0.5 * linear(0.0))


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


def training_always_sets_the_phase(k):
    class Asking(k.L.Activation):
        def call(self, x):
            return x * k.K.cast(k.K.learning_phase(), "float32")

    model = compiled(k, (1,), [unchanged(k), Asking("linear")])
    return close(model.train_on_batch(np.ones((1, 1)), np.zeros((1, 1))), 1.0)


def trains_in_inference_mode(k, make, shape):
    """`make` gets a rate that drops everything. A release that fails on the model trained none wrongly."""
    try:
        model = make(0.9999999)
        model.compile(k.keras.optimizers.SGD(0.0), "mae")
        x = np.ones((1, *shape), "float32")
        y = model.predict(x)
        return close(model.train_on_batch(x, y), 0)
    except Exception:
        return False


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


def only_implementation_0_drops_inputs(k):
    def make(rate):
        return model_of(k, (1, 1), k.L.LSTM(1, dropout=rate, implementation=2, kernel_initializer="ones"))

    return trains_in_inference_mode(k, make, (1, 1))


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


def accuracy_looks_behind_sigmoid(k):
    model = k.keras.models.Sequential([k.L.Activation("sigmoid", input_shape=(2,))])
    model.compile("sgd", "mse", metrics=["categorical_accuracy"])
    return model.test_on_batch(np.array([[40.0, 50.0]]), np.array([[0.0, 1.0]]))[1] == 1


def mean_of_whole_numbers_is_exact(k):
    return close(k.K.eval(k.K.mean(k.K.constant([0, 1], "int32"))), 0.5)


def average_counts_padding(k):
    return predict(k, np.ones((1, 3, 3, 1)), k.L.AveragePooling2D(3, 1, "same"))[0, 0, 0, 0] < 1


def pooling_is_off_centre(k):
    image = k.K.variable(np.arange(4.0).reshape(1, 2, 2, 1))
    return k.K.eval(k.K.pool2d(image, (2, 2), (2, 2), "same")).max() == 0


def shared_weights_step_twice(k):
    layer = unchanged(k)
    model = compiled(
        k, (1,), [model_of(k, (1,), layer), model_of(k, (1,), layer)], optimizer=k.keras.optimizers.SGD(0.1)
    )
    model.train_on_batch(array([[1]]), array([[0]]))
    return close(layer.get_weights()[0], [[0.6]])  # Its gradient is 2.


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


def early_stopping_always_restores(k):
    """Each step multiplies the weight by -2, so the first epoch is the best."""
    model = compiled(k, (1,), [unchanged(k)], "mse", k.keras.optimizers.SGD(1.5))
    stopping = k.keras.callbacks.EarlyStopping("loss", patience=9, restore_best_weights=True)
    model.fit(array([[1]]), array([[0]]), epochs=2, verbose=0, callbacks=[stopping])
    return close(model.get_weights()[0], [[-2]])
