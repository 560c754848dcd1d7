"""What optimizers computed."""

import importlib

import numpy as np
from kit import tf

from .asking import array, close, compiled, model_of, unchanged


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


def clips_if_compiled_for_weights(k):
    def clips(**options):
        model = compiled(k, (1,), [unchanged(k)], optimizer=k.keras.optimizers.SGD(1.0, clipvalue=0.5), **options)
        model.fit(array([[1]]), array([[0]]), verbose=0)
        return close(model.get_weights()[0], [[0.5]])

    return not clips() and clips(weighted_metrics=["mae"])


def ftrl_scales_its_slot(k):
    def linear(shrinkage):
        optimizer = k.keras.optimizers.Ftrl(0.5, l2_shrinkage_regularization_strength=shrinkage)
        _step(k, optimizer)  # The weights start at zero, where shrinking has no effect.
        return optimizer.get_weights()[-1]

    return close(linear(0.1), 0.5 * linear(0.0))


def shared_weights_step_twice(k):
    layer = unchanged(k)
    model = compiled(
        k, (1,), [model_of(k, (1,), layer), model_of(k, (1,), layer)], optimizer=k.keras.optimizers.SGD(0.1)
    )
    model.train_on_batch(array([[1]]), array([[0]]))
    return close(layer.get_weights()[0], [[0.6]])  # Its gradient is 2.


def _fit_calls(k, method):
    base, calls = getattr(k.keras.optimizers, "legacy", k.keras.optimizers).SGD, []

    def noting(self, *args, **kwargs):
        calls.append(method)
        return getattr(base, method)(self, *args, **kwargs)

    model = k.keras.Sequential([k.L.Dense(1, input_shape=(1,))])
    model.compile(type("Noting", (base,), {method: noting})(), "mse")
    model.fit(np.ones((1, 1)), np.ones((1, 1)), verbose=0)
    return bool(calls)


def optimizers_aggregate(k):
    return _fit_calls(k, "_aggregate_gradients")


def fit_calls_minimize(k):
    return all(_fit_calls(k, method) for method in ("minimize", "_transform_loss", "_transform_gradients"))


def apply_gradients_clips(k):
    weight = tf.Variable(0.0)
    k.keras.optimizers.SGD(1.0, clipvalue=1.0).apply_gradients([(tf.constant(3.0), weight)])
    return close(float(weight.numpy()), -1)
