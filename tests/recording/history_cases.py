"""Models that only releases on one side of a boundary in history compute as they do. Each packs several."""

import numpy as np
from kit import on, tf


def side_by_side(k, inputs, outputs, x, losses=None, t=None, **made):
    model = k.keras.models.Model(inputs, outputs)
    return k.finish(model, x, loss=losses, t=t, **made)


def told(k):
    """The hint that names this very TensorFlow, where its files look like a neighbour's."""
    return {"hint": {"saved_by": "tensorflow==" + ".".join(tf.__version__.split(".")[:2])}}


@on("k224", "k225")
def masked_start(k):
    """RNNs that start on masked steps, from a given state."""
    tokens, state = k.Input(batch_shape=(3, 3)), k.Input(batch_shape=(3, 2))
    h = k.L.Embedding(4, 2, mask_zero=True)(tokens)
    both = k.L.Bidirectional(k.L.SimpleRNN(2, return_sequences=True))
    outputs = [k.L.GRU(2)(h, initial_state=state), both(h, initial_state=[state, k.L.Dense(2)(state)])]
    x = [np.array([[0, 2, 0], [0, 0, 0], [1, 0, 3]], "float32"), k.floats(3, 2)]
    return side_by_side(k, [tokens, state], outputs, x)


@on("k208", "k220")
def characters_and_dilation(k):
    """A masked RNN over the characters of each word, and a dilated separable convolution."""
    words, image = k.Input((2, 3)), k.Input((4, 4, 1))
    letters = k.L.TimeDistributed(k.L.Embedding(4, 2, mask_zero=True))(words)
    outputs = [
        k.L.TimeDistributed(k.L.SimpleRNN(2))(letters),
        k.L.SeparableConv2D(1, 2, padding="same", dilation_rate=2)(image),
    ]
    x = [np.array([[[1, 2, 0], [3, 0, 0]]], "float32"), k.floats(1, 4, 4, 1)]
    return side_by_side(k, [words, image], outputs, x)


@on("tf112", "tf113")
def last_output_and_dilation(k):
    """The last output of a masked Bidirectional, and a dilated transposed convolution."""
    tokens, image = k.Input((5,)), k.Input((3, 3, 1))
    outputs = [
        k.L.Bidirectional(k.L.SimpleRNN(2))(k.L.Embedding(5, 2, mask_zero=True)(tokens)),
        k.L.Conv2DTranspose(1, 3, padding="same", dilation_rate=2)(image),
    ]
    return side_by_side(k, [tokens, image], outputs, [k.tokens(), k.floats(4, 3, 3, 1)], spec=told(k))


@on("k122")
def constrained_kernels(k):
    """Limits on the norms of Keras 1 kernels, whose axes lay in another order."""
    limit = k.keras.constraints.maxnorm
    layers = [
        k.L.Convolution2D(3, 2, 2, dim_ordering="th", W_constraint=limit(0.3)),
        k.L.Reshape((4, 3)),
        k.L.Convolution1D(2, 2, W_constraint=limit(0.5, axis=[0, 1, 2])),
    ]
    return k.chain(k.floats(4, 2, 3, 3), *layers)


@on("tf21", "tf22", "tf29", "tf210", "tf214")
def losses_after_layers(k):
    """Cross-entropies after a Softmax layer, label smoothing on steps, and a summed Huber loss."""
    inputs, losses = k.Input((2, 3)), k.keras.losses
    has_axis = k.stack not in ("tf21", "tf22")
    h = k.L.Dense(3)(inputs)
    heads = [
        (k.L.Softmax()(h), losses.CategoricalCrossentropy(from_logits=True)),
        (k.L.Softmax()(h), losses.BinaryCrossentropy()),
        (k.L.Softmax()(k.L.Lambda(lambda x: 30 * x)(h)), losses.CategoricalCrossentropy()),
        (k.L.Dense(3)(h), losses.CategoricalCrossentropy(True, 0.3, **({"axis": 1} if has_axis else {}))),
        (k.L.Dense(3)(h), losses.Huber(reduction="sum")),
    ]
    outputs, chosen = map(list, zip(*heads))
    t = [np.eye(3, dtype="float32")[k.random.randint(0, 3, (4, 2))]] * len(heads)
    optimizer, spec = k.keras.optimizers.SGD(0.01), {} if has_axis else told(k)
    return side_by_side(k, inputs, outputs, k.floats(4, 2, 3), chosen, t, optimizer=optimizer, spec=spec)


@on("tf25", "tf26")
def hashing(k):
    """Hashing that saves the default salt. Only the later release was given it, and uses it."""
    layer = k.L.experimental.preprocessing.Hashing(1000, salt=None if k.stack == "tf25" else 0xDECAFCAFFE)
    return k.chain(np.array([[3, 14], [15, 92]]), layer, loss=None)


@on("tf20")
def early_normalization(k):
    """Normalization before it was exported."""
    from tensorflow.python.keras.layers.preprocessing.normalization import Normalization

    layer, x = Normalization(), 3 * k.floats(4, 2)
    made = k.chain(x, layer, loss=None, spec=told(k))
    layer.adapt(x)
    return made


@on("tf213")
def masked_groups(k):
    """GroupNormalization, which a mask passes by."""
    return k.chain(k.tokens(), k.L.Embedding(5, 4, mask_zero=True), k.L.GroupNormalization(2), loss=None)


@on("tf114", "tf21")
def changed_functions(k):
    """Selection by a vector, in a square batch, and the standardization of bytes."""
    numbers, image = k.Input(batch_shape=(2, 2)), k.Input(batch_shape=(2, 2, 2, 1), dtype="uint8")
    outputs = [k.L.Lambda(where)(numbers), k.L.Lambda(switch)(numbers), k.L.Lambda(standardized)(image)]
    x = [np.array([[1, 2], [-3, 4]], "float32"), k.random.randint(0, 256, (2, 2, 2, 1)).astype("uint8")]
    return side_by_side(k, [numbers, image], outputs, x, spec=told(k))


def where(x):
    return tf.where(x[:, 0] > 0, x, 10 * x)


def switch(x):
    from tensorflow.keras import backend as K

    return K.switch(x[:, 0] > 0, x, 10 * x)


def standardized(x):
    return tf.cast(tf.image.per_image_standardization(x), "float32")


@on("tf112")
def clipped_tensors(k):
    """`clipnorm` in a `get_updates` optimizer of tf.keras."""
    return k.chain(3 * k.floats(4, 3), k.L.Dense(3), optimizer=k.keras.optimizers.SGD(0.5, clipnorm=0.3), spec=told(k))


@on("k212", "k213", "k224", "k231-tf21")
def moving_statistics(k):
    """The moving statistics of so few pixels that each correction of their variance shows."""
    layer = k.L.BatchNormalization(momentum=0.7, name="statistics", epsilon=1e-8 if "-" in k.stack else 1e-3)
    spec = {"hint": {"saved_by": "keras==2.3.1 tensorflow==2.1"}} if "-" in k.stack else {}
    return k.chain(k.floats(3, 1, 2, 2), layer, spec=spec, statistics=layer, randomize=False)


@on("tf25", "tf26")
def statistics_of_volumes(k):
    """A BatchNormalization of a few voxels, with an epsilon below what the fused kernel took."""
    tiny = k.keras.initializers.Constant(1e-6)
    layer = k.L.BatchNormalization(momentum=0.7, name="statistics", epsilon=1e-8, moving_variance_initializer=tiny)
    return k.chain(k.floats(3, 1, 1, 2, 2) / 1000, layer, statistics=layer, randomize=False, spec={"atol": 1e-9})


@on("k224", "tf22")
def kept_state(k):
    """Stateful RNNs over several batches: one is given a state too, and one starts on masked steps."""
    tokens, state = k.Input(batch_shape=(2, 2)), k.Input(batch_shape=(2, 2))
    given = k.L.SimpleRNN(2, stateful=True)(k.L.Embedding(4, 2)(tokens), initial_state=state)
    # In a graph, the gradient of a recurrent kernel races with the update of the state, so that one is frozen.
    frozen = k.L.SimpleRNN(2, stateful=True, return_sequences=True, trainable=False)
    steps = frozen(k.L.Embedding(4, 2, mask_zero=True)(tokens))
    output = k.L.concatenate([given, k.L.Lambda(lambda x: x[:, 0])(steps)])
    made = side_by_side(k, [tokens, state], output, [np.array([[0, 2], [1, 3]], "float32"), k.floats(2, 2)], "mse")
    # No file holds the states, and Keras 2.2.4 cannot reset a layer that is given one.
    kept = [layer.states[0] for layer in made["model"].layers if hasattr(layer, "states")]
    return dict(made, before_saving=lambda: [k.K.set_value(state, np.zeros((2, 2))) for state in kept])


@on("tf21", "tf215")
def saturated_behind_identity(k):
    """Binary cross-entropy on a saturated sigmoid that a linear Activation hands on."""
    layers, t = (k.L.Dense(2, activation="sigmoid"), k.L.Activation("linear")), np.eye(2, dtype="float32")[[0, 1, 1, 0]]
    spec = {} if k.stack == "tf215" else told(k)
    return k.chain(60 * k.floats(4, 3), *layers, loss="binary_crossentropy", t=t, steps=1, spec=spec)


@on("tf215")
def masked_instances(k):
    """InstanceNormalization from TensorFlow Addons, which a mask passes by."""
    import tensorflow_addons as tfa

    return k.chain(k.tokens(), k.L.Embedding(5, 4, mask_zero=True), tfa.layers.InstanceNormalization(), loss=None)


@on("tf29", "tf215")
def losses_after_operations(k):
    """Cross-entropies after a softmax or sigmoid in a Lambda or an op layer."""

    def softmax(x):
        from tensorflow.keras import backend as K

        return K.softmax(x)

    inputs, losses = k.Input((3,)), k.keras.losses
    h = k.L.Dense(3)(inputs)
    heads = [
        (tf.nn.softmax(h), losses.CategoricalCrossentropy(from_logits=True)),
        (tf.nn.softmax(h), losses.BinaryCrossentropy()),
        (k.L.Lambda(softmax)(h), losses.CategoricalCrossentropy(from_logits=True)),
        (k.L.Lambda(softmax)(h), losses.BinaryCrossentropy()),
        (k.L.Lambda(lambda x: tf.sigmoid(40 * x))(h), losses.BinaryCrossentropy()),
    ]
    outputs, chosen = map(list, zip(*heads))
    t = [np.eye(3, dtype="float32")[[0, 1, 2, 0]]] * len(heads)
    return side_by_side(k, inputs, outputs, k.floats(4, 3), chosen, t, optimizer=k.keras.optimizers.SGD(0.001))


@on("tf20", "tf21")
def clipping_beside_weighted_metrics(k):
    """Clipping, which one of these releases applies because of the weighted metric."""
    model = k.keras.models.Sequential([k.L.Dense(2, input_shape=(3,))])
    model.compile(k.keras.optimizers.SGD(0.1, 0.5, clipvalue=0.05), "mse", weighted_metrics=["mae"])
    return {"model": model, "x": k.floats(4, 3), "t": 3 * k.floats(4, 2), "spec": told(k)}


@on("k122")
def recurrent_penalties(k):
    """Two different penalties on the kernels of an LSTM."""
    penalties = k.keras.regularizers
    return k.chain(k.floats(4, 3, 2), k.L.LSTM(2, W_regularizer=penalties.l2(0.01), U_regularizer=penalties.l1(0.05)))


@on("k122")
def layers_that_saved_little(k):
    """Channels first around layers that saved no `dim_ordering`, and a locally connected layer."""
    first = {"dim_ordering": "th"}
    return k.chain(
        k.floats(3, 2, 2, 2),
        k.L.ZeroPadding2D(**first),
        k.L.UpSampling2D(**first),
        k.L.Cropping2D(((1, 2), (3, 0)), **first),
        k.L.Convolution2D(2, 2, 2, **first),
        k.L.Reshape((8, 4)),
        k.L.LocallyConnected1D(2, 3, subsample_length=2),
    )


@on("k122")
def conv_lstm(k):
    """Each gate has arrays of its own."""
    return k.chain(k.floats(2, 3, 4, 4, 2), k.L.ConvLSTM2D(2, 3, 3, border_mode="same", dim_ordering="tf"))


@on("k231", "tf22", "tf23")
def dropout_after_softmax(k):
    """A saturated softmax that the loss sees through a Dropout."""
    layers = k.L.Dense(3), k.L.Lambda(lambda x: 40 * x), k.L.Activation("softmax"), k.L.Dropout(1e-9)
    t, spec = np.eye(3, dtype="float32")[[0, 1, 2, 0]], {} if k.stack == "k231" else told(k)
    return k.chain(k.floats(4, 2), *layers, loss="categorical_crossentropy", t=t, spec=spec)


@on("tf112", "tf114")
def loss_of_images(k):
    """A loss for each pixel."""
    return k.chain(k.floats(4, 3, 3, 2), k.L.Conv2D(2, 2), loss="mae", spec=told(k))


@on("k231", "tf115")
def softmax_layer_on_steps(k):
    """A saturated Softmax layer on three axes."""
    layers = k.L.Dense(3), k.L.Lambda(lambda x: 40 * x), k.L.Softmax()
    t = np.eye(3, dtype="float32")[k.random.randint(0, 3, (4, 2))]
    spec = {} if k.stack == "k231" else told(k)
    return k.chain(k.floats(4, 2, 2), *layers, loss="categorical_crossentropy", t=t, spec=spec)


@on("tf21", "tf22")
def zeroed_steps(k):
    """A GRU that is told to give zeros at masked steps."""
    gru = k.L.GRU(2, return_sequences=True, zero_output_for_mask=True)
    return k.chain(k.tokens(), k.L.Embedding(5, 3, mask_zero=True), gru, k.L.Flatten(), k.L.Dense(2))
