"""Each allowed operation of a graph, translated, against TensorFlow's own: values and gradients, on any backend."""

# ruff: noqa: E501

import functools
import json

import keras
import numpy as np
import pytest
import tensorflow as tf

from legacy_opt.files.expressions.nodes import UntranslatableError
from legacy_opt.files.graphs import allowed
from legacy_opt.files.graphs.signatures import LayerCall, Spec
from legacy_opt.loading import translated as on_tensorflow
from migration.translating.tracing import trace
from modern_opt.translated import TranslatedLayer
from modern_opt.translated.operations import OPERATIONS

X = np.random.default_rng(0).uniform(0.1, 0.9, (2, 5, 4, 4)).astype("float32")
KERNEL = np.random.default_rng(1).normal(size=(3, 2, 4, 4)).astype("float32")
UNKNOWN = (None, None, 4, 4)
SOURCES = """
tf.abs(x - .5) + tf.acos(x) + tf.asin(x) + tf.atan(x) + tf.cos(x) + tf.cosh(x) + tf.sin(x) + tf.sinh(x) + tf.tan(x)
m.ceil(x * 3) + m.floor(x * 3) + m.round(x * 3) + m.sign(x - .5) + m.erf(x) + m.erfc(2 * x) + m.exp(x) + m.expm1(x)
m.log(x) + m.log1p(x) + m.reciprocal(x) + m.rsqrt(x) + m.sqrt(x) + m.square(-x) + tf.tanh(x) + tf.sigmoid(x)
nn.elu(x - .5) + nn.relu(x - .5) + nn.relu6(9 * x) + nn.selu(x - .5) + nn.softplus(x) + nn.softsign(x) + nn.silu(x)
nn.softmax(x) + nn.log_softmax(x, 1) + nn.leaky_relu(x - .5, .3) + nn.l2_loss(x) + nn.gelu(x) + nn.l2_normalize(x, 1)
x * tf.stop_gradient(x) + tf.raw_ops.OnesLike(x=x) + tf.raw_ops.ZerosLike(x=x) + tf.add_n([x, x * x]) + tf.atan2(x, 1 - x)
tf.cast(m.is_finite(x / 0) | ~m.is_nan(x) & m.is_inf(1 / m.round(x)), "float32") * x + m.xlogy(m.round(x), x)
m.divide_no_nan(x, m.round(x)) + m.multiply_no_nan(x, m.round(x)) + (x * 7 - 3) // 2 + (x * 7 - 3) % 2 + x ** x
tf.maximum(x, x[:, :1]) + 2 * tf.minimum(x[:, :1], x) + m.squared_difference(x, 1.) + tf.clip_by_value(x, .3, .6)
tf.where((x < .3) | (x >= .7) | tf.equal(x, x[:1]), x, 2.) + tf.where((x <= .4) & (x > .2) & (x != 1), 0., x)
tf.compat.v1.where(x[:, 0, 0, 0] > .5, x, -x) + tf.cast(tf.cast(x * 9 - 5, "int64") // 2, "float32")
m.reduce_sum(x, 1, True) + m.reduce_mean(x) + m.reduce_max(x, [2, 3], True) + m.reduce_min(x, -1, True) + m.reduce_sum(x, [])
m.reduce_prod(x, 2) * tf.cast(m.reduce_all(x > .2, 2) | m.reduce_any(x > .8, 3), "float32") + m.reduce_logsumexp(x, 2)
tf.cast(tf.argmax(x, 2) + tf.argmin(x, -1), "float32") + tf.reduce_sum(x * tf.one_hot(tf.argmax(x, 2), 4, 2., .5, 2), 2)
m.cumsum(x, 1, True, True) + m.cumprod(x, 2, True, True) + m.cumprod(x, -1)
tf.matmul(x, x, True) + tf.tensordot(x, KERNEL[0, 0], 1) + tf.einsum("btij,bsjk->btik", x, x) + nn.bias_add(x, x[0, 0, 0])
tf.reshape(x, [tf.shape(x)[0], -1, 2]) * tf.cast(tf.size(x) + tf.raw_ops.Rank(input=x), "float32")
tf.reshape(x, [tf.cast(tf.cast(tf.shape(x)[1], "float32") * .8, "int32"), -1]) + tf.fill([1, 1], x[0, 0, 0, 0])
tf.tile(tf.transpose(x, [0, 2, 1, 3])[:, :1], [1, tf.shape(x)[0], 1, 1]) + tf.squeeze(tf.expand_dims(x[:, :, 0], 1), [1])[:, None]
tf.concat([x, tf.reverse(x, [1, 2])], 1) + tf.stack(tf.unstack(tf.concat([x, tf.roll(x, 1, 2)], 1), axis=2)[::-1], 3)
tf.split(x, 2, -1)[1] + tf.split(x, [2, -1], 1)[0][:, :1, :, :2] + tf.slice(x, [0, 1, 0, 1], [-1, 1, 4, 2])
tf.slice(x, [0, 1, 0, 0], [tf.shape(x)[0], -1, -1, 2])[..., None, ::-1, 1] + x[-1, tf.shape(x)[1] - 2, :, 0]
tf.pad(x, [[0, 0], [1, 2], [0, 0], [0, 0]], constant_values=2.) + tf.pad(x, [[0, 0], [3, 0], [0, 0], [0, 0]], "REFLECT")
tf.pad(x, [[0, 0], [2, tf.shape(x)[0]], [0, 1], [0, 0]], "SYMMETRIC") + tf.pad(x, [[0, 0], [4, 0], [1, 0], [0, 0]])
tf.broadcast_to(x[:1, :1], tf.broadcast_dynamic_shape(tf.shape(x), [1, 1])) + tf.cast(tf.range(tf.shape(x)[1]), "float32")[:, None, None]
tf.gather(x, [1, 0, 1, 3], axis=2) + tf.gather(x, tf.argmax(x, 2), batch_dims=2, axis=3) [..., :4] + tf.gather_nd(x, [[1, 2]])
tf.linalg.band_part(x, 1, -1) + tf.linalg.band_part(x, -1, 0) + tf.linalg.diag(tf.linalg.diag_part(x)) + tf.eye(4)
m.top_k(x, 2).values * tf.cast(m.top_k(x, 2).indices, "float32")
m.unsorted_segment_sum(x[0], [0, 2, 2, 1, 0], 3) + tf.scatter_nd([[2], [2]], x[:, 0], [3, 4, 4])
tf.tensor_scatter_nd_add(x, [[1, 2], [1, 2]], x[:, 0]) + tf.tensor_scatter_nd_update(x, [[0, 1], [1, 0]], 3 * x[:, 3])
nn.conv2d(x, KERNEL, 2, "SAME") + nn.conv2d(x, KERNEL, [1, 2], "VALID") + nn.conv2d(x, KERNEL, 2, [[0, 0], [2, 0], [0, 1], [0, 0]])
tf.stop_gradient(nn.conv1d(x[:, :, 0], KERNEL[:, 0], 1, "SAME", dilations=2)) + nn.convolution(x[:, :, 1], KERNEL[:2, 0], 1, "SAME", dilations=3)
nn.depthwise_conv2d(x, KERNEL[..., :2], [1, 1, 1, 1], "SAME")[..., :4] + nn.atrous_conv2d(x, KERNEL, 2, "SAME")
nn.conv3d(x[..., None], KERNEL[..., None, :2], [1, 2, 1, 1, 1], "SAME")
nn.conv2d_transpose(x, KERNEL, [tf.shape(x)[0], tf.shape(x)[1] * 2, 7, 4], 2, "SAME")
nn.conv2d_transpose(x, KERNEL, [tf.shape(x)[0], tf.shape(x)[1] * 3 + 2, 12, 4], 3, "VALID")
nn.max_pool2d(x, 3, 2, "SAME") + nn.avg_pool2d(x, [3, 2], 2, "SAME") + nn.lrn(x, 1, 2., .5, .7)[:, ::2, ::2]
nn.space_to_depth(nn.depth_to_space(x, 2) ** 2, 2) + tf.image.extract_patches(x[:1, :1] + tf.zeros([1, 5, 4, 4]), [1, 1, 1, 1], [1, 1, 1, 1], [1, 1, 1, 1], "SAME")
tf.image.resize(x, [7, 3]) + tf.compat.v1.image.resize_nearest_neighbor(x, [7, 3], align_corners=True)
sum(tf.compat.v1.nn.fused_batch_norm(x, x[0, 0, 0], x[0, 0, 1], x[1, 0, 0], x[1, 0, 1], is_training=False)[:1])
sum(map(tf.stop_gradient, normalized(x)[1:])) + normalized(x)[0]
nn.softmax_cross_entropy_with_logits(KERNEL[0, 0] ** 2, x[0, 0]) + nn.sparse_softmax_cross_entropy_with_logits([0, 3, 1, 1], x[1, 0])
tf.cond(x[0, 0, 0, 0] > .5, lambda: 2 * x, lambda: x * x) + tf.cond(tf.shape(x)[1] > 9, lambda: x, lambda: -x)
tf.scan(lambda total, step: tf.tanh(total + step), tf.transpose(x, [1, 0, 2, 3]), x[:, 0])
tf.while_loop(lambda t, _: t < tf.shape(x)[1], lambda t, h: (t + 1, h * x[:, t]), (1, x[:, 0]))[1]
""".strip().splitlines()
"""On a processor without AVX-512, TensorFlow has no gradient for a dilated `conv1d`."""


def normalized(x):
    statistics = tf.ones(4), 2 * tf.ones(4)
    return tf.compat.v1.nn.fused_batch_norm(x, x[0, 0, 0], x[0, 0, 1], *statistics, exponential_avg_factor=0.3)


def function_of(source):
    return eval(
        f"lambda x: {source}", {"tf": tf, "m": tf.math, "nn": tf.nn, "KERNEL": KERNEL, "normalized": normalized}
    )


@functools.cache
def translation_of(source, shape=UNKNOWN):
    spec, function = Spec(shape, "float32"), function_of(source)
    program, returned = trace(
        lambda x: {"outputs": [function(x)], "masks": [None], "logits": [None], "penalties": []}, [spec]
    )
    call = LayerCall(spec, {}).stored(returned["outputs"][0], {"inference": program})
    return {"weights": [], "penalty": None, "was_trainable": True, "calls": [call]}


def with_gradient(function):
    x = tf.constant(X)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = function(x)
        loss = tf.reduce_mean(tf.square(y))
    return y.numpy(), tf.convert_to_tensor(tape.gradient(loss, x)).numpy()


@pytest.mark.slow
@pytest.mark.parametrize("source", SOURCES, ids=range(len(SOURCES)))
def test_values_and_gradients_are_those_of_tensorflow(source):
    """The input is a weight, which one step of descent moves by its gradient. Its first two sizes are unknown."""
    wanted, gradient = with_gradient(function_of(source))
    table, tokens = keras.layers.Embedding(10, 16, weights=[X.reshape(10, 16)]), keras.Input((None,), dtype="int32")
    layer = TranslatedLayer("Old", json.dumps(translation_of(source)))
    model = keras.Model(tokens, layer(keras.layers.Reshape((-1, 4, 4))(table(tokens))))
    rows = np.arange(10).reshape(2, 5)
    if keras.backend.backend() == "tensorflow":
        got = tf.function(model, input_signature=[tf.TensorSpec((None, None), "int32")])(rows)
        np.testing.assert_allclose(got, wanted, rtol=1e-4, atol=1e-5)
    np.testing.assert_allclose(model.predict_on_batch(rows), wanted, rtol=1e-4, atol=1e-5)
    model.compile(keras.optimizers.SGD(1.0), lambda _, y: keras.ops.mean(keras.ops.square(y)))
    model.train_on_batch(rows, np.zeros(2, "float32"))
    np.testing.assert_allclose(X - table.get_weights()[0].reshape(X.shape), gradient, rtol=1e-3, atol=1e-5)


@pytest.mark.skipif(keras.backend.backend() != "tensorflow", reason="it uses no Keras 3")
@pytest.mark.parametrize("source", SOURCES, ids=range(len(SOURCES)))
def test_legacy_opt_makes_each_operation_anew(source):
    program = translation_of(source)["calls"][0]["programs"]["inference"]
    got = with_gradient(lambda x: on_tensorflow.run(program, [x])["outputs"][0])
    for a, b in zip(got, with_gradient(function_of(source)), strict=True):
        np.testing.assert_allclose(a, b, rtol=1e-5, atol=1e-6)


def test_every_allowed_operation_is_translated_and_compared():
    assert {*OPERATIONS, *allowed.DRAWS} == allowed.OPERATIONS.keys()
    text = json.dumps([translation_of(source) for source in SOURCES])
    assert {name for name in OPERATIONS if f'["{name}"' not in text} == set()


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("tf.linalg.inv(x)", "uses the operation MatrixInverse"),
        ("tf.boolean_mask(x, x > .5)", "uses the operation Where"),
        ("x[:, : tf.argmax(x[0, 0, 0])]", "a size or a place that depends on data"),
        ("tf.while_loop(lambda y: y[0, 0, 0, 0] < 9, lambda y: [2 * y], [x])[0]", "does not just count up"),
        ("tf.custom_gradient(lambda y: (y, lambda g: -g))(x)", "a gradient of its own"),
        ("x + tf.reshape(tf.numpy_function(len, [x], 'float32'), ())", "calls back into Python"),
        ("x + tf.io.decode_raw(tf.io.read_file('secret'), 'float32')", "uses the operation DecodeRaw"),
    ],
)
def test_what_is_not_pure_mathematics_on_every_backend_is_named(source, reason):
    with pytest.raises(UntranslatableError, match=reason):
        translation_of(source)
