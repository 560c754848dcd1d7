"""Moving statistics and dropout, in the wrappers and nested models that changed them."""

import numpy as np
from history_cases import told
from kit import on


@on("k224", "tf210")
def masked_sentences(k):
    """The mask of each sentence's words, in a pooling and in a model that TimeDistributed holds."""
    L, inputs = k.L, k.Input((2, 5))
    words = L.Embedding(5, 3, mask_zero=True)(inputs)
    encoder = k.keras.models.Sequential([L.Dense(3, input_shape=(5, 3)), L.SimpleRNN(3)])
    sentences = [L.TimeDistributed(layer)(words) for layer in (L.GlobalAveragePooling1D(), encoder)]
    outputs = L.SimpleRNN(2)(L.concatenate(sentences))
    return k.finish(k.keras.models.Model(inputs, outputs), np.stack([k.tokens(), k.tokens()[::-1]], 1))


@on("tf215")
def masked_pixels(k):
    """A mask on images, which the fused BatchNormalization ignores."""
    x = k.floats(4, 2, 3, 2)
    x[:, 1, 1:] = 0
    return k.chain(x, k.L.Masking(), k.L.Dense(2), k.L.BatchNormalization())


@on("k206", "k208")
def distributed_statistics(k):
    layer = k.L.BatchNormalization(momentum=0.7, name="statistics")
    return k.chain(k.floats(4, 3, 2), k.L.Dense(2), k.L.TimeDistributed(layer), statistics=layer)


@on("k231", "tf112", "tf22")
def distributed_model_statistics(k):
    layer = k.L.BatchNormalization(momentum=0.7, name="statistics")
    inner = k.keras.models.Sequential([k.L.Dense(2, input_shape=(2,)), layer])
    spec = {} if k.stack in ("k231", "tf112") else told(k)
    return k.chain(k.floats(4, 3, 2), k.L.TimeDistributed(inner), statistics=layer, spec=spec)


@on("k224", "k224-theano")
def large_epsilon(k):
    layer = k.L.BatchNormalization(momentum=0.7, epsilon=0.3, name="statistics")
    return k.chain(k.floats(4, 2), k.L.Dense(2), layer, statistics=layer, randomize=False)


@on("k212", "k213")
def dropped_state(k):
    """A rate this high drops the whole state, without any randomness."""
    return k.chain(k.floats(4, 3, 2), k.L.SimpleRNN(2, recurrent_dropout=0.9999999))


@on("tf22")
def dropout_after_softmax_of_steps(k):
    """On three axes, a softmax is several operations, so the loss finds no logits behind the Dropout."""
    layers = k.L.Dense(3), k.L.Lambda(lambda x: 40 * x), k.L.Activation("softmax"), k.L.Dropout(1e-9)
    t = np.eye(3, dtype="float32")[np.arange(8).reshape(4, 2) % 3]
    return k.chain(k.floats(4, 2, 2), *layers, loss="categorical_crossentropy", t=t, spec=told(k))


@on("k224", "tf112", "tf113")
def dropout_in_a_wrapped_model(k):
    """It drops everything, if the model is told that it trains."""
    inner = k.keras.models.Sequential([k.L.Dropout(0.9999999, input_shape=(2,)), k.L.Dense(2)])
    return k.chain(k.floats(4, 3, 2), k.L.Dense(2), k.L.TimeDistributed(inner))


@on("k224", "k231")
def dropout_in_a_first_cell(k):
    cells = [k.L.SimpleRNNCell(2, dropout=0.9999999), k.L.SimpleRNNCell(2)]
    return k.chain(k.floats(4, 3, 2), k.L.Dense(2), k.L.RNN(cells))


@on("tf112", "k224")
def dropout_without_an_input_shape(k):
    inner = k.keras.models.Sequential([k.L.Dropout(0.9999999), k.L.Dense(2)])
    return k.chain(k.floats(4, 2), k.L.Dense(2), inner)


def _in_a_model(k, layer):
    inputs = k.Input((2,))
    return k.keras.models.Model(inputs, layer(inputs))


@on("k208", "k224", "tf113")
def statistics_in_a_frozen_base(k):
    layer = k.L.BatchNormalization(momentum=0.7, name="statistics")
    base = _in_a_model(k, layer)
    base.trainable = False
    return k.chain(k.floats(4, 2), base, k.L.Dense(3), statistics=layer)


@on("tf19", "tf112")
def twice_nested_statistics(k):
    layer = k.L.BatchNormalization(momentum=0.7, name="statistics")
    return k.chain(k.floats(4, 2), _in_a_model(k, _in_a_model(k, layer)), statistics=layer, spec=told(k))


@on("k202", "k203")
def dropped_inputs(k):
    """The first drops everything in both releases, and the second only in the later one."""
    branches = [k.L.SimpleRNN(2, dropout=0.9999999, implementation=number) for number in (0, 1)]
    inputs = k.Input((3, 2))
    model = k.keras.models.Model(inputs, k.L.add([branch(inputs) for branch in branches]))
    return k.finish(model, k.floats(4, 3, 2))


@on("tf215")
def masked_distributed_statistics(k):
    x = k.floats(4, 3, 2)
    x[:2, 1:] = 0
    return k.chain(x, k.L.Masking(), k.L.Dense(2), k.L.TimeDistributed(k.L.BatchNormalization()))


@on("k224")
def frozen_base_on_each_step(k):
    layer = k.L.BatchNormalization(momentum=0.7, name="statistics")
    each_step = k.L.TimeDistributed(_in_a_model(k, layer))
    each_step.trainable = False
    return k.chain(k.floats(4, 3, 2), each_step, k.L.Dense(3), statistics=layer)


@on("k224")
def dropout_in_two_convolutional_directions(k):
    return k.chain(k.floats(4, 3, 2, 2, 1), k.L.Bidirectional(k.L.ConvLSTM2D(2, 1, dropout=0.9999999)))


@on("k224")
def masked_frames_of_a_fixed_batch(k):
    x, inputs = k.floats(4, 3, 2), k.L.Input(batch_shape=(4, 3, 2))
    x[:2, 1:] = 0
    frames = k.L.TimeDistributed(k.L.Reshape((2,)))(k.L.Masking()(inputs))
    return k.finish(k.keras.models.Model(inputs, k.L.SimpleRNN(2)(frames)), x)


@on("tf22")
def nested_without_an_input_shape(k):
    inputs = k.Input((2,))
    outputs = k.L.Dense(2)(k.keras.models.Sequential([k.L.Dense(3, activation="tanh")])(inputs))
    return k.finish(k.keras.models.Model(inputs, outputs), k.floats(4, 2))


@on("k122")
def idle_dropout_at_the_input(k):
    """A Dropout with a rate of 0, which Keras 1 saved as the model's input."""
    return k.chain(k.floats(4, 3), k.L.Dropout(0.0), k.L.Dense(2))


@on("k224", "tf210")
def fixed_phases(k):
    """Calls with `training`, before layers that follow the phase of the model."""
    norm = k.L.BatchNormalization
    base = k.keras.models.Sequential([k.L.Dense(3, input_dim=3), norm()]) if k.stack == "tf210" else norm()
    layers = [lambda x: base(x, training=False), norm(), lambda x: norm()(x, training=True), k.L.Dense(2), norm()]
    return k.chain(k.floats(4, 3), *layers)


@on("k224")
def full_dropout(k):
    """Rates of 1, with which nothing is dropped."""
    layers = [k.L.Dense(3), k.L.Dropout(1.0), k.L.GaussianDropout(1.0), k.L.SimpleRNN(2, dropout=1.0)]
    return k.chain(k.floats(4, 2, 3), *layers)
