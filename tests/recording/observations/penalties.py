"""Which penalties counted, and how often."""

import numpy as np
from kit import tf

from .asking import array, close, compiled, evaluate, model_of
from .files import keras_1_spelling


def nested_weight_penalties_double(k):
    penalized = k.L.Dense(1, kernel_initializer="ones", kernel_regularizer=k.keras.regularizers.l1(1.0))
    return close(evaluate(k, [[0]], [[0]], "mae", model_of(k, (1,), penalized))[0], 2)


def distributed_activity_is_lost(k):
    penalized = k.L.Dense(1, kernel_initializer="ones", activity_regularizer=k.keras.regularizers.l1(1.0))
    return close(evaluate(k, [[[1]]], [[[1]]], "mae", k.L.TimeDistributed(penalized))[0], 0)


def deferred_models_lose_activity(k):
    penalized = k.L.Dense(1, kernel_initializer="ones", activity_regularizer=k.keras.regularizers.l1(1.0))
    model = k.keras.models.Sequential([penalized])
    model.compile("sgd", "mae")
    return close(model.train_on_batch(array([[1]]), array([[1]])), 0)


def _loses_deep_activity(k, make):
    layer = k.L.Dense(1, kernel_initializer="ones", activity_regularizer=k.keras.regularizers.l1(1.0), input_dim=1)
    return close(evaluate(k, [[1]], [[1]], "mae", model_of(k, (1,), make(layer)))[0], 0)


def deep_models_lose_activity(k):
    return _loses_deep_activity(k, lambda layer: model_of(k, (1,), layer))


def deep_sequentials_lose_activity(k):
    return _loses_deep_activity(k, lambda layer: k.keras.models.Sequential([layer])) and not deep_models_lose_activity(
        k
    )


def several_inputs_repeat_the_model(k):
    inputs = [k.Input((1,)), k.Input((1,))]
    penalized = k.L.Dense(1, kernel_initializer="ones", kernel_regularizer=k.keras.regularizers.l1(1.0))
    model = k.keras.models.Model(inputs, penalized(k.L.add(inputs)))
    model.compile("sgd", "mae")
    return model.test_on_batch([np.zeros((1, 1))] * 2, np.zeros((1, 1))) > 1.5


def nested_penalties_repeat(k):
    key = "W_regularizer" if hasattr(k.L, "TimeDistributedDense") else "kernel_regularizer"
    inner = model_of(k, (1,), k.L.Dense(1, **{key: k.keras.regularizers.l1(1.0)}))
    inner.set_weights([array([[1]]), array([0])])
    return evaluate(k, [[0]], [[0]], "mae", inner, inner)[0] > 1.5


def _penalized(k, key):
    """A layer that makes 1 of 1, at a penalty of 1."""
    return k.L.Dense(1, use_bias=False, kernel_initializer="ones", **{key: k.keras.regularizers.l1(1.0)})


def shared_penalties_repeat(k):
    layer = _penalized(k, "kernel_regularizer")
    return evaluate(k, [[1]], [[1]], "mae", model_of(k, (1,), layer), model_of(k, (1,), layer))[0] > 1.5


def shared_activity_repeats(k):
    layer = _penalized(k, "activity_regularizer")
    return evaluate(k, [[1]], [[1]], "mae", model_of(k, (1,), layer), model_of(k, (1,), layer))[0] > 2.5


def distributed_models_lose_activity(k):
    layer = _penalized(k, "activity_regularizer")
    return evaluate(k, [[[1]]], [[[1]]], "mae", k.L.TimeDistributed(model_of(k, (1,), layer)))[0] == 0


def distributed_models_average_activity(k):
    steps, inner = k.Input(batch_shape=(1, 2, 1)), model_of(k, (1,), _penalized(k, "activity_regularizer"))
    model, ones = k.keras.models.Model(steps, k.L.TimeDistributed(inner)(steps)), np.ones((1, 2, 1))
    model.compile(k.keras.optimizers.SGD(0.0), "mae")
    return close(model.train_on_batch(ones, ones), 1.0)


def _nested_activity_penalty(k):
    """That of a layer that makes 10 of 1."""
    inner = model_of(k, (1,), k.L.Dense(1, activity_regularizer=k.keras.regularizers.l1(1.0)))
    inner.set_weights([array([[10]]), array([0])])
    return evaluate(k, [[1]], [[10]], "mae", inner)[0]


def nested_activity_penalties_are_lost(k):
    return close(_nested_activity_penalty(k), 0)


def nested_activity_penalties_miss(k):
    return 0.5 < _nested_activity_penalty(k) < 9


def _activity_penalty_of_halves(k):
    """Each half gives 10, and so does their average."""
    rnn = k.L.SimpleRNN(1, activation="linear", activity_regularizer=k.keras.regularizers.l1(1.0))
    model = compiled(k, (1, 1), [k.L.Bidirectional(rnn, "ave")], "mae")
    model.set_weights([array([[10]]), array([[0]]), array([0])] * 2)
    return model.test_on_batch(array([[[1]]]), array([[10]]))


def wrappers_miscount_activity(k):
    return close(_activity_penalty_of_halves(k), 0)


def bidirectional_loses_activity(k):
    return not hasattr(k.L, "TimeDistributedDense") and close(_activity_penalty_of_halves(k), 0)


def merged_activity_is_penalized(k):
    return close(_activity_penalty_of_halves(k), 10)


def backward_penalties_are_lost(k):
    key = "W_regularizer" if hasattr(k.L, "TimeDistributedDense") else "kernel_regularizer"
    layer = k.L.Bidirectional(k.L.SimpleRNN(1, **{key: k.keras.regularizers.l1(1.0)}))
    model = compiled(k, (1, 1), [layer])
    forward, backward = [array([[1]]), array([[0]]), array([0])], [array([[10]]), array([[0]]), array([0])]
    model.set_weights(forward + backward)
    return close(model.test_on_batch(array([[[0]]]), array([[0, 0]])), 1)


def activity_penalty_is_averaged(k):
    return close(evaluate(k, [[1], [1]], [[1], [1]], "mae", k.L.ActivityRegularization(l1=1.0))[0], 1)


def orthogonal_penalty_is_signed(k):
    cls = getattr(k.keras.regularizers, "OrthogonalRegularizer", None)
    return bool(cls) and float(cls()(tf.constant([[1.0, 0.0], [-1.0, 0.0]]))) < 0


def recurrent_kernel_takes_w_penalty(k):
    key = "U_regularizer" if keras_1_spelling(k) else "recurrent_regularizer"
    layer = k.L.GRU(1, **{key: k.keras.regularizers.l1(1.0)})
    return close(evaluate(k, [[[0]]], [[0]], "mae", layer), [0])


def sublayers_keep_their_penalties(k):
    class Holding(k.L.Layer):
        def build(self, shape):
            self.inner = k.L.Dense(1, kernel_regularizer="l2")
            self.inner.build(shape)
            self.built = True

        def call(self, x):
            return self.inner(x)

    return bool(model_of(k, (1,), Holding()).losses)


def assigning_drops_a_weight(k):
    layer = k.L.Dense(1)
    model_of(k, (1,), layer)
    layer.kernel = 2 * layer.kernel
    return len(layer.weights) == 1


def layers_list_constraints(k):
    layer = k.L.Dense(1)
    model_of(k, (1,), layer)
    layer.constraints = {layer.trainable_weights[0]: lambda weight: 0 * weight + 5}
    train = compiled(k, (1,), [layer]).train_on_batch
    train(array([[1]]), array([[1]]))
    return close(layer.get_weights()[0], [[5]])
