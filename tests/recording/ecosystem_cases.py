"""The optimizers of `tf.train`, and the objects of TensorFlow Addons."""

import os
import subprocess
import sys
import tempfile

import numpy as np
from history_cases import told
from kit import on


def _addons():
    import tensorflow_addons

    return tensorflow_addons


def _sparse_and_dense(k, optimizer, **options):
    """Some rows get state, and are absent from the batch that resumes. The final weights show what became of them."""
    made = k.chain(
        k.tokens(), k.L.Embedding(7, 2), k.L.Flatten(), k.L.Dense(2), optimizer=optimizer, steps=1, **options
    )
    first = np.array([[5, 6, 6, 5, 1]] * 4)
    return dict(
        made,
        before_saving=lambda: [made["model"].train_on_batch(first, made["t"]) for _ in range(4)],
        final_weights=True,
    )


def _case(name, stack, what, make):
    make.__name__, make.__doc__ = name, what
    on(stack)(make)


def _of_tf_train(name, class_name, container, **kwargs):
    def case(k):
        spec = {"optimizer": {"class": class_name, "kwargs": kwargs}, "loss": "mse"}
        return _sparse_and_dense(k, getattr(k.tf.train, class_name)(**kwargs), container=container, spec=spec)

    _case("train_" + name, "tf113", "Dense and sparse steps of tf.train." + class_name + ".", case)


_PENALTIES = {"l1_regularization_strength": 0.05, "l2_regularization_strength": 0.2}
_of_tf_train("descent", "GradientDescentOptimizer", "checkpoint", learning_rate=0.1)
_of_tf_train("momentum", "MomentumOptimizer", "saver", learning_rate=0.05, momentum=0.7)
_of_tf_train("rmsprop", "RMSPropOptimizer", "checkpoint", learning_rate=0.05, decay=0.7)
_of_tf_train("centered", "RMSPropOptimizer", "saver", learning_rate=0.05, momentum=0.5, epsilon=0.01, centered=True)
_of_tf_train("adagrad", "AdagradOptimizer", "saver", learning_rate=0.1)
_of_tf_train("adadelta", "AdadeltaOptimizer", "checkpoint", learning_rate=1.0, epsilon=1e-3)
_of_tf_train("ftrl", "FtrlOptimizer", "checkpoint", learning_rate=0.3, **_PENALTIES)
_of_tf_train("proximal", "ProximalGradientDescentOptimizer", "checkpoint", learning_rate=0.1, **_PENALTIES)
_of_tf_train("proximal_adagrad", "ProximalAdagradOptimizer", "saver", learning_rate=0.1, **_PENALTIES)


def _of_addons(name, make):
    def case(k):
        return _sparse_and_dense(k, make(_addons().optimizers, k.keras.optimizers))

    _case("tfa_" + name, "tf210", "Dense and sparse steps of Addons' " + name + ".", case)


_of_addons(
    "lazy_adam", lambda new, stock: new.LazyAdam(new.Triangular2CyclicalLearningRate(0.01, 0.1, 2), amsgrad=True)
)
_of_addons("yogi", lambda new, stock: new.Yogi(new.TriangularCyclicalLearningRate(0.01, 0.1, 3), **_PENALTIES))
_of_addons("novograd", lambda new, stock: new.NovoGrad(0.1, 0.8, 0.7, weight_decay=0.1, grad_averaging=True))
_of_addons("conditional_gradient", lambda new, stock: new.ConditionalGradient(0.9, 2.0))
_of_addons(
    "proximal_adagrad",
    lambda new, stock: new.ProximalAdagrad(new.ExponentialCyclicalLearningRate(0.05, 0.3, 2, gamma=0.9), **_PENALTIES),
)
_of_addons("swa", lambda new, stock: new.SWA(stock.SGD(0.05, 0.5), 2, 2))


@on("tf210")
def tfa_cocob(k):
    """COCOB, which had no sparse step."""
    return k.chain(k.floats(4, 3), k.L.Dense(2), optimizer=_addons().optimizers.COCOB(10), final_weights=True)


@on("tf210")
def tfa_layers(k):
    """The layers and activations of Addons."""
    tfa, x = _addons(), k.Input((6, 3))
    causal = k.L.Conv1D(4, 2, padding="causal", dilation_rate=2, activation=tfa.activations.mish)
    h = tfa.layers.Maxout(2)(tfa.layers.GELU()(tfa.layers.WeightNormalization(causal)(x)))
    for name in ("gelu", "lisht", "snake", "tanhshrink", "hardshrink", "softshrink"):
        h = k.L.Add()([h, k.L.Dense(2, getattr(tfa.activations, name))(h)])
    h = tfa.layers.SpectralNormalization(k.L.Dense(2))(tfa.layers.GELU(False)(h))
    made = k.finish(
        k.keras.Model(x, tfa.layers.WeightNormalization(k.L.Dense(2, use_bias=False))(h)), k.floats(4, 6, 3)
    )
    return dict(made, randomize=False)


@on("tf210")
def tfa_saved_layers(k):
    """WeightNormalization, SpectralNormalization and StochasticDepth in a SavedModel."""
    tfa, x = _addons(), k.Input((3,))
    h = tfa.layers.SpectralNormalization(k.L.Dense(3))(tfa.layers.WeightNormalization(k.L.Dense(3, "tanh"))(x))
    model = k.keras.Model(x, tfa.layers.StochasticDepth(0.7)([x, h]))
    model(k.floats(4, 3))
    return k.finish(model, k.floats(4, 3), loss=None, container="saved_model", randomize=False)


@on("tf215")
def tfa_archived_layers(k):
    """WeightNormalization in a `.keras` archive, where it holds the kernel of its layer."""
    normalized, inputs = _addons().layers.WeightNormalization, k.Input((3,))
    h = normalized(k.L.Dense(3), data_init=False)(normalized(k.L.Dense(3, "tanh"))(inputs))
    model = k.keras.Model(inputs, normalized(k.L.Dense(2, use_bias=False))(h))
    model(k.floats(4, 3))
    return k.finish(model, k.floats(4, 3), container="model.keras", randomize=False)


@on("tf210")
def tfa_losses(k):
    """The losses of Addons, one on each output."""
    losses, x = _addons().losses, k.Input((3,))
    labels, flags = np.array([0, 1, 0, 2, 1, 0], "float32"), np.array([[0], [1], [1], [0], [1], [0]], "float32")
    corners = k.floats(6, 2)
    heads = [
        (k.L.Dense(1, "sigmoid"), losses.SigmoidFocalCrossEntropy(reduction="auto"), flags),
        (k.L.Dense(1), losses.SigmoidFocalCrossEntropy(True, 0.4, 1.5, "sum"), flags),
        (k.L.Dense(1, "softplus"), losses.ContrastiveLoss(2.0), flags),
        (k.L.Dense(2), losses.PinballLoss(0.2), k.floats(6, 2)),
        (k.L.Dense(4), losses.GIoULoss(), np.concatenate([corners - 1, corners + 1], 1)),
        (k.L.Dense(3), losses.TripletSemiHardLoss(), labels),
        (k.L.Dense(3), losses.TripletHardLoss(0.5, distance_metric="angular"), labels),
        (k.L.Dense(3), losses.TripletHardLoss(soft=True, distance_metric="squared-L2"), labels),
    ]
    model = k.keras.Model(x, [layer(x) for layer, _, _ in heads])
    return k.finish(model, k.floats(6, 3), [loss for _, loss, _ in heads], t=[t for _, _, t in heads])


@on("tf210")
def logged_tfa_metrics(k):
    """The metrics of Addons."""
    tfa, t = _addons(), np.eye(3, dtype="float32")[[0, 1, 2, 2, 1, 0, 1]]
    metrics = [
        tfa.metrics.F1Score(3, "weighted"),
        tfa.metrics.FBetaScore(3, "micro", 2.0, 0.5),
        tfa.metrics.CohenKappa(3, weightage="quadratic"),
        tfa.metrics.RSquare(multioutput="variance_weighted"),
    ]
    loss = tfa.losses.SigmoidFocalCrossEntropy(reduction="auto")
    return k.chain(k.floats(7, 3), k.L.Dense(3, "sigmoid"), loss=loss, t=t, metrics=metrics, fit={})


@on("tf210")
def feature_columns(k):
    """DenseFeatures with words, buckets and several values for a key."""
    columns = k.tf.feature_column
    size = columns.numeric_column("size", (2,))
    words = columns.categorical_column_with_vocabulary_list("colour", ["red", "green"])
    buckets = columns.bucketized_column(size, [0.0, 0.5])
    layer = k.L.DenseFeatures([size, buckets, columns.indicator_column(words), columns.indicator_column(buckets)])
    inputs = {"colour": k.Input((1,), dtype="string", name="colour"), "size": k.Input((2,), name="size")}
    x = {"colour": np.array([["green"], ["blue"], ["red"], [""]], object), "size": k.floats(4, 2).round(0) / 2}
    model = k.keras.Model(inputs, k.L.Dense(2)(layer(inputs)))
    return k.finish(model, x, loss=None, spec={"input_keys": ["colour", "size"]})


@on("tf215")
def scaled_residual(k):
    """The layer with which InceptionResNetV2 adds its branches."""
    from keras.src.applications.inception_resnet_v2 import CustomScaleLayer

    x = k.Input((3,))
    return k.finish(k.keras.Model(x, CustomScaleLayer(0.17)([x, k.L.Dense(3, "tanh")(x)])), k.floats(4, 3))


@on("tf210")
def tfa_multi_optimizer(k):
    """MultiOptimizer, saved before its first step, as it never saved the state of its optimizers."""
    table, frozen, head = k.L.Embedding(7, 2), k.L.Dense(2), k.L.Dense(2)
    x = k.Input((5,), dtype="int32")
    model, stock = k.keras.Model(x, head(frozen(k.L.Flatten()(table(x))))), k.keras.optimizers
    pairs = [(stock.RMSprop(0.05, momentum=0.5, global_clipnorm=0.1), table), (stock.Adam(0.03), [head])]
    return k.finish(
        model, k.tokens(), optimizer=_addons().optimizers.MultiOptimizer(pairs), steps=0, final_weights=True
    )


def _one_module(path, *packages):
    """A module of a large package, without the rest of that and its dependencies."""
    with tempfile.TemporaryDirectory() as folder:
        subprocess.check_call(
            [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", folder, *packages]
        )
        sys.path.append(folder)
        with open(os.path.join(folder, path)) as file:
            names = {"__name__": "bert_optimization"}
            exec(file.read(), names)
    return names


@on("tf210")
def bert_of_hugging_face(k):
    """What `create_optimizer` of transformers made, across the end of its warm-up."""
    create = _one_module("transformers/optimization_tf.py", "transformers==4.30.2")["create_optimizer"]
    return _sparse_and_dense(k, create(0.1, 12, 6, weight_decay_rate=0.3)[0], spec={"guessed": True})


@on("tf210")
def bert_of_the_garden(k):
    """What `create_optimizer` of the Model Garden made, across the end of its warm-up."""
    create = _one_module("official/nlp/optimization.py", "tf-models-official==2.5.1", "gin-config==0.5.0")[
        "create_optimizer"
    ]
    return _sparse_and_dense(
        k, create(0.1, 12, 6), container="saved_model", spec={"guessed": True}, t=5 * k.floats(4, 2)
    )


@on("tf210")
def tfa_frozen_spectral(k):
    """Frozen wrappers in a nested model, which list their own weights between the kernel and the bias."""
    layers = _addons().layers
    frozen = [layers.SpectralNormalization(k.L.Dense(3)), layers.WeightNormalization(k.L.Dense(3), data_init=False)]
    for layer in frozen:
        layer.trainable = False
    made = k.chain(k.floats(4, 3), k.keras.Sequential([*frozen, k.L.Dense(2)]), loss=None, randomize=False)
    made["model"](made["x"])  # Its first call gives WeightNormalization its scale.
    return made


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


@on("tf215")
def archived_spectral_norms(k):
    """SpectralNormalization in a `.keras` archive, which holds the kernel twice."""
    import tensorflow_addons as tfa

    layers = [cls(k.L.Dense(2)) for cls in (k.L.SpectralNormalization, tfa.layers.SpectralNormalization)]
    return k.chain(k.floats(4, 3), *layers, loss=None, container="model.keras")


@on("tf20", "tf21")
def bare_addons(k):
    """An optimizer of Addons, whose name lacks the prefix."""
    optimizer = _addons().optimizers.RectifiedAdam(0.02, epsilon=1e-3)
    return k.chain(k.floats(4, 3), k.L.Dense(2), optimizer=optimizer, spec=_told_with_addons(k))


@on("tf210")
def sgdw_on_penalized_table(k):
    """SGDW without momentum, which decays a table only if a penalty makes its gradient dense."""
    import tensorflow_addons as tfa

    table = k.L.Embedding(5, 3, embeddings_regularizer=k.keras.regularizers.l2(0.01))
    return k.chain(k.tokens(), table, k.L.Dense(2), optimizer=tfa.optimizers.SGDW(0.05, 0.05))


def _told_with_addons(k):
    return {"hint": {"saved_by": told(k)["hint"]["saved_by"] + " tensorflow-addons==" + _addons().__version__}}


@on("tf20")
def bare_addons_layers(k):
    """The layers of Addons 0.6, whose groups are runs of values."""
    layers = _addons().layers
    normalizations = [
        layers.InstanceNormalization(gamma_regularizer="l2"),
        layers.GroupNormalization(2, center=False),
        layers.GroupNormalization(3, axis=1, scale=False),
    ]
    mixed = [layer for each in normalizations for layer in (each, k.L.Dense(4, "tanh"))]
    return k.chain(k.floats(4, 3, 5, 2), *mixed, layers.Maxout(2), spec=_told_with_addons(k))


def _with_triplets(k, losses, **options):
    x, labels = k.Input((3,)), np.array([0, 1, 0, 2, 1, 0], "float32")
    model = k.keras.Model(x, [k.L.Dense(3)(x) for _ in losses])
    return k.finish(model, k.floats(6, 3), losses, t=[labels] * len(losses), **options)


@on("tf21", "tf22-tfa09")
def squared_triplets(k):
    """The triplet losses from before they had a `distance_metric`."""
    losses = [_addons().losses.TripletSemiHardLoss(), _addons().losses.TripletHardLoss(0.5)]
    return _with_triplets(k, losses, spec=_told_with_addons(k) if k.stack == "tf21" else {})


@on("tf22-tfa010", "tf22")
def default_triplets(k):
    """A triplet loss with the `L2` distance, which Addons 0.10 squared."""
    return _with_triplets(k, [_addons().losses.TripletSemiHardLoss()], spec=_told_with_addons(k))


@on("tf22-tfa010")
def l1_triplets(k):
    """What Addons 0.10 called `L1` was the Euclidean distance, and only that release had the name."""
    hard = _addons().losses.TripletHardLoss
    return _with_triplets(k, [hard(distance_metric="L1"), hard(soft=True)])


@on("tf21")
def logged_bare_addons(k):
    """A loss and metrics of Addons, whose names lack the prefix."""
    tfa, t = _addons(), np.eye(3, dtype="float32")[[0, 1, 2, 2, 1, 0, 1, 0]]
    metrics = [tfa.metrics.F1Score(3, "weighted"), tfa.metrics.CohenKappa(3)]
    loss, spec = tfa.losses.SigmoidFocalCrossEntropy(reduction="auto"), _told_with_addons(k)
    return k.chain(k.floats(8, 3), k.L.Dense(3, "sigmoid"), loss=loss, t=t, metrics=metrics, fit={}, spec=spec)


@on("tf20")
def bare_weight_normalization(k):
    """The WeightNormalization of Addons 0.6. With `data_init`, it could not be saved in H5."""
    layer = _addons().layers.WeightNormalization(k.L.Dense(3, "tanh"), data_init=False)
    return k.chain(k.floats(4, 3), layer, randomize=False, spec=_told_with_addons(k))
