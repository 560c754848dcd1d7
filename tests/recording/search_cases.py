"""Small cases of what the conformance run found."""

import numpy as np
from history_cases import side_by_side, told
from kit import on, tf


@on("tf210", "tf215")
def ignored_class(k):
    """`ignore_class` after a softmax that is sure and wrong, with a mask and without."""
    tokens = k.Input((5,))
    outputs = [
        k.L.Softmax()(k.L.Lambda(lambda x: 90 * x)(k.L.Embedding(5, 3)(tokens))),
        k.L.Dense(3, activation="softmax")(k.L.Embedding(5, 3, mask_zero=True)(tokens)),
        k.L.Dense(3)(k.L.Embedding(5, 3, mask_zero=True)(tokens)),
    ]
    losses = [k.keras.losses.SparseCategoricalCrossentropy(logits, ignore_class=1) for logits in (False, False, True)]
    measured = 1 if k.stack == "tf210" else 2  # There, this metric fails on a mask.
    metrics = [[k.keras.metrics.SparseCategoricalCrossentropy(ignore_class=1)] * (i < measured) for i in range(3)]
    t, optimizer = [k.random.randint(0, 3, (4, 5))] * 3, k.keras.optimizers.legacy.SGD(1e-4)
    return side_by_side(k, tokens, outputs, k.tokens(), losses, t, optimizer=optimizer, metrics=metrics, fit={})


@on("tf215")
def adafactor_placeholders(k):
    """Adafactor in a SavedModel, which also holds a scalar for the rows and the columns of each bias."""
    return k.chain(k.floats(4, 3), k.L.Dense(2), optimizer=k.keras.optimizers.Adafactor(0.1), container="saved_model")


@on("tf113", "tf114")
def masks_after_models(k):
    """Masks after nested models and a linear Activation, and after a model inside a nested one."""
    L = k.L

    def model_of(function):
        inputs = k.Input((5,))
        return k.keras.models.Model(inputs, function(inputs))

    def table(tokens):
        return L.Embedding(5, 3, mask_zero=True)(tokens)

    tokens = k.Input((5,))
    steps = [*model_of(lambda x: [table(x), table(x)])(tokens), L.Activation("linear")(table(tokens))]
    inside = model_of(lambda x: L.SimpleRNN(2)(model_of(table)(x)))
    last = k.keras.models.Sequential([L.Embedding(5, 3, mask_zero=True, input_length=5)])
    outputs = [L.concatenate([inside(tokens), *(L.SimpleRNN(2)(each) for each in steps)]), last(tokens)]
    t = [k.floats(4, 8), k.floats(4, 5, 3)]
    return side_by_side(k, tokens, outputs, k.tokens(), "mae", t, spec=told(k))


@on("k208", "k216", "k220")
def penalized_halves(k):
    """Weight penalties in a masked Bidirectional."""
    penalty = k.keras.regularizers.l2(0.1)
    rnn = k.L.LSTM(2, kernel_regularizer=penalty, recurrent_regularizer=penalty, bias_regularizer=penalty)
    return k.chain(k.tokens(), k.L.Embedding(5, 3, mask_zero=True), k.L.Bidirectional(rnn))


@on("k231", "tf22", "tf23")
def logged_targets(k):
    """Metrics at a target that no threshold meets exactly."""
    names = ("SensitivityAtSpecificity", "SpecificityAtSensitivity", "PrecisionAtRecall")
    metrics = [getattr(k.keras.metrics, name)(0.55) for name in names if hasattr(k.keras.metrics, name)]
    t = np.arange(12.0).reshape(6, 2) % 3 // 2
    spec = {} if k.stack == "k231" else told(k)
    return k.chain(k.floats(6, 3), k.L.Dense(2, activation="sigmoid"), t=t, metrics=metrics, fit={}, spec=spec)


@on("tf20", "tf21")
def sure_beside_weighted_metrics(k):
    """Cross-entropies of outputs that are sure and wrong, in a model with a weighted metric."""
    inputs, t = k.Input((3,)), np.eye(2, dtype="float32")[[0, 1, 1, 0, 0, 0]]
    sure = k.L.Lambda(lambda x: 1000 * x)(k.L.Dense(2)(inputs))
    model = k.keras.models.Model(inputs, [k.L.Activation(name)(sure) for name in ("softmax", "sigmoid")])
    losses = ["categorical_crossentropy", "binary_crossentropy"]
    model.compile(
        k.keras.optimizers.SGD(1e-8), losses, weighted_metrics={model.output_names[0]: ["categorical_crossentropy"]}
    )
    return k.finish(model, k.floats(6, 3), loss=None, t=[t, np.ones_like(t)], fit={}, spec=told(k))


@on("k122")
def idle_dropout_at_the_input(k):
    """A Dropout with a rate of 0, which Keras 1 saved as the model's input."""
    return k.chain(k.floats(4, 3), k.L.Dropout(0.0), k.L.Dense(2))


@on("tf21")
def unlike_halves(k):
    """A masked Bidirectional of which cuDNN could run the backward half alone."""
    backward = k.L.GRU(2, return_sequences=True, go_backwards=True)
    both = k.L.Bidirectional(k.L.SimpleRNN(2, return_sequences=True), backward_layer=backward)
    tokens = k.tokens()[:, [0, 4, 1, 2, 3]]
    return k.chain(tokens, k.L.Embedding(5, 3, mask_zero=True), both, loss=None, spec=told(k))


@on("tf215")
def saved_tf_idf(k):
    """TF-IDF in a SavedModel, whose weights include that of the unknown word."""
    text = np.array([["a b c"], ["b d zz"], ["c c a"]], object)
    layers = [
        k.L.TextVectorization(output_mode="tf_idf", max_tokens=9, pad_to_max_tokens=pads) for pads in (False, True)
    ]
    for layer in layers:
        layer.adapt(["a b c", "b d", "b a"])
    inputs = k.Input((1,), dtype="string")
    return side_by_side(k, inputs, [layer(inputs) for layer in layers], text, container="saved_model", randomize=False)


@on("tf215")
def strided_points(k):
    """A strided 1x1x1 convolution."""
    return k.chain(k.floats(2, 3, 3, 3, 2), k.L.Dense(2), k.L.Conv3D(2, 1, strides=2))


@on("tf215")
def unsorted_axes(k):
    """The momentum of a LayerNormalization whose axes are not in order."""
    return k.chain(k.floats(4, 2, 3), k.L.LayerNormalization([2, 1]))


@on("tf215")
def logged_class_of_steps(k):
    """Precision for one class, on masked steps."""
    layers = k.L.Embedding(5, 3, mask_zero=True), k.L.Dense(2, activation="sigmoid")
    t, metrics = k.random.randint(0, 2, (4, 5, 2)).astype("float32"), [k.keras.metrics.Precision(0.4, class_id=1)]
    return k.chain(k.tokens(), *layers, t=t, optimizer=k.keras.optimizers.legacy.SGD(), metrics=metrics, fit={})


@on("tf21")
def clipped_above_one(k):
    """A binary cross-entropy of outputs above 1, whose value depends on how a graph groups `1 - p + 1e-7`."""
    return k.chain(
        k.floats(4, 3), k.L.Dense(2), k.L.Lambda(lambda x: x + 99), loss="binary_crossentropy", t=np.eye(4, 2)
    )


@on("k224", "k224-theano")
def unscaled_classes(k):
    """A sparse cross-entropy of outputs that are no probabilities."""
    t = k.random.randint(0, 3, (4, 2, 1))
    return k.chain(k.floats(4, 2, 3), k.L.Dense(3, activation="softplus"), loss="sparse_categorical_crossentropy", t=t)


@on("tf113")
def scaled_bytes(k):
    """A Lambda that divides bytes, and was saved with their dtype."""
    x = k.random.randint(0, 256, (2, 3)).astype("uint8")
    return k.chain(x, k.L.Lambda(lambda x: x / 255), loss=None, spec=told(k))


@on("tf210")
def mask_through_a_bare_layer(k):
    """A masked loss after a Layer, whose symbolic output shows no mask."""
    return k.chain(k.tokens(), k.L.Embedding(5, 3, mask_zero=True), k.L.Layer(), k.L.Dense(2))


@on("tf29")
def logged_auc_of_logits(k):
    """An AUC that takes logits, and does not save that."""
    t, loss = np.arange(12.0).reshape(6, 2) % 3 // 2, k.keras.losses.BinaryCrossentropy(from_logits=True)
    metrics = [k.keras.metrics.AUC(from_logits=True)]
    return k.chain(5 * k.floats(6, 3), k.L.Dense(2), t=t, loss=loss, metrics=metrics, fit={})


@on("k122")
def shared_slopes(k):
    """A PReLU whose shared axes only its weights tell."""
    return k.chain(k.floats(4, 3, 2), k.L.PReLU(shared_axes=[1]))


@on("tf24")
def causal_attention(k):
    """Attention with `causal`, which tf_keras takes and does not save."""
    inputs = k.Input((3, 2))
    return side_by_side(k, inputs, k.L.Attention(causal=True)([inputs, inputs]), k.floats(4, 3, 2))


@on("tf26")
def frozen_addons_wrappers(k):
    """Frozen wrappers of Addons, whose weights are listed in another order."""
    import tensorflow_addons as tfa

    wrappers = [cls(k.L.Dense(2)) for cls in (tfa.layers.SpectralNormalization, tfa.layers.WeightNormalization)]
    for wrapper in wrappers:
        wrapper.trainable = False
    made = k.chain(
        k.floats(4, 2), wrappers[0], k.keras.Sequential([k.L.Dense(2), wrappers[1]]), loss=None, randomize=False
    )
    made["model"].predict_on_batch(made["x"])  # The first call sets the weights of WeightNormalization.
    return made


@on("tf24")
def logged_precision_of_steps(k):
    """A weighted Precision of steps, with a weight for each sample."""
    inputs = k.Input((2, 3))
    model = k.keras.models.Model(inputs, k.L.Dense(2, activation="sigmoid")(inputs))
    model.compile("sgd", "mse", weighted_metrics=[k.keras.metrics.Precision()])
    t = k.random.randint(0, 2, (6, 2, 2)).astype("float32")
    return k.finish(model, k.floats(6, 2, 3), loss=None, t=t, fit={"sample_weight": np.arange(1.0, 7)}, spec=told(k))


@on("k122", "k216")
def nested_activity(k):
    """Activity penalties in a nested model."""
    layers = [
        k.L.Dense(2, activity_regularizer=k.keras.regularizers.l1(0.1), input_dim=3),
        k.L.ActivityRegularization(l2=0.1),
    ]
    return k.chain(k.floats(4, 3), k.keras.models.Sequential(layers), k.L.Dense(2))


@on("tf24")
def frozen_conv_lstm(k):
    """A frozen ConvLSTM2D before a layer that trains."""
    return k.chain(k.floats(2, 2, 2, 2, 1), k.L.ConvLSTM2D(2, 1, trainable=False), k.L.Dense(1))


@on("tf115")
def cosine_along_steps(k):
    """The cosine loss without its minus sign, along another axis and summed."""
    loss = k.keras.losses.CosineSimilarity(axis=1, reduction="sum")
    return k.chain(k.floats(4, 3, 2), k.L.Dense(2), loss=loss, spec=told(k))


@on("tf215")
def archived_spectral_norms(k):
    """SpectralNormalization in a `.keras` archive, which holds the kernel twice."""
    import tensorflow_addons as tfa

    layers = [cls(k.L.Dense(2)) for cls in (k.L.SpectralNormalization, tfa.layers.SpectralNormalization)]
    return k.chain(k.floats(4, 3), *layers, loss=None, container="model.keras")


@on("tf23", "tf25", "tf26")
def shrinking_ftrl(k):
    """Ftrl with shrinkage and a falling rate, on dense weights, a table, and a table with a penalty."""
    tokens = k.Input((5,))
    penalized = k.L.Embedding(5, 3, embeddings_regularizer=k.keras.regularizers.l2(0.01))
    outputs = k.L.Dense(2)(k.L.Add()([k.L.Embedding(5, 3)(tokens), penalized(tokens)]))
    strengths = {name + "_regularization_strength": 0.01 for name in ("l1", "l2", "l2_shrinkage")}
    beta = {} if k.stack == "tf23" else {"beta": 0.2}
    optimizer = k.keras.optimizers.Ftrl(0.3, decay=0.2, **strengths, **beta)
    return k.finish(k.keras.models.Model(tokens, outputs), k.tokens(), optimizer=optimizer, spec=told(k))


@on("tf20", "tf21")
def bare_addons(k):
    """An optimizer of Addons, whose name lacks the prefix."""
    import tensorflow_addons as tfa

    optimizer = tfa.optimizers.RectifiedAdam(0.02, epsilon=1e-3)
    spec = {"hint": {"saved_by": told(k)["hint"]["saved_by"] + " tensorflow-addons==" + tfa.__version__}}
    return k.chain(k.floats(4, 3), k.L.Dense(2), optimizer=optimizer, spec=spec)


@on("tf25")
def early_tf_idf(k):
    """TF-IDF in a SavedModel, whose weights had another name."""
    layer = k.L.experimental.preprocessing.TextVectorization(output_mode="tf-idf")
    layer.adapt(["a b c", "b d", "b a"])
    text = np.array([["a b c"], ["b d zz"], ["c c a"]], object)
    return k.chain(text, layer, loss=None, container="saved_model", randomize=False)


@on("tf212")
def listed_tf_idf(k):
    """TF-IDF in an H5 file, which holds its weights twice."""
    layer = k.L.IntegerLookup(vocabulary=[4, 2, 3], output_mode="tf_idf", idf_weights=[0.5, 1.0, 2.0])
    return k.chain(k.tokens(), layer, k.L.Dense(2), randomize=False)


@on("k224", "k224-theano")
def tiny_norms(k):
    """`K.l2_normalize` of vectors near its floor."""
    normalize = eval("lambda x: K.l2_normalize(x, axis=-1)", {"K": k.K})  # A closure over a module cannot be saved.
    return k.chain(1e-4 * k.floats(4, 3), k.L.Lambda(normalize), k.L.Dense(2))


@on("k224", "k224-theano")
def saturated_sigmoids(k):
    """Categorical accuracies of sigmoids that all round to 1."""
    inputs = k.Input((3,))
    logits = k.L.Lambda(lambda x: 40 + x)(k.L.Dense(6)(inputs))
    outputs = [k.L.Activation("sigmoid")(logits) for _ in range(2)]
    labels = k.random.randint(3, 6, (24, 1))  # Never the first.
    losses, t = ["mse", "sparse_categorical_crossentropy"], [np.eye(6, dtype="float32")[labels[:, 0]], labels]
    options = {"optimizer": "sgd", "metrics": ["accuracy"], "fit": {}}
    return side_by_side(k, inputs, outputs, k.floats(24, 3), losses, t, **options)


@on("k208", "k224", "tf113")
def shared_by_wrappers(k):
    """An encoder in two TimeDistributed layers, whose weights the optimizer gets twice."""
    encoder, inputs = k.keras.models.Sequential([k.L.Dense(3, input_dim=3)]), k.Input((2, 3))
    outputs = k.L.TimeDistributed(encoder)(k.L.Dense(3)(k.L.TimeDistributed(encoder)(inputs)))
    return k.finish(k.keras.models.Model(inputs, outputs), k.floats(4, 2, 3))


@on("k224", "tf210")
def frozen_first_cell(k):
    """Stacked cells, of which the frozen one lists its weights last."""
    return k.chain(k.floats(4, 2, 3), k.L.RNN([k.L.SimpleRNNCell(3, trainable=False), k.L.SimpleRNNCell(3)]))


@on("tf210")
def sgdw_on_penalized_table(k):
    """SGDW without momentum, which decays a table only if a penalty makes its gradient dense."""
    import tensorflow_addons as tfa

    table = k.L.Embedding(5, 3, embeddings_regularizer=k.keras.regularizers.l2(0.01))
    return k.chain(k.tokens(), table, k.L.Dense(2), optimizer=tfa.optimizers.SGDW(0.05, 0.05))


@on("k208-theano", "k224-theano")
def placed_windows(k):
    """`same` padding with strides, with even and wide windows, and in a TimeDistributed."""
    L, inputs = k.L, k.Input((4, 5, 2))
    layers = [
        L.Conv2D(2, (3, 2), strides=(2, 1), padding="same"),
        L.MaxPooling2D(padding="same"),
        L.MaxPooling2D(5, 1, "same"),
        L.AveragePooling2D(3, 1, "same"),
        L.AveragePooling2D((2, 3), padding="same", data_format="channels_first"),
        L.TimeDistributed(L.Conv1D(2, 4, padding="same")),
    ]
    x = L.Dense(2)(inputs)
    # Without a compiler, Theano has no gradient for a padded average.
    outputs = L.concatenate([L.Flatten()(layer(inputs if "average" in layer.name else x)) for layer in layers])
    return k.finish(k.keras.models.Model(inputs, outputs), k.floats(2, 4, 5, 2))


@on("k224", "k224-theano")
def tied_maxima(k):
    """Poolings and a Lambda's extremes on an image with a flat background."""
    L, inputs = k.L, k.Input((5, 6, 2))
    layers = [
        L.MaxPooling2D(),
        L.MaxPooling2D((3, 2), (1, 2)),
        L.MaxPooling2D(3, 1, "same"),
        L.MaxPooling2D(padding="same"),
        L.TimeDistributed(L.MaxPooling1D(4)),
        L.TimeDistributed(L.GlobalMaxPooling1D()),
        L.Lambda(eval("lambda x: K.max(x, axis=1) - 2 * K.min(x, 1)", {"K": k.K}), output_shape=(6, 2)),
    ]
    x = L.Dense(2)(inputs)
    pooled = [L.GlobalMaxPooling2D(data_format=order)(x) for order in ("channels_last", "channels_first")]
    outputs = L.concatenate(pooled + [L.Flatten()(layer(x)) for layer in layers])
    images = k.floats(2, 5, 6, 2)
    # Without a compiler, Theano also looks for ties just beyond a window at the edge. None may lie there.
    images[:, :, 2:] = images[:, :, 2:3]
    images[:, 2:] = images[:, 2:3]
    return k.finish(k.keras.models.Model(inputs, outputs), images)


@on("tf24")
def loosely_traced(k):
    """A custom layer in a SavedModel, which is traced for its `input_spec`, before a layer that needs all sizes."""

    class Rows(k.L.Layer):
        def __init__(self):
            super().__init__()
            self.input_spec = k.L.InputSpec(ndim=3)

        def call(self, x):
            return tf.reshape(tf.tanh(x), tf.shape(x))

    return k.chain(k.floats(4, 3, 2), Rows(), k.L.Conv1D(2, 2), k.L.Flatten(), k.L.Dense(2), container="saved_model")


@on("tf112", "tf21", "tf22")
def penalty_in_two_holders(k):
    """An encoder with a penalty, alone and in a TimeDistributed."""
    encoder = k.keras.models.Sequential([k.L.Dense(3, input_dim=3, kernel_regularizer=k.keras.regularizers.l2(0.1))])
    return k.chain(k.floats(4, 2, 3), k.L.TimeDistributed(encoder), k.L.SimpleRNN(3), encoder, spec=told(k))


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


@on("tf210")
def logged_label_weights(k):
    """Settings that Keras 3 takes only as floats, and one that it cannot reload."""
    options = {"loss": k.keras.losses.Huber(1), "optimizer": k.keras.optimizers.SGD(1, 0), "fit": {}}
    metrics, t = [k.keras.metrics.AUC(label_weights=[1, 0, 3])], k.random.randint(0, 2, (4, 3)).astype("float32")
    return k.chain(k.floats(4, 3), k.L.Dense(3, activation="sigmoid"), metrics=metrics, t=t, **options)


@on("tf24")
def logged_auc_of_a_linear_output(k):
    """Its values stay between 0 and 1. This release had no `from_logits`, so they were no logits."""
    layers = (
        k.L.Dense(3, activation="sigmoid"),
        k.L.Dense(3, trainable=False, use_bias=False, kernel_initializer="identity"),
    )
    t = np.eye(3, dtype="float32")[[0, 1, 2, 0]]
    metrics = [k.keras.metrics.AUC(5, "PR")]
    return k.chain(3 * k.floats(4, 3), *layers, t=t, metrics=metrics, fit={}, randomize=False, spec=told(k))
