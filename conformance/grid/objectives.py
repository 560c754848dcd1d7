"""Every loss and metric, and the last layers that they usually follow."""

from collections.abc import Iterator
from dataclasses import dataclass

from conformance.design import Values

Head = tuple[str, ...]
LINEAR = ("L.Dense(4)",)
SIGMOID = ("L.Dense(4, activation='sigmoid')",)
ONE_SIGMOID = ("L.Dense(1, activation='sigmoid')",)
SOFTMAX = ("L.Dense(4, activation='softmax')",)
# Only large logits show whether a cross-entropy clips. Between 8 and 17, a probability's last bit would decide it.
_LARGE = ("L.Dense(4)", "L.Lambda(lambda x: x + 30 * K.sign(x))")
_SURE_SIGMOID, _SURE_SOFTMAX = (*_LARGE, "L.Activation('sigmoid')"), (*_LARGE, "L.Activation('softmax')")
_SURE: tuple[Head, ...] = (
    _SURE_SIGMOID,
    _SURE_SOFTMAX,
    (*_LARGE, "L.Softmax()"),
    (*_SURE_SOFTMAX, "L.Dropout(1e-9)"),
    (*_SURE_SIGMOID, "L.Activation('linear')"),
    (*_SURE_SOFTMAX, "L.Lambda(lambda x: x)"),
    (*_SURE_SIGMOID, "L.Lambda(lambda x: x)"),
    (*_SURE_SOFTMAX, "L.Lambda(lambda x: K.identity(x))"),
    (*_LARGE, "L.Softmax()", "L.Lambda(lambda x: x)"),
    (*_LARGE, "L.Lambda(lambda x: K.sigmoid(x))", "L.Activation('linear')"),
    (*_LARGE, "L.TimeDistributed(L.Activation('softmax'))"),
)


@dataclass(frozen=True)
class Objective:
    """A loss or a metric. `heads` are the last layers to try it after, the most usual first."""

    source: str
    targets: Values
    heads: tuple[Head, ...]

    def needs(self, module: str) -> str:
        if not self.source.startswith("'"):
            return self.source
        is_resolved_by_compile = self.source in ("'acc'", "'accuracy'", "'ce'", "'crossentropy'")
        # Keras 1 calls its module of losses `objectives`. From 2.12, `get` returns an unknown name as it is.
        getter = "getattr(keras, 'losses', None) or keras.objectives" if module == "losses" else "M"
        return "0" if is_resolved_by_compile else f"({getter}).get({self.source}).__call__"


def objectives_of(prefix: str, text: str, targets: Values, *heads: Head) -> Iterator[Objective]:
    for source in text.split(" | "):
        yield Objective(f"{prefix}.{source}" if "(" in source else repr(source), targets, heads)


def losses() -> Iterator[Objective]:
    def each(text: str, targets: Values, *heads: Head) -> Iterator[Objective]:
        return objectives_of("keras.losses", text, targets, *heads)

    regression = (
        "mse | mae | logcosh | log_cosh | huber_loss | huber | cosine_proximity | cosine_similarity | "
        "MeanSquaredError() | MeanSquaredError('sum') | MeanAbsoluteError() | Huber(0.3) | LogCosh() | "
        "CosineSimilarity() | CosineSimilarity(axis=1)"
    )
    yield from each(regression, Values.REAL, LINEAR, SIGMOID)
    positive = "msle | poisson | kld | MeanSquaredLogarithmicError() | Poisson() | KLDivergence()"
    yield from each(positive, Values.POSITIVE, SIGMOID, SOFTMAX, ("L.Dense(4, activation='relu')",))
    yield from each("mape | MeanAbsolutePercentageError()", Values.POSITIVE, SIGMOID)
    hinges = "hinge | squared_hinge | categorical_hinge | Hinge() | SquaredHinge() | CategoricalHinge()"
    yield from each(hinges, Values.ONE_HOT, LINEAR, SOFTMAX)
    yield from each("binary_crossentropy", Values.BINARY, SIGMOID, ONE_SIGMOID, SOFTMAX, LINEAR, *_SURE)
    yield from each("categorical_crossentropy", Values.ONE_HOT, SOFTMAX, SIGMOID, *_SURE)
    yield from each("sparse_categorical_crossentropy", Values.INDEX, SOFTMAX, SIGMOID, *_SURE)
    binary = (
        "BinaryCrossentropy() | BinaryCrossentropy(label_smoothing=0.2) | binary_focal_crossentropy | "
        "BinaryFocalCrossentropy(gamma=1.5, label_smoothing=0.1) | BinaryFocalCrossentropy(True, 0.4)"
    )
    yield from each(binary, Values.BINARY, SIGMOID, _SURE_SIGMOID)
    categorical = (
        "CategoricalCrossentropy() | CategoricalCrossentropy(label_smoothing=0.2) | categorical_focal_crossentropy | "
        "CategoricalCrossentropy(reduction='sum') | CategoricalFocalCrossentropy(0.4, 1.5)"
    )
    yield from each(categorical, Values.ONE_HOT, SOFTMAX, _SURE_SOFTMAX)
    sparse = "SparseCategoricalCrossentropy() | SparseCategoricalCrossentropy(ignore_class=1)"
    yield from each(sparse, Values.INDEX, SOFTMAX, _SURE_SOFTMAX)
    kinds = {"Binary": Values.BINARY, "Categorical": Values.ONE_HOT, "SparseCategorical": Values.INDEX}
    for name, targets in kinds.items():
        yield from each(f"{name}Crossentropy(from_logits=True)", targets, LINEAR, SIGMOID, SOFTMAX)


def metrics() -> Iterator[Objective]:
    def each(text: str, targets: Values, *heads: Head) -> Iterator[Objective]:
        return objectives_of("M", text, targets, *heads)

    regression = (
        "mse | mae | logcosh | cosine_proximity | cosine_similarity | accuracy | MeanSquaredError() | "
        "MeanAbsoluteError() | RootMeanSquaredError() | LogCoshError() | CosineSimilarity() | R2Score() | "
        "R2Score('variance_weighted_average', 1)"
    )
    yield from each(regression, Values.REAL, LINEAR)
    positive = (
        "mape | msle | poisson | kullback_leibler_divergence | MeanAbsolutePercentageError() | "
        "MeanSquaredLogarithmicError() | Poisson() | KLDivergence()"
    )
    yield from each(positive, Values.POSITIVE, SIGMOID)
    usual = "accuracy | binary_accuracy | binary_crossentropy | crossentropy | BinaryAccuracy() | AUC() | Precision()"
    yield from each(usual, Values.BINARY, SIGMOID, ONE_SIGMOID)
    binary = (
        "hinge | squared_hinge | Accuracy() | BinaryAccuracy(threshold=0.6, name='strict') | BinaryCrossentropy() | "
        "Hinge() | BinaryCrossentropy('smooth', label_smoothing=0.2) | SquaredHinge() | AUC(20, 'PR', name='pr') | "
        "AUC(summation_method='minoring', name='low') | AUC(thresholds=[0.3, 0.6], name='few') | Recall() | "
        "AUC(multi_label=True, name='each') | AUC(from_logits=True, name='logits') | Precision(0.6, name='sure') | "
        "Precision(top_k=2, name='top') | Precision(class_id=1, name='one') | Recall(top_k=1, name='best') | "
        "TruePositives() | TrueNegatives(0.4) | FalsePositives() | FalseNegatives() | PrecisionAtRecall(0.6) | "
        "RecallAtPrecision(0.5) | SensitivityAtSpecificity(0.6) | SpecificityAtSensitivity(0.6, 20) | BinaryIoU() | "
        "BinaryIoU([1], 0.6, name='positive') | F1Score(threshold=0.5) | FBetaScore('micro', 2.0, 0.5) | "
        "precision | recall | fmeasure | matthews_correlation"
    )
    yield from each(binary, Values.BINARY, SIGMOID)
    categorical = (
        "acc | ce | categorical_accuracy | categorical_crossentropy | top_k_categorical_accuracy | "
        "CategoricalAccuracy('best') | CategoricalCrossentropy('smooth', label_smoothing=0.1) | CategoricalHinge() | "
        "TopKCategoricalAccuracy(2, 'two') | OneHotIoU(4, [0, 2]) | OneHotMeanIoU(4) | F1Score('macro') | MeanIoU(2)"
    )
    yield from each(categorical, Values.ONE_HOT, SOFTMAX)
    yield from each("ce | categorical_crossentropy | CategoricalCrossentropy('sure')", Values.ONE_HOT, _SURE_SOFTMAX)
    sparse = (
        "accuracy | sparse_categorical_accuracy | sparse_categorical_crossentropy | "
        "SparseCategoricalAccuracy('best') | "
        "sparse_top_k_categorical_accuracy | SparseCategoricalCrossentropy('own') | MeanIoU(4, sparse_y_pred=False) | "
        "SparseTopKCategoricalAccuracy(2, 'two') | IoU(4, [1], sparse_y_pred=False)"
    )
    yield from each(sparse, Values.INDEX, SOFTMAX)


def averaged_losses() -> Iterator[Objective]:
    """One of each way in which a release could take the mean."""
    return objectives_of("keras.losses", "mse | mae | MeanAbsoluteError() | MeanSquaredError('sum')", Values.BINARY)


def averaged_metrics() -> Iterator[Objective]:
    found = "mae | binary_accuracy | MeanSquaredError() | RootMeanSquaredError() | Precision()"
    return objectives_of("M", found, Values.BINARY)


LOSS_FOR = {
    Values.REAL: "'mse'",
    Values.POSITIVE: "'mse'",
    Values.BINARY: "'binary_crossentropy'",
    Values.ONE_HOT: "'categorical_crossentropy'",
    Values.INDEX: "'sparse_categorical_crossentropy'",
}
"""The loss beside which the metrics for such targets are tried."""
