"""Shapes, values and calls that old releases took, and that today's refuse."""

import numpy as np
from history_cases import told
from kit import on, tf


def _declaring(k, shape, layer):
    inputs = k.Input(shape)
    return k.keras.models.Model(inputs, layer(inputs))


@on("k224", "tf23")
def base_on_another_size(k):
    """A base that was made for 8 x 8 gets 6 x 6 from a Lambda, and one encoder takes two lengths."""
    L, inputs = k.L, k.Input((3, 3, 2))
    larger = L.Lambda(lambda x: tf.tile(x, [1, 2, 2, 1]))(inputs)
    steps = L.Reshape((5, 10))(_declaring(k, (8, 8, 2), L.Conv2D(2, 2))(larger))
    encoder = k.keras.models.Sequential([L.GRU(2, input_shape=(5, 10))])
    outputs = L.subtract([encoder(steps), encoder(L.Cropping1D(1)(steps))])
    return k.finish(k.keras.models.Model(inputs, outputs), k.floats(4, 3, 3, 2))


@on("tf22", "tf26")
def sizes_from_a_nested_model(k):
    """Only the nested model declares the length for which the Dense was made."""
    inner = _declaring(k, (5, 3), k.L.Conv1D(2, 2))
    layers = [k.L.Embedding(5, 3), inner, k.L.Flatten(), k.L.Dropout(0.0), k.L.Dense(2)]
    return k.finish(k.keras.Sequential(layers), k.tokens(), spec=told(k))


@on("tf20")
def any_size_through_a_nested_model(k):
    """No weight depends on the length that the nested model declares, and the data have another."""
    inner = _declaring(k, (8, 3), k.L.Conv1D(2, 2))
    layers = [k.L.Embedding(5, 3), inner, k.L.GlobalMaxPooling1D(), k.L.Flatten(), k.L.Dense(2)]
    return k.finish(k.keras.Sequential(layers), k.tokens(), spec=told(k))


@on("tf21", "tf22")
def nested_with_an_axis_too_many(k):
    """The later release removes the axis, and so takes the softmax over the steps."""
    inner = _declaring(k, (3,), k.L.Softmax())
    return k.chain(k.floats(4, 3, 2), k.L.Dense(1), inner, k.L.Flatten(), k.L.Dense(2), spec=told(k))


def _with_slopes_as_activations(k, **options):
    L, shared = k.L, k.L.PReLU("ones")
    layers = [L.Conv1D(2, 2, activation=L.PReLU(shared_axes=[1])), L.GRU(3, activation=L.PReLU())]
    layers += [L.Dense(2, activation=shared), L.Dense(2, activation=shared)]
    return k.chain(k.floats(4, 3, 2), *layers, optimizer=k.keras.optimizers.Adam(0.05), **options)


@on("tf24")
def slopes_as_activations(k):
    return _with_slopes_as_activations(k)


@on("tf215")
def slopes_as_activations_in_an_archive(k):
    return _with_slopes_as_activations(k, container="model.keras")


@on("k224", "tf24")
def library_functions_in_lambdas(k):
    L = k.L
    layers = [L.Lambda(tf.nn.local_response_normalization), L.Lambda(tf.abs), L.Lambda(tf.nn.softmax)]
    layers += [L.Lambda(k.keras.activations.relu, arguments={"max_value": 0.4})]
    layers += [L.Lambda(tf.image.resize, arguments={"size": (3, 5)}), L.Lambda(tf.reduce_mean, arguments={"axis": 1})]
    return k.chain(k.floats(4, 2, 2, 2), L.Dense(3), *layers)


@on("tf23", "tf215")
def more_losses_than_outputs(k):
    """A metric among the losses."""
    model = k.keras.models.Sequential([k.L.Dense(2, input_shape=(3,))])
    model.compile(k.keras.optimizers.SGD(0.1), ["mse", "mae"], loss_weights=[0.3])
    return {"model": model, "x": k.floats(4, 3), "t": k.floats(4, 2)}


@on("tf24", "tf210")
def constant_attention_mask(k):
    inputs = k.Input((3, 2))
    outputs = k.L.MultiHeadAttention(1, 2)(inputs, inputs, attention_mask=np.tril(np.ones((1, 3, 3))))
    return k.finish(k.keras.models.Model(inputs, outputs), k.floats(4, 3, 2))


@on("k122", "k224")
def sizes_that_only_a_lambda_declares(k):
    """TensorFlow cannot infer them. One is a tuple, and one a function of the input's shape."""
    L = k.L
    folded = L.Lambda(lambda x: tf.reshape(x, (tf.shape(x)[0], 3, -1)), output_shape=lambda s: (s[0], 3, s[2] * 2))
    flat = L.Lambda(lambda x: tf.reshape(x, (tf.shape(x)[0], -1)), output_shape=(6,))
    return k.chain(k.floats(4, 6, 2), folded, L.Dense(2), flat, L.Dense(3))


@on("tf210")
def convolutions_with_further_batch_axes(k):
    layers = [k.L.Conv2D(2, 2, activation="tanh"), k.L.Conv1D(3, 2, padding="causal"), k.L.Conv2D(2, 1, 2)]
    return k.chain(k.floats(4, 2, 4, 4, 2), *layers, k.L.Flatten(), k.L.Dense(2))


@on("tf210")
def values_beyond_the_ranges_of_keras_3(k):
    layers = [k.L.RandomRotation(30), k.L.GaussianNoise(5.0), k.L.Dense(2), k.L.LeakyReLU(-0.5)]
    return k.chain(k.floats(4, 2, 2, 3), *layers, loss=None)


@on("tf113")
def lambda_on_tokens_and_floats(k):
    """The Lambda is saved with the dtype of its first input."""
    tokens = k.L.Input((5,), dtype="int32")
    scaled = k.L.Lambda(lambda x: tf.cast(x[0], "float32")[..., None] * x[1])([tokens, k.L.Embedding(5, 2)(tokens)])
    return k.finish(k.keras.models.Model(tokens, scaled), k.tokens(), spec=told(k))


@on("tf210")
def fewer_losses_than_outputs(k):
    """Only the first output has one."""
    inputs = k.Input((3,))
    model = k.keras.models.Model(inputs, [k.L.Dense(2)(inputs), k.L.Dense(2)(inputs)])
    model.compile(k.keras.optimizers.SGD(0.1), ["mse"])
    return {"model": model, "x": k.floats(4, 3), "t": [k.floats(4, 2), k.floats(4, 2)]}


@on("k224")
def length_that_a_lambda_declares_wrongly(k):
    """The model takes any length, and no weight depends on the wrong one. The last needs a declared size."""
    inputs = k.Input((None, 2))
    steps = k.L.Dense(3)(inputs)
    shares = k.L.Lambda(lambda x: tf.nn.softmax(tf.reduce_sum(x, -1)), output_shape=(5,))(steps)
    pooled = k.L.Lambda(lambda x: tf.reduce_sum(x[0] * x[1][..., None], 1), output_shape=(3,))([steps, shares])
    flat = k.L.Lambda(lambda x: tf.reshape(x[:, :2], (tf.shape(x)[0], -1)), output_shape=(6,))(steps)
    joined = k.L.concatenate([pooled, k.L.Activation("tanh")(flat)])
    return k.finish(k.keras.models.Model(inputs, k.L.Dense(2)(joined)), k.floats(4, 7, 2))


def _on_two_inputs(k, join):
    first, second = k.Input((3,)), k.Input((3,))
    model = k.keras.models.Model([first, second], join(k.L.Dense(3)(first), second))
    return k.finish(model, [k.floats(4, 3), k.floats(4, 3)], spec=told(k))


def _difference(k, as_inputs):
    """A model whose inputs are not in the order of their names."""
    first, second = k.Input((3,), name="q"), k.Input((3,), name="p")
    return k.keras.models.Model(as_inputs(first, second), k.L.subtract([k.L.Dense(3)(first), second]))


@on("tf20", "tf21")
def nested_on_a_dictionary(k):
    return _on_two_inputs(k, lambda a, b: _difference(k, lambda *inputs: list(inputs))({"p": a, "q": b}))


@on("tf210")
def other_structures_of_calls(k):
    """A list for a dictionary, a Sequential on two tensors, and merges of one."""

    def join(a, b):
        listed = _difference(k, lambda q, p: {"y": q, "x": p})([a, b])
        merged = k.keras.Sequential([k.L.Subtract(), k.L.Dense(3)])([listed, b])
        return k.L.Concatenate()([k.L.Average()([merged])])

    return _on_two_inputs(k, join)


@on("tf210")
def arguments_of_other_types(k):
    layers = [
        k.L.Normalization(mean=[[[1.0, 2.0]]], variance=[[[2.0, 3.0]]]),
        k.L.GaussianNoise([0.5, 2.0]),
        k.L.BatchNormalization(True),
        k.L.Dense(True, k.L.LeakyReLU(-0.5)),
    ]
    return k.chain(k.floats(4, 3, 2), *layers, loss=None)


@on("tf210")
def constants_among_inputs(k):
    def join(a, b):
        moved = k.L.Add()([tf.constant(k.floats(1, 3)), k.L.Multiply()([a, k.floats(1, 3)])])
        return k.L.Lambda(lambda x: x[0] * x[1] + x[2])([moved, 0.5, b])

    return _on_two_inputs(k, join)


@on("tf210")
def several_tensors_on_each_step(k):
    first, second = k.Input((1,)), k.Input((1,))
    inner = k.keras.Model([first, second], k.L.subtract([k.L.Dense(1)(first), second]))

    def join(*vectors):
        steps = [k.L.Reshape((3, 1))(vector) for vector in vectors]
        return k.L.TimeDistributed(k.L.Subtract())([k.L.TimeDistributed(inner)(steps), steps[0]])

    return _on_two_inputs(k, join)


@on("k224")
def empty_sequential(k):
    """It serves as the shortcut of a block, and passes a mask on."""
    tokens = k.Input((5,), dtype="int32")
    steps = k.L.Embedding(5, 2, mask_zero=True)(tokens)
    shortcut = k.keras.models.Sequential()(steps)
    outputs = k.L.add([k.L.GRU(2)(shortcut), k.L.SimpleRNN(2)(steps)])
    return k.finish(k.keras.models.Model(tokens, outputs), k.tokens())


@on("tf210")
def adapted_layer_in_a_nested_sequential(k):
    """`adapt` declares an input without sizes."""
    normalization = k.L.Normalization()
    normalization.adapt(k.floats(9, 3))
    return k.chain(k.floats(4, 3), k.keras.Sequential([normalization]), k.L.Dense(2), randomize=False)


@on("tf210")
def constants_of_double_precision(k):
    inputs = k.Input((3,), dtype="float64")
    moved = k.L.Add(dtype="float64")([k.L.Dense(3, dtype="float64")(inputs), np.array([[1e9 + 0.5, 2, 3]])])
    outputs = k.L.Subtract(dtype="float64")([moved, tf.constant([[1e9, 0, 0]], "float64")])
    return k.finish(k.keras.models.Model(inputs, outputs), k.floats(4, 3).astype("float64"))


@on("tf24")
def momentum_set_to_zero(k):
    """Its slots stay in the file."""
    made = k.chain(k.floats(4, 3), k.L.Dense(2))
    return dict(made, before_saving=lambda: k.K.set_value(made["model"].optimizer.momentum, 0.0))
