"""Small models for layers, losses and graphs that bug reports did not reach."""

import numpy as np
from history_cases import side_by_side, told
from kit import on


@on("k122")
def recurrent_gates(k):
    """Keras 1 GRU and bidirectional LSTM, whose Adam slots are sorted by name."""
    layers = [k.L.Embedding(5, 3), k.L.GRU(3, return_sequences=True), k.L.Bidirectional(k.L.LSTM(2)), k.L.Dense(2)]
    return k.chain(k.tokens(), *layers, optimizer=k.keras.optimizers.Adam(0.01, epsilon=1e-3))


@on("k122")
def convolutions(k):
    """Keras 1 convolutions in both orderings, with regularizers, a constraint and BatchNormalization."""
    penalty, limit = k.keras.regularizers.l2(0.1), k.keras.constraints.maxnorm(1.5)
    first = k.L.Convolution2D(3, 2, 3, dim_ordering="th", W_regularizer=penalty)
    rest = [k.L.ZeroPadding2D((1, 1), dim_ordering="tf"), k.L.AveragePooling2D(dim_ordering="tf"), k.L.Reshape((6, 2))]
    last = [k.L.Convolution1D(2, 3, W_constraint=limit), k.L.BatchNormalization(), k.L.MaxPooling1D(2), k.L.PReLU()]
    return k.chain(
        k.floats(4, 2, 5, 4), first, k.L.Permute((2, 1, 3)), *rest[:2], k.L.Flatten(), k.L.Dense(12), rest[2], *last
    )


@on("k122")
def sequential_merge(k):
    """A Keras 1 Sequential that starts by merging two others."""
    branches = [k.keras.models.Sequential([k.L.Dense(3, input_dim=size, activation="tanh")]) for size in (2, 4)]
    model = k.keras.models.Sequential([k.L.Merge(branches, mode="mul"), k.L.Dense(2)])
    return k.finish(model, [k.floats(4, 2), k.floats(4, 4)], randomize=False)


@on("k205")
def sorted_slots(k):
    """Same-shaped layers whose names sort in another order than they are called in."""
    layers = [k.L.Dense(3, name=name, activation="tanh") for name in ("z", "a", "m")]
    return k.chain(k.floats(4, 3), *layers, optimizer=k.keras.optimizers.Adam(0.01, epsilon=1e-3))


@on("k208", "k224", "tf115")
def cosine_proximity(k):
    """The cosine loss, which was a mean before it became a sum."""
    return k.chain(k.floats(4, 3), k.L.Dense(3), loss="cosine_proximity")


@on("k208")
def nested_sequential(k):
    """A Sequential inside a Sequential."""
    inner = k.keras.models.Sequential([k.L.Dense(3, input_shape=(3,), activation="tanh"), k.L.Dense(3)])
    return k.finish(k.keras.models.Sequential([inner, k.L.Dense(2)]), k.floats(4, 3))


@on("k224", "k231")
def hinge_on_zeros(k):
    """Hinge loss with labels of 0 and 1, which later releases read as -1 and 1."""
    return k.chain(k.floats(4, 3), k.L.Dense(2), loss="squared_hinge", t=np.eye(2, dtype="float32")[[0, 1, 1, 0]])


@on("k224", "tf113", "tf21", "tf210")
def saturated_binary(k):
    """Binary cross-entropy behind a saturated sigmoid and a reshape."""
    layers = [k.L.Dense(2, activation="sigmoid"), k.L.Reshape((2, 1))]
    return k.chain(
        60 * k.floats(4, 3), *layers, loss="binary_crossentropy", t=np.eye(2, dtype="float32")[[0, 1, 1, 0], :, None]
    )


@on("k224", "k231", "tf113", "tf21", "tf24")
def saturated_steps(k):
    """Sparse cross-entropy on a saturated softmax over time steps."""
    t = k.random.randint(0, 3, (4, 2, 1)).astype("float32")
    spec = {"hint": {"saved_by": "tensorflow==2.4"}} if k.stack == "tf24" else {}
    x, layer = 40 * k.floats(4, 2, 3), k.L.Dense(3, activation="softmax")
    return k.chain(x, layer, loss="sparse_categorical_crossentropy", t=t, spec=spec)


@on("k224", "tf113", "tf210")
def frozen_batchnorm(k):
    """A frozen BatchNormalization, and a frozen layer with a regularizer."""
    frozen = k.L.Dense(3, trainable=False, kernel_regularizer=k.keras.regularizers.l2(0.1))
    return k.chain(k.floats(4, 3), k.L.Dense(3), k.L.BatchNormalization(trainable=False), frozen, k.L.Dense(2))


@on("k224", "k231", "tf24")
def frozen_base(k):
    """Transfer learning with `base.trainable = False`, which not every release saved."""
    base = k.keras.models.Sequential([k.L.Dense(4, input_shape=(3,)), k.L.BatchNormalization(), k.L.Dense(3)])
    base.trainable = False
    return k.chain(k.floats(4, 3), base, k.L.Dense(3, activation="tanh"), k.L.Dense(2))


def _around_a_frozen_part(k, x, frozen, *rest):
    part = k.keras.models.Sequential(frozen)
    part.trainable = False
    return k.chain(x, part, *rest, loss=None)["model"]


@on("k122")
def frozen_twin_in_a_base(k):
    """A frozen model in a nested one is listed last, though no flag says so. Its weights would fit in either place."""
    x = k.floats(4, 3)
    base = _around_a_frozen_part(k, x, [k.L.Dense(3, input_shape=(3,), activation="tanh")], k.L.Dense(3))
    return k.chain(x, base, k.L.Dense(2), loss=None)


@on("k122")
def frozen_part_of_a_base(k):
    """The same with wrappers, gates, statistics and optimizer state."""
    x = k.floats(4, 3, 2)
    frozen = [k.L.Bidirectional(k.L.GRU(2, return_sequences=True), input_shape=(3, 2))]
    rest = [k.L.TimeDistributed(k.L.Dense(5)), k.L.BatchNormalization(), k.L.LSTM(3)]
    return k.chain(x, _around_a_frozen_part(k, x, frozen, *rest), k.L.Dense(2))


@on("k122")
def frozen_forward_half(k):
    """Only the order of the weights shows that the forward half is frozen."""
    both = k.L.Bidirectional(k.L.GRU(2))
    made = k.chain(k.floats(4, 3, 2), both, loss=None)
    both.forward_layer.trainable = False
    return made


@on("k224", "tf24", "tf215")
def masked_batchnorm(k):
    """BatchNormalization and a time-distributed layer on masked steps."""
    layers = [k.L.BatchNormalization(), k.L.TimeDistributed(k.L.Dense(3)), k.L.LSTM(2)]
    return k.chain(k.tokens(), k.L.Embedding(5, 3, mask_zero=True), *layers)


@on("k224", "tf113", "tf21", "tf22", "tf210", "tf215")
def masked_tagger(k):
    """A bidirectional tagger whose loss is masked."""
    layers = [
        k.L.Bidirectional(k.L.GRU(2, return_sequences=True)),
        k.L.TimeDistributed(k.L.Dense(3, activation="softmax")),
    ]
    t = np.eye(3, dtype="float32")[k.tokens() % 3]
    return k.chain(
        k.tokens(),
        k.L.Embedding(5, 3, mask_zero=True),
        *layers,
        loss="categorical_crossentropy",
        t=t,
        metrics=["accuracy"],
    )


@on("k224", "tf210")
def time_distributed_statistics(k):
    """BatchNormalization and an activity regularizer inside TimeDistributed."""
    penalized = k.L.Dense(2, activity_regularizer=k.keras.regularizers.l2(0.05))
    return k.chain(k.floats(4, 3, 2), k.L.TimeDistributed(k.L.BatchNormalization()), k.L.TimeDistributed(penalized))


@on("k224", "tf215")
def image_layers(k):
    """Cropping, padding, pooling and strided convolutions."""
    layers = [
        k.L.Conv2D(3, 1, strides=2),
        k.L.ZeroPadding2D(((1, 0), (2, 1))),
        k.L.Cropping2D(((0, 1), (1, 0))),
        k.L.AveragePooling2D(2, 1, "same"),
        k.L.Conv2DTranspose(2, 3, strides=2, padding="same"),
        k.L.LeakyReLU(0.1),
        k.L.MaxPooling2D(3, 2, "same"),
        k.L.Conv2D(2, 2, dilation_rate=2, padding="same"),
        k.L.ReLU(1.5),
        k.L.UpSampling2D((1, 2)),
        k.L.PReLU(shared_axes=[1, 2]),
        k.L.GlobalAveragePooling2D(),
    ]
    return k.chain(k.floats(4, 7, 8, 2), *layers)


@on("k224", "tf215")
def sequence_layers(k):
    """Causal and separable convolutions, a backward SimpleRNN, and three-dimensional layers."""
    layers = [
        k.L.Conv1D(3, 2, padding="causal", dilation_rate=2),
        k.L.SeparableConv1D(4, 2),
        k.L.ELU(0.5),
        k.L.UpSampling1D(),
        k.L.Cropping1D((1, 3)),
        k.L.SimpleRNN(4, go_backwards=True),
        k.L.RepeatVector(4),
        k.L.Reshape((2, 2, 2, 2)),
        k.L.ZeroPadding3D(),
        k.L.Conv3D(2, 2),
        k.L.AveragePooling3D(),
        k.L.UpSampling3D(),
        k.L.GlobalMaxPooling3D(),
    ]
    return k.chain(k.floats(4, 6, 2), *layers)


@on("tf21")
def bilinear(k):
    """Bilinear upsampling in early tf.keras."""
    return k.chain(k.floats(2, 3, 3, 2), k.L.UpSampling2D(2, interpolation="bilinear"), loss=None)


@on("k224")
def local_channels_first(k):
    """LocallyConnected2D and a separable convolution on channels_first."""
    first = {"data_format": "channels_first"}
    return k.chain(
        k.floats(4, 2, 5, 4),
        k.L.LocallyConnected2D(3, (2, 2), **first),
        k.L.SeparableConv2D(2, 2, **first),
        k.L.Flatten(**first),
    )


@on("k224", "tf210")
def stateful(k):
    """A stateful LSTM with a fixed batch size."""
    model = k.keras.models.Sequential([k.L.LSTM(3, stateful=True, batch_input_shape=(4, 2, 3)), k.L.Dense(2)])
    return k.finish(model, k.floats(4, 2, 3), loss=None)


@on("k224", "tf210")
def sampling(k):
    """The sampling layer of a VAE, with its noise scaled to zero, and other backend calls."""

    def sample(args):
        from tensorflow.keras import backend as K

        mean, log_variance = args
        noise = K.random_normal(shape=(K.shape(mean)[0], K.int_shape(mean)[1]), stddev=0.0)
        return mean + K.exp(0.5 * log_variance) * noise + K.batch_dot(mean, log_variance, axes=1)

    x = k.Input((3,))
    z = k.L.Lambda(sample)([k.L.Dense(2)(x), k.L.Dense(2)(x)])
    return k.finish(k.keras.models.Model(x, k.L.Dense(3)(z)), k.floats(4, 3))


@on("k224", "tf210")
def numpy_constants(k):
    """Lambdas with NumPy constants, static shapes and several outputs."""

    def centre(x):
        import numpy as np

        return (x[..., ::-1] - np.array([0.5, -1.0, 2.0, 0.1])) / np.sqrt(int(x.shape[-1])) * np.pi

    def halves(x):
        import tensorflow as tf

        return tf.split(tf.reshape(x, [tf.shape(x)[0], 8]), 2, axis=1)

    x = k.Input((2, 4))
    y = k.L.Multiply()(k.L.Lambda(halves, lambda shape: [(None, 4)] * 2, mask=None)(k.L.Lambda(centre)(x)))
    return k.finish(k.keras.models.Model(x, k.L.Dense(2)(y)), k.floats(4, 2, 4))


@on("k224", "tf215")
def stacked_bidirectional(k):
    """A mask that must pass through one Bidirectional to reach the next, which returns its states."""
    x = k.Input((5,))
    h = k.L.Bidirectional(k.L.LSTM(2, return_sequences=True))(k.L.Embedding(5, 3, mask_zero=True)(x))
    sequences, *states = k.L.Bidirectional(k.L.GRU(2, return_sequences=True, return_state=True), merge_mode="sum")(h)
    y = k.L.Concatenate()([k.L.SimpleRNN(2, go_backwards=True)(sequences), *states])
    return k.finish(k.keras.models.Model(x, y), k.tokens())


@on("k224", "tf210")
def shared_encoder(k):
    """One encoder that a TimeDistributed wrapper and a direct call share."""
    encoder = k.keras.models.Sequential([k.L.Dense(2, input_shape=(3,), activation="tanh")])
    x, single = k.Input((2, 3)), k.Input((3,))
    steps = k.L.Flatten()(k.L.TimeDistributed(encoder)(x))
    model = k.keras.models.Model([x, single], k.L.Dense(2)(k.L.Concatenate()([steps, encoder(single)])))
    return k.finish(model, [k.floats(4, 2, 3), k.floats(4, 3)], loss=None if k.stack == "k224" else "mse")


@on("tf24", "tf215")
def masked_attention(k):
    """MultiHeadAttention and Attention on masked tokens."""
    x = k.Input((5,))
    h = k.L.Embedding(5, 4, mask_zero=True)(x)
    y = k.L.Concatenate()([k.L.MultiHeadAttention(2, 2)(h, h), k.L.Attention()([h, h])])
    return k.finish(k.keras.models.Model(x, k.L.GlobalAveragePooling1D()(y)), k.tokens())


@on("tf210")
def inference_base(k):
    """A trainable base that is called with training=False, as in the fine-tuning guide."""
    base = k.keras.models.Sequential([k.L.Dense(3, input_shape=(3,)), k.L.BatchNormalization()])
    return k.chain(k.floats(4, 3), lambda x: base(x, training=False), k.L.Dense(2), container="saved_model")


@on("tf24", "tf210")
def saved_text(k):
    """An adapted TextVectorization in a SavedModel."""
    texts = np.array([["the cat sat"], ["The dog, the cat"], ["a b"], ["zebra cat"]], object)
    words = k.L.experimental.preprocessing.TextVectorization(output_sequence_length=4)
    words.adapt(texts[:3].astype(str))
    layers = [k.L.Embedding(9, 3), k.L.Bidirectional(k.L.SimpleRNN(2))]
    return k.chain(texts, words, *layers, container="saved_model", randomize=False, loss=None)


@on("tf215")
def archived_nested(k):
    """Nested, wrapped and stacked layers, attention and statistics in a .keras archive."""
    x = k.floats(4, 3, 2)
    statistics = k.L.Normalization()
    statistics.adapt(2 * x + 1)
    inner = k.keras.models.Sequential([k.L.Dense(3, input_shape=(2,)), k.L.BatchNormalization(), k.L.Dense(4)])
    cells = k.L.RNN([k.L.GRUCell(3), k.L.GRUCell(2)], return_sequences=True)
    layers = [statistics, k.L.TimeDistributed(inner), lambda h: k.L.MultiHeadAttention(2, 2)(h, h), cells]
    return k.chain(
        x,
        *layers,
        container="model.keras",
        optimizer=k.keras.optimizers.AdamW(0.01, epsilon=1e-3, use_ema=True, ema_overwrite_frequency=3),
    )


@on("tf24")
def one_feature_transformer(k):
    """A transformer block on a series of prices, whose LayerNormalization spans one feature."""

    def block(x):
        normalized = k.L.LayerNormalization(epsilon=1e-6)(x)
        x = k.L.MultiHeadAttention(2, 2)(normalized, normalized) + x
        return k.L.Conv1D(2, 1, activation="tanh")(k.L.LayerNormalization(epsilon=1e-6)(x))

    return k.chain(300 * np.exp(k.floats(4, 6, 1)), block, k.L.Flatten(), k.L.Dense(1))


@on("tf215")
def spectral(k):
    """SpectralNormalization, and convolutions that came late."""
    layers = [k.L.DepthwiseConv1D(2), k.L.Conv1DTranspose(3, 2), k.L.SpectralNormalization(k.L.Dense(2))]
    return k.chain(k.floats(4, 4, 2), *layers, loss=None)


@on("tf210")
def filter_response(k):
    """FilterResponseNormalization from TensorFlow Addons, trained with a scheduled AdamW."""
    import tensorflow_addons as tfa

    decay = k.keras.optimizers.schedules.ExponentialDecay(0.05, 2, 0.5)
    layers = [k.L.Conv2D(2, 2), tfa.layers.FilterResponseNormalization(learned_epsilon=True)]
    return k.chain(k.floats(4, 3, 3, 2), *layers, optimizer=tfa.optimizers.AdamW(decay, 0.01, epsilon=1e-3))


@on("tf210")
def arguments_that_moved(k):
    """Causal separable convolution, axes out of order, misplaced activity penalties, and a turned Bidirectional."""
    x, penalty = k.floats(3, 4, 2), k.keras.regularizers.l2(0.05)
    inputs = k.Input(x.shape[1:])
    h = k.L.SeparableConv1D(3, 2, padding="causal", dilation_rate=2)(inputs)
    h = k.L.LayerNormalization(axis=[2, 1])(h)
    h = k.L.MultiHeadAttention(1, 2, activity_regularizer=penalty)(h, h)
    h = k.L.SimpleRNN(2, activity_regularizer=penalty, unroll=True, return_sequences=True)(h)
    h = k.L.Bidirectional(k.L.SimpleRNN(2, go_backwards=True, unroll=True))(h)
    return k.finish(k.keras.models.Model(inputs, h), x)


@on("tf113")
def scaled_bytes(k):
    """A Lambda that divides bytes, and was saved with their dtype."""
    x = k.random.randint(0, 256, (2, 3)).astype("uint8")
    return k.chain(x, k.L.Lambda(lambda x: x / 255), loss=None, spec=told(k))


@on("k122")
def shared_slopes(k):
    """A PReLU whose shared axes only its weights tell."""
    return k.chain(k.floats(4, 3, 2), k.L.PReLU(shared_axes=[1]))


@on("tf24")
def causal_attention(k):
    """Attention with `causal`, which tf_keras takes and does not save."""
    inputs = k.Input((3, 2))
    return side_by_side(k, inputs, k.L.Attention(causal=True)([inputs, inputs]), k.floats(4, 3, 2))


@on("k224", "k224-theano")
def tiny_norms(k):
    """`K.l2_normalize` of vectors near its floor."""
    normalize = eval("lambda x: K.l2_normalize(x, axis=-1)", {"K": k.K})  # A closure over a module cannot be saved.
    return k.chain(1e-4 * k.floats(4, 3), k.L.Lambda(normalize), k.L.Dense(2))


@on("tf210", "tf211")
def inverted_normalizations(k):
    """Given and adapted statistics. The config has `invert`, as it does once the user has added that."""
    given, adapted = k.L.Normalization(mean=2.0, variance=9.0, invert=True), k.L.Normalization(invert=True)
    adapted.adapt(k.floats(8, 2) * 0.5 + 1)
    for layer in (given, adapted):
        layer.get_config = lambda get_config=layer.get_config: dict(get_config(), invert=True)
    return k.chain(k.floats(4, 3), k.L.Dense(2, "tanh"), given, adapted, optimizer=k.keras.optimizers.SGD(0.005))


@on("tf114", "tf210")
def lambdas_that_hand_masks_on(k):
    """Lambdas whose `mask=` returns the mask of their input, or of one of their inputs."""
    x = k.Input((5,), dtype="int32")
    masked = k.L.Lambda(lambda h: h * 2, mask=lambda h, mask: mask)(k.L.Embedding(5, 3, mask_zero=True)(x))
    product = k.L.Lambda(lambda h: h[0] * h[1], mask=lambda h, masks: masks[1])([k.L.Embedding(5, 3)(x), masked])
    return k.finish(k.keras.models.Model(x, k.L.SimpleRNN(2)(product)), k.tokens())
