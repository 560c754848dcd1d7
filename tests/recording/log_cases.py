"""Cases that also record the history of one epoch, whose last batch is short. `fit` has its further arguments."""

import numpy as np
from history_cases import told
from kit import on

ZEROS_AMONG = np.array([0.0, 2.5, 0.4, 0.0, 1.0, 3.0, 0.7], "float32")
TOKENS = np.array([[3, 1, 2, 0], [2, 2, 4, 1], [4, 0, 0, 0], [1, 3, 3, 2], [1, 0, 0, 0], [2, 4, 0, 0], [4, 4, 1, 3]])


def compiled(k, model, x, t, loss, fit=None, **options):
    # TensorFlow 1.13's steps race, and no recording can order them.
    model.compile(k.keras.optimizers.SGD(0.0 if k.stack == "tf113" else 0.05), loss, **options)
    return {"model": model, "x": x, "t": t, "fit": fit or {}}


def dense(k, units, activation=None):
    return k.keras.models.Sequential([k.L.Dense(units, activation=activation, input_shape=(3,))])


def one_hot(k):
    return np.eye(3, dtype="float32")[k.random.randint(0, 3, 7)]


def tagger(k):
    layers = [k.L.Embedding(5, 3, mask_zero=True, input_length=4), k.L.Dense(3, activation="softmax")]
    return k.keras.models.Sequential(layers), TOKENS, np.eye(3, dtype="float32")[TOKENS % 3]


@on("k224", "k231", "tf113", "tf21")
def logged_regression(k):
    """The names of metrics, and an accuracy on outputs beyond 0 and 1."""
    x = k.floats(7, 3) * 2
    made = compiled(k, dense(k, 1), x, None, "mae", metrics=["mse", "accuracy"])
    made["model"].set_weights([np.ones((3, 1)), np.zeros(1)])
    return dict(made, t=np.round(x.sum(1, keepdims=True)), randomize=False)


@on("k224", "k231", "tf113", "tf21", "tf22")
def logged_weights(k):
    """Sample weights with zeros among them, and metrics whose formulas changed."""
    metrics = ["cosine_similarity" if k.stack in ("tf21", "tf22") else "cosine", "hinge", "accuracy"]
    weighted = None if k.stack == "k224" else ["accuracy"]  # Keras 2.2.4 did not save them.
    model, fit = dense(k, 3, "softmax"), {"sample_weight": ZEROS_AMONG}
    made = compiled(
        k,
        model,
        k.floats(7, 3),
        one_hot(k),
        "categorical_crossentropy",
        fit,
        metrics=metrics,
        weighted_metrics=weighted,
    )
    return dict(made, spec={"hint": {"saved_by": "tensorflow==2.1"}}) if k.stack == "tf21" else made


@on("k224", "tf113")
def logged_temporal_weights(k):
    """Weights for each step of a masked output. TensorFlow 1.13 averaged `mse` unlike its other losses."""
    fit = {"sample_weight": np.resize(ZEROS_AMONG, TOKENS.shape)}
    return compiled(k, *tagger(k), loss="mse", fit=fit, sample_weight_mode="temporal")


@on("k224")
def logged_masked_samples(k):
    """A weight for each sample of a masked output, and a metric that is averaged by batch."""
    fit = {"sample_weight": ZEROS_AMONG}
    return compiled(k, *tagger(k), loss="categorical_crossentropy", fit=fit, metrics=["categorical_crossentropy"])


@on("tf21")
def logged_masked_precision(k):
    """Metrics with a state of their own leave masked steps out."""
    metrics = [k.keras.metrics.Precision(thresholds=0.33), k.keras.metrics.RootMeanSquaredError()]
    return compiled(k, *tagger(k), loss="categorical_crossentropy", metrics=metrics)


@on("k231", "tf21", "tf24")
def logged_softmax_as_logits(k):
    """`from_logits=True` after a softmax, in a loss and in a metric."""
    loss = k.keras.losses.CategoricalCrossentropy(from_logits=True)
    metrics = [k.keras.metrics.CategoricalCrossentropy(from_logits=True)]
    made = compiled(k, dense(k, 3, "softmax"), k.floats(7, 3), one_hot(k), loss, metrics=metrics)
    return dict(made, spec={"hint": {"saved_by": "tensorflow==2.4"}}) if k.stack == "tf24" else made


@on("k224", "tf21", "tf210")
def logged_two_heads(k):
    """Outputs that go by names, in another order than the alphabet's."""
    inputs = k.Input((3,))
    model = k.keras.models.Model(inputs, [k.L.Dense(1, name=name)(inputs) for name in ("z", "a")])
    fit = {"sample_weight": {"z": ZEROS_AMONG + 0.5, "a": ZEROS_AMONG[::-1] + 1}}
    t = [k.floats(7, 1), k.floats(7, 1)]
    loss = {"z": k.keras.losses.mean_absolute_error, "a": "mse"}
    return compiled(k, model, k.floats(7, 3), t, loss, fit, metrics=["mae"])


@on("k224")
def logged_float64(k):
    """A model that was made under `set_floatx("float64")`."""
    k.K.set_floatx("float64")
    return compiled(k, dense(k, 2), k.floats(7, 3).astype(float), k.floats(7, 2).astype(float), "mse")


@on("tf22", "tf23")
def logged_masked_metrics(k):
    """Plain and weighted metrics of a masked output."""
    metrics = ["accuracy", "mae", k.keras.metrics.Precision(0.3)]
    made = compiled(k, *tagger(k), loss="categorical_crossentropy", metrics=metrics, weighted_metrics=["mse"])
    return dict(made, spec=told(k))


@on("tf113", "tf114")
def logged_loss_class(k):
    """What `accuracy` means after a loss class."""
    loss = k.keras.losses.BinaryCrossentropy()
    stored = {"class_name": "BinaryCrossentropy", "config": {"from_logits": False}}
    made = compiled(k, dense(k, 3, "sigmoid"), k.floats(7, 3), one_hot(k), loss, metrics=["accuracy"])
    return dict(made, spec={"hint": {"loss": stored}} if k.stack == "tf113" else {})


@on("tf21", "tf22", "tf215")
def logged_classes_and_losses(k):
    """Metrics by the names of their classes, and loss objects as metrics, on a masked output."""
    losses = k.keras.losses
    metrics = ["RootMeanSquaredError", "KLDivergence", losses.Huber(0.1), losses.MeanSquaredError("sum", "summed")]
    model = k.keras.models.Sequential([k.L.Masking(input_shape=(3, 2)), k.L.Dense(2, activation="softmax")])
    x = k.floats(7, 3, 2)
    x[::2, 2:] = 0
    optimizers = k.keras.optimizers.legacy if k.stack == "tf215" else k.keras.optimizers  # These run in a graph too.
    model.compile(optimizers.SGD(0.05), "mae", metrics=metrics)
    return {"model": model, "x": x, "t": abs(k.floats(7, 3, 2)), "fit": {}}


@on("k231", "tf22", "tf23")
def logged_targets(k):
    """Metrics at a target that no threshold meets exactly."""
    names = ("SensitivityAtSpecificity", "SpecificityAtSensitivity", "PrecisionAtRecall")
    metrics = [getattr(k.keras.metrics, name)(0.55) for name in names if hasattr(k.keras.metrics, name)]
    t = np.arange(12.0).reshape(6, 2) % 3 // 2
    spec = {} if k.stack == "k231" else told(k)
    return k.chain(k.floats(6, 3), k.L.Dense(2, activation="sigmoid"), t=t, metrics=metrics, fit={}, spec=spec)


@on("tf215")
def logged_adjusted_r2(k):
    """It counted values and not samples, and ran only eagerly."""
    metrics, weighted = (
        [k.keras.metrics.R2Score(num_regressors=2)],
        [k.keras.metrics.R2Score("uniform_average", 20, "r")],
    )
    fit = {"sample_weight": ZEROS_AMONG}
    x, t = k.floats(7, 3), k.floats(7, 2)
    return compiled(k, dense(k, 2), x, t, "mse", fit, metrics=metrics, weighted_metrics=weighted, run_eagerly=True)


@on("tf215")
def logged_class_of_steps(k):
    """Precision for one class, on masked steps."""
    layers = k.L.Embedding(5, 3, mask_zero=True), k.L.Dense(2, activation="sigmoid")
    t, metrics = k.random.randint(0, 2, (4, 5, 2)).astype("float32"), [k.keras.metrics.Precision(0.4, class_id=1)]
    return k.chain(k.tokens(), *layers, t=t, optimizer=k.keras.optimizers.legacy.SGD(), metrics=metrics, fit={})


@on("tf29")
def logged_auc_of_logits(k):
    """An AUC that takes logits, and does not save that."""
    t, loss = np.arange(12.0).reshape(6, 2) % 3 // 2, k.keras.losses.BinaryCrossentropy(from_logits=True)
    metrics = [k.keras.metrics.AUC(from_logits=True)]
    return k.chain(5 * k.floats(6, 3), k.L.Dense(2), t=t, loss=loss, metrics=metrics, fit={})


@on("tf24")
def logged_precision_of_steps(k):
    """A weighted Precision of steps, with a weight for each sample."""
    inputs = k.Input((2, 3))
    model = k.keras.models.Model(inputs, k.L.Dense(2, activation="sigmoid")(inputs))
    model.compile("sgd", "mse", weighted_metrics=[k.keras.metrics.Precision()])
    t = k.random.randint(0, 2, (6, 2, 2)).astype("float32")
    return k.finish(model, k.floats(6, 2, 3), loss=None, t=t, fit={"sample_weight": np.arange(1.0, 7)}, spec=told(k))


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


def weighted_softmaxes(k, declared, sizes, fit, **options):
    model = k.keras.models.Sequential([k.L.Dense(3, activation="softmax", input_shape=declared)])
    metrics = ["accuracy", "mae", k.keras.metrics.RootMeanSquaredError()]
    x = k.floats(7, *sizes)
    t = np.eye(3, dtype="float32")[k.random.randint(0, 3, x.shape[:-1])]
    return compiled(k, model, x, t, "mse", fit, metrics=["mse"], weighted_metrics=metrics, **options)


@on("k231", "tf115")
def logged_weighted_pixels(k):
    """Weighted metrics of an image, without sample weights."""
    return weighted_softmaxes(k, (2, 4, 2), (2, 4, 2), {})


@on("k231")
def logged_weighted_open_steps(k):
    """Weighted metrics of a sequence of any length."""
    return weighted_softmaxes(k, (None, 2), (4, 2), {"sample_weight": ZEROS_AMONG})


@on("k231")
def logged_weighted_rows(k):
    """A weight for each row of an image of any height."""
    fit = {"sample_weight": np.resize(ZEROS_AMONG, (7, 2))}
    return weighted_softmaxes(k, (None, 4, 2), (2, 4, 2), fit, sample_weight_mode="temporal")
