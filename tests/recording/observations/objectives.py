"""What losses and metrics computed, and how they were logged."""

import inspect
import os
import tempfile

import numpy as np
from kit import tf

from .asking import array, close, compiled, evaluate, model_of, unchanged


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


def dictionaries_are_flattened(k):
    """The keys of the outputs sort first, so that the weights for the layers' names reach no loss."""
    x, ones = k.Input((1,)), array([[1]])
    ends = {key: k.L.Activation("linear", name=name)(x) for key, name in ("ay", "bz")}
    try:
        model = k.keras.models.Model(x, ends)
        model.compile("sgd", "mae", loss_weights={"y": 3.0, "z": 3.0})
        return close(model.evaluate(ones, {"a": 2 * ones, "b": 2 * ones}, verbose=0)[:1], [2])
    except (AttributeError, KeyError, TypeError, ValueError):  # It takes no such outputs, or no such targets.
        return False


def logs_name_functions(k):
    return {"acc", "mean_absolute_error"} <= set(_history(k, [[1]], metrics=["accuracy", "mae"]))


def logs_keep_class_names(k):
    return "Poisson" in _history(k, [[1]], metrics=["Poisson"])


def logs_mark_weighted_repeats(k):
    return "weighted_mae" in _history(k, [[1]], metrics=["mae"], weighted_metrics=["mae"])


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


def weighted_means_hang_on_known_sizes(k):
    model = compiled(k, (2,), [k.L.Reshape((-1, 1))], "mse", weighted_metrics=["mae"])
    return close(model.evaluate(np.ones((1, 2)), np.zeros((1, 2, 1)), 1, 0, array([1]))[1], 2)


def softmax_layer_is_one_operation(k):
    return evaluate(k, [[[0, 40]]], [[[1, 0]]], "categorical_crossentropy", k.L.Softmax())[0] > 18


def accuracy_looks_behind_sigmoid(k):
    model = k.keras.models.Sequential([k.L.Activation("sigmoid", input_shape=(2,))])
    model.compile("sgd", "mse", metrics=["categorical_accuracy"])
    return model.test_on_batch(np.array([[40.0, 50.0]]), np.array([[0.0, 1.0]]))[1] == 1


def early_stopping_always_restores(k):
    """Each step multiplies the weight by -2, so the first epoch is the best."""
    model = compiled(k, (1,), [unchanged(k)], "mse", k.keras.optimizers.SGD(1.5))
    stopping = k.keras.callbacks.EarlyStopping("loss", patience=9, restore_best_weights=True)
    model.fit(array([[1]]), array([[0]]), epochs=2, verbose=0, callbacks=[stopping])
    return close(model.get_weights()[0], [[-2]])


def auc_takes_logits(k):
    return "from_logits" in inspect.signature(k.keras.metrics.AUC.__init__).parameters


def ignored_class_counts(k):
    if "ignore_class" not in inspect.signature(k.keras.losses.SparseCategoricalCrossentropy).parameters:
        return False
    loss = k.keras.losses.SparseCategoricalCrossentropy(ignore_class=1)
    return close(evaluate(k, [[0.5, 0.5], [0.5, 0.5]], [[0], [1]], loss), [np.log(2) / 2])


def auc_leaves_out_negative_values(k):
    """With them, the curve would be a diagonal."""
    if not hasattr(k.keras.metrics, "AUC"):
        return False
    try:
        return evaluate(k, [[-1], [-1]], [[0], [1]], "mse", metrics=[k.keras.metrics.AUC()])[1] < 0.25
    except tf.errors.InvalidArgumentError:
        return False


def output_names_are_unique(k):
    x = k.Input((1,))
    inner = k.keras.models.Model(x, [unchanged(k)(x), unchanged(k)(x)])
    x = k.Input((1,))
    return len(set(k.keras.models.Model(x, inner(x)).output_names)) == 2


def losses_shift_to_earlier_outputs(k):
    x = k.Input((1,))
    model = k.keras.models.Model(x, [k.L.Lambda(lambda x: 2 * x)(x), unchanged(k)(x)])
    model.compile("sgd", [None, "mae"])
    return close(model.evaluate(array([[1]]), {model.output_names[1]: array([[0]])}, verbose=0)[0], 2)


def class_weights_go_by_output(k):
    model = compiled(k, (1,), [unchanged(k)])
    try:
        history = model.fit(array([[3]]), array([[1]]), class_weight=[5.0, 5.0], verbose=0).history
    except AttributeError:
        return False
    return close(history["loss"], [2])


def checkpoints_count_samples(k):
    if "save_freq" not in inspect.signature(k.keras.callbacks.ModelCheckpoint.__init__).parameters:
        return False
    with tempfile.TemporaryDirectory() as folder:
        saving = k.keras.callbacks.ModelCheckpoint(folder + "/weights.h5", save_freq=2, save_weights_only=True)
        compiled(k, (1,), [unchanged(k)]).fit(array([[1], [1]]), array([[0], [0]]), verbose=0, callbacks=[saving])
        return bool(os.listdir(folder))


def vectors_become_columns(k):
    class Same(k.keras.Model):
        def call(self, x):
            return x

    return Same().predict(array([1, 2])).shape == (2, 1)


def class_weights_yield(k):
    model = compiled(k, (1,), [unchanged(k)])
    weights = {"class_weight": {1: 5.0}, "sample_weight": array([1])}
    return model.fit(array([[3]]), array([[1]]), verbose=0, **weights).history["loss"][0] < 3
