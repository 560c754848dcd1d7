"""Arguments at the ends of their range: zeros that `or` takes for no value, negative axes, windows that do not fit."""

from collections.abc import Iterator

from conformance.design import Form, Values
from conformance.grid.cell import Cell
from conformance.grid.objectives import LINEAR, SIGMOID, SOFTMAX, Objective, objectives_of

_ELEMENTWISE = (
    "ReLU(0) | ReLU(0.2, threshold=0.5) | ReLU(negative_slope=1) | ReLU(6, 0.1) | ReLU(threshold=-0.3) | "
    "LeakyReLU(0) | LeakyReLU(1) | LeakyReLU(-0.5) | ELU(0) | ELU(-0.5) | ELU(2) | ThresholdedReLU(0) | "
    "Softmax(0) | Softmax(-2) | PReLU(shared_axes=2) | PReLU(shared_axes=[-1]) | Dropout(1.0) | Dropout(0) | "
    "GaussianDropout(1.0) | AlphaDropout(1.0) | SpatialDropout1D(0) | Activation(None) | Masking(-1) | Masking(1e-9) | "
    "Masking(np.nan) | Masking(None) | ActivityRegularization(-0.01, -0.01) | Dense(1, activation='softmax') | "
    "Dense(4, activation=L.PReLU()) | Dense(4, activation=L.LeakyReLU(0.1)) | Dense(4, trainable=0) | "
    "LeakyReLU(-1) | Dense(4.0) | Dense(4, kernel_regularizer='l1') | Dense(4, kernel_regularizer='l2') | "
    "Dense(4, kernel_regularizer='l1_l2') | Dense(4, kernel_regularizer=R.l2(-0.1)) | "
    "Dense(4, kernel_regularizer=R.l1_l2(0.1)) | Dense(4, kernel_constraint=C.MaxNorm(0)) | "
    "Dense(4, kernel_constraint=C.MaxNorm(0.5, None)) | Dense(4, kernel_constraint=C.UnitNorm(-1)) | "
    "Dense(4, kernel_constraint=C.MinMaxNorm(0, 0.3, 0)) | Dense(4, bias_constraint='unit_norm') | "
    "Dense(4, use_bias=False, bias_regularizer='l2', bias_constraint='non_neg')"
)
_NORMALIZING = (
    "BatchNormalization(momentum=0) | BatchNormalization(momentum=1) | BatchNormalization(epsilon=0) | "
    "BatchNormalization(axis=-2) | BatchNormalization(axis=[-1]) | LayerNormalization(epsilon=0) | "
    "LayerNormalization(-2) | LayerNormalization([-1, -2]) | UnitNormalization(-2) | UnitNormalization(0) | "
    "GroupNormalization(4) | GroupNormalization(1, -2) | GroupNormalization(2, epsilon=0)"
)
_ALONG_STEPS = (
    "Conv1D(4, 5) | Conv1D(4, 8, padding='same') | Conv1D(4, 2, strides=3) | Conv1D(4, 2, strides=3, padding='same') | "
    "Conv1D(4, 4, strides=6, padding='same') | Conv1D(4, 1, padding='causal') | Conv1D(4, 1, dilation_rate=3) | "
    "Conv1D(4, 3, dilation_rate=4, padding='causal') | Conv1D(4, 2, groups=4) | Conv1D(4, 2, padding='SAME') | "
    "Conv1D(3, 2, activation='softmax') | Conv1DTranspose(4, 2, 3) | Conv1DTranspose(4, 2, 3, 'same') | "
    "SeparableConv1D(4, 2, 3, 'same') | MaxPooling1D(1) | MaxPooling1D(1, 2) | MaxPooling1D(2, 3) | MaxPooling1D(5) | "
    "MaxPooling1D(7, padding='same') | AveragePooling1D(2, 3, 'same') | AveragePooling1D(7, 1, 'same') | "
    "Cropping1D(0) | Cropping1D((2, 0)) | ZeroPadding1D(0) | UpSampling1D(1) | Permute((1, 2)) | "
    "LocallyConnected1D(2, 2, strides=3) | SimpleRNN(1) | SimpleRNN(4, activation=None) | "
    "SimpleRNN(4, activation='softmax') | SimpleRNN(4, dropout=1.0) | LSTM(4, recurrent_dropout=1.0) | "
    "GRU(2, activation=None, recurrent_activation=None) | LSTM(2, activation=None, recurrent_activation=None) | "
    "LSTM(2, recurrent_activation='softmax') | GRU(2, recurrent_activation='softmax') | LSTM(2, implementation=0) | "
    "GRU(2, implementation=0) | RNN([L.GRUCell(2)])"
)
_ON_IMAGES = (
    "Conv1D(2, 2) | Conv1D(2, 2, padding='causal') | "
    "Conv2D(4, (5, 6)) | Conv2D(4, 7, padding='same') | Conv2D(4, 2, strides=3, padding='same') | "
    "Conv2D(4, 3, strides=(1, 2), padding='same') | Conv2D(4, 1, strides=(3, 2), padding='same') | "
    "Conv2D(3, 1, activation='softmax', data_format='channels_first') | Conv2DTranspose(2, 1) | "
    "Conv2DTranspose(2, 1, strides=2) | Conv2DTranspose(2, 2, strides=3) | Conv2DTranspose(2, 4, 2, 'same') | "
    "Conv2DTranspose(2, 2, 3, 'same') | Conv2DTranspose(2, 5, (3, 2), 'same') | Conv2DTranspose(2, 3, (1, 2)) | "
    "Conv2DTranspose(2, 3, 2, output_padding=0) | Conv2DTranspose(2, 3, 2, 'same', output_padding=0) | "
    "Conv2DTranspose(2, 4, 3, 'same', output_padding=2) | Conv2DTranspose(2, 2, 3, output_padding=(1, 0)) | "
    "DepthwiseConv2D(1, 2) | DepthwiseConv2D(2, 3, 'same') | SeparableConv2D(4, 1, 2) | MaxPooling2D(1, 2) | "
    "MaxPooling2D(2, (3, 1), 'same') | AveragePooling2D(4, 3, 'same') | AveragePooling2D(8, padding='same') | "
    "Cropping2D((0, 1)) | Cropping2D(((1, 0), (0, 0))) | ZeroPadding2D((0, 1)) | ZeroPadding2D((1, 0, 2, 3)) | "
    "UpSampling2D(1, interpolation='bilinear') | UpSampling2D((1, 5)) | UpSampling2D((1, 3), interpolation='bilinear')"
)
_MERGING = "Concatenate(-2) | Dot(-2) | Dot((-2, -2), True) | Dot((2, 2))"
_UNEVEN = (
    "{}([x, L.Dense(4)(L.Lambda(lambda x: 2 * x)(x))])",
    "{}([L.Dense(4)(L.Lambda(lambda x: 2 * x)(x)), x])",
    "{}([x, x])",
    "{}([x, L.Masking()(L.Lambda(lambda x: x * K.cast(x[..., :1] > 0, 'float32'))(x))])",
)
"""On a masked sequence, one input has no mask, or the same, or another."""
_JOINING = (
    "Add() | Multiply() | Average() | Maximum() | Concatenate() | Concatenate(1) | Dot(2) | Attention() | "
    "AdditiveAttention()"
)
_AFTER_A_GRID_OF_MASKS = (
    "L.Dense(4) | L.BatchNormalization() | L.Softmax() | L.Conv2D(2, 1) | L.GlobalAveragePooling2D() | L.Flatten() | "
    "L.TimeDistributed(L.SimpleRNN(2)) | L.TimeDistributed(L.SimpleRNN(2, return_sequences=True)) | "
    "L.TimeDistributed(L.GlobalAveragePooling1D()) | L.TimeDistributed(L.Bidirectional(L.SimpleRNN(2))) | "
    "L.TimeDistributed(L.Dense(4)) | L.TimeDistributed(L.Flatten()) | L.TimeDistributed(L.Softmax(1)) | "
    "L.TimeDistributed(Sequential([L.Dense(4, input_shape=(6, 4)), L.SimpleRNN(2)])) | "
    "L.TimeDistributed(Sequential([L.SimpleRNN(2, return_sequences=True, input_shape=(6, 4))])) | "
    "L.TimeDistributed(Sequential([L.Dense(2, input_shape=(6, 4))])) | L.TimeDistributed(L.BatchNormalization()) | "
    "L.TimeDistributed(L.TimeDistributed(L.Dense(2))) | L.TimeDistributed(L.Softmax())"
)
_GRID_OF_MASKS = "L.Masking()(L.Lambda(lambda x: x * K.cast(x[..., :1] > -0.3, 'float32'))(x))"
_AFTER_MASKED_SAMPLES = "L.Dense(4) | L.BatchNormalization() | L.Softmax() | L.RepeatVector(3) | L.Reshape((2, 2))"

_OPERATIONS = (
    "K.relu(x, max_value=0) | K.relu(x, 0, 1) | K.relu(x, 1) | K.relu(x, -1) | K.relu(x, 0.5, 0.2, 0.6) | "
    "K.relu(x, threshold=-0.5) | K.elu(x, 0) | K.elu(x, -1) | tf.nn.leaky_relu(x, 0) | tf.nn.leaky_relu(x, -1) | "
    "K.clip(x, 0, 0) | K.clip(x, None, 0) | K.clip(x, -np.inf, 0) | tf.clip_by_value(x, 1, 0) | K.pow(x, 0) | "
    "x ** -1 | x ** 0.5 | 2 ** x | x / 0 | x // -0.5 | x % 0.5 | K.log(x * 0) | K.sqrt(x) | tf.sqrt(x) | "
    "K.sign(x * 0) | K.sum(x, 0) | K.sum(x, []) | K.mean(x, ()) | K.max(x, []) | tf.reduce_sum(x, []) | "
    "tf.reduce_mean(x, 0) | K.sum(x, keepdims=True) | K.std(x, 0) | K.var(x[:, :1], 1) | K.any(x * 0, 0) | "
    "K.argmax(x, 0) | K.cumsum(x, 0) | K.argmax(K.relu(x - 1)) | K.argmin(K.relu(x)) | tf.argmax(x * 0, 1) | "
    "K.logsumexp(x * 20, 0) | K.softmax(x * 1000, 0) | K.softmax(x[..., :1]) | tf.nn.softmax(x, 0) | "
    "tf.nn.log_softmax(x * 1000, 0) | K.l2_normalize(x, 0) | K.l2_normalize(x, None) | K.l2_normalize(x * 0, -1) | "
    "K.l2_normalize(x, [1, 2]) | tf.nn.l2_normalize(x * 1e-7, -1, 0) | tf.norm(x * 0, axis=0) | tf.norm(x, 0.5, 1) | "
    "tf.norm(x, 1, [1, 2]) | tf.norm(x, 2, [1, 2]) | tf.norm(x, np.inf, [1, 2]) | K.expand_dims(x, 0) | "
    "tf.squeeze(x[:1, :1], 0) | tf.squeeze(x[:, :1], []) | K.stack([x], -1) | K.concatenate([x]) | K.reverse(x, 0) | "
    "tf.reverse(x, []) | tf.roll(x, 0, 0) | tf.roll(x, 9, 1) | tf.repeat(x, 2, 0) | tf.repeat(x, [0, 1, 2, 1], -1) | "
    "x[:, -0:] | K.repeat_elements(x, 2, 0) | K.concatenate([x[..., :0], x]) | x[:, 3:0:-2] | x[:, 9:-9:-1] | x[0] | "
    "K.temporal_padding(x, (0, 0)) | tf.split(x, 1, 0)[0] | tf.unstack(x, axis=1)[0] | tf.gather(x, 0, axis=0) | "
    "tf.one_hot(tf.cast(x * 3, 'int32'), 2, 0.0, 1.0) | K.one_hot(K.cast(x * 3, 'int32'), 2) | "
    "K.cast(K.abs(x) * 20, 'uint8') | K.cast(x, 'float16') | tf.tensordot(x[0], x[0], 0) | K.switch(x, x, -x) | "
    "K.maximum(x, 0) | K.maximum(0, x) | K.maximum(K.log(x), 0.0) | K.relu(K.log(x)) | K.clip(K.log(x), -1, 1) | "
    "K.sum(x > 0) | K.mean(x > 0, -1) | K.exp(x * 100) | K.sigmoid(x * 100) | K.softplus(-x * 100) | "
    "K.tanh(x * 1e-6)"
)
_OPTIMIZERS = (
    "SGD(0.02, 0, nesterov=True) | SGD(0.02, 1) | SGD(0) | SGD(1) | SGD(0.02, clipnorm=0) | SGD(0.02, clipvalue=0) | "
    "SGD(0.02, decay=-0.1) | SGD(0.02, weight_decay=0) | SGD(O.schedules.ExponentialDecay(0.1, 3, 0.5), decay=0.3) | "
    "SGD(0.02, use_ema=True, ema_momentum=0, ema_overwrite_frequency=1) | SGD(lr=0.3) | Adam(lr=0.03) | "
    "Adam(0.02, 0, 0.9) | Adam(0.02, 0.5, 0, epsilon=0.01) | Adam(0.02, epsilon=None) | Adam(0.02, epsilon=1) | "
    "Adam(0.02, epsilon=0) | Adam(0.02, clipnorm=0) | Adamax(0.02, 0, 0, epsilon=0.01) | Adamax(0.02, epsilon=None) | "
    "Nadam(0.02, 0, 0.9) | Nadam(0.02, schedule_decay=0) | Nadam(0.02, epsilon=None) | "
    "RMSprop(0.02, 0, epsilon=0.01) | RMSprop(0.02, 1, epsilon=1) | RMSprop(0.02, epsilon=None) | "
    "RMSprop(0.02, momentum=1, epsilon=0.01) | Adagrad(0.02, epsilon=0) | Adagrad(0.02, initial_accumulator_value=0) | "
    "Adadelta(1, 0, epsilon=0.01) | Adadelta(0.3, epsilon=None) | Ftrl(0.02, 0) | AdamW(0.02, 0) | Lion(0.02, 1, 0) | "
    "SGD(O.schedules.PolynomialDecay(0.1, 2, 0)) | SGD(O.schedules.PolynomialDecay(0.1, 1, 0, 0.5, True)) | "
    "SGD(O.schedules.CosineDecayRestarts(0.1, 2, 1)) | SGD(O.schedules.CosineDecay(0.1, 2, 0, None, 0, 3)) | "
    "SGD(O.schedules.PiecewiseConstantDecay([0, 2.5], [1, 0.1, 0])) | SGD(O.schedules.ExponentialDecay(1, 1, 0))"
)


def optimizers() -> Iterator[str]:
    return (f"O.{source}" for source in _OPTIMIZERS.split(" | "))


def operation_cells() -> Iterator[Cell]:
    return (Cell(f"L.Lambda(lambda x: {source})", Form.SEQUENCE, trains=False) for source in _OPERATIONS.split(" | "))


def layer_cells() -> Iterator[Cell]:
    for form, sources in (
        (Form.SEQUENCE, f"{_ELEMENTWISE} | {_NORMALIZING} | {_ALONG_STEPS}"),
        (Form.IMAGE, f"{_NORMALIZING} | {_ON_IMAGES}"),
    ):
        for source in sources.split(" | "):
            # Without oneDNN, TensorFlow's CPU kernel has a wrong gradient where the window is longer than the input.
            yield Cell(f"L.{source}", form, trains=not source.startswith("AveragePooling1D(7"))
    yield from (Cell(f"L.{source}", Form.SEQUENCE, inputs=2) for source in _MERGING.split(" | "))
    for source in _JOINING.split(" | "):
        for call in _UNEVEN:
            yield Cell(f"lambda x: {call.format(f'L.{source}')}", Form.SEQUENCE, probe=f"L.{source}", apart="uneven")
    for form, layers in ((Form.IMAGE, _AFTER_A_GRID_OF_MASKS), (Form.VECTOR, _AFTER_MASKED_SAMPLES)):
        for layer in layers.split(" | "):
            yield Cell(f"lambda x: {layer}({_GRID_OF_MASKS})", form, probe=layer, apart="masks of another rank")


def losses() -> Iterator[Objective]:
    def each(text: str, targets: Values, *heads: tuple[str, ...]) -> Iterator[Objective]:
        return objectives_of("keras.losses", text, targets, *heads)

    one = ("L.Dense(1)",)
    yield from each("Huber(0) | Huber(100) | CosineSimilarity(0) | CosineSimilarity(-2)", Values.REAL, LINEAR)
    yield from each("mse | mape | msle | logcosh | cosine_similarity | cosine_proximity | Huber()", Values.REAL, one)
    yield from each("mape | msle | kld | hinge | squared_hinge | categorical_hinge", Values.REAL, LINEAR)
    yield from each("mape | kld | poisson", Values.BINARY, SIGMOID)
    soft = "BinaryCrossentropy(label_smoothing=1) | BinaryFocalCrossentropy(gamma=0) | binary_crossentropy"
    yield from each(soft, Values.POSITIVE, SIGMOID)
    yield from each("binary_crossentropy | categorical_crossentropy", Values.REAL, SIGMOID, SOFTMAX)
    yield from each("categorical_crossentropy", Values.BINARY, SOFTMAX, ("L.Dense(1, activation='sigmoid')",))
    yield from each("binary_crossentropy | categorical_crossentropy", Values.ONE_HOT, ("L.Dense(4)", "L.Softmax(1)"))
    ignoring = "SparseCategoricalCrossentropy(ignore_class=0) | SparseCategoricalCrossentropy(ignore_class=-1)"
    yield from each(ignoring, Values.INDEX, SOFTMAX)


def metrics() -> Iterator[Objective]:
    def each(text: str, targets: Values, *heads: tuple[str, ...]) -> Iterator[Objective]:
        return objectives_of("M", text, targets, *heads)

    at_zero = (
        "BinaryAccuracy(threshold=0) | Precision(0) | Recall(0.0) | Precision(class_id=0) | AUC(2) | "
        "BinaryIoU(threshold=0) | PrecisionAtRecall(0) | PrecisionAtRecall(1) | SensitivityAtSpecificity(0.5, 1) | "
        "Precision(0.4, top_k=2, class_id=0) | AUC(label_weights=[1, 0, 2, 1]) | F1Score(threshold=1.0)"
    )
    yield from each(at_zero, Values.BINARY, SIGMOID)
    unbounded = "accuracy | binary_accuracy | BinaryAccuracy(threshold=0) | BinaryCrossentropy(from_logits=True)"
    yield from each(unbounded, Values.BINARY, LINEAR, ("L.Dense(1)",))
    yield from each("accuracy | binary_accuracy | categorical_accuracy", Values.POSITIVE, SIGMOID, ("L.Dense(1)",))
    yield from each("AUC | Precision | KLDivergence | CosineSimilarity", Values.BINARY, SIGMOID)
    losses = "Huber(0.1) | MeanSquaredError('sum') | BinaryCrossentropy(name='plain')"
    yield from objectives_of("keras.losses", losses, Values.BINARY, SIGMOID)
    tied = ("L.Dense(4)", "L.Lambda(lambda x: 0.1 + K.relu(x - 0.5))")
    ranking = "accuracy | TopKCategoricalAccuracy(1) | TopKCategoricalAccuracy(2) | categorical_accuracy"
    yield from each(ranking, Values.ONE_HOT, tied)
    ranking = "accuracy | SparseTopKCategoricalAccuracy(2) | MeanIoU(4, ignore_class=0, sparse_y_pred=False)"
    yield from each(ranking, Values.INDEX, tied)
