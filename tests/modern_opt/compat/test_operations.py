"""Each translated function against the real one of TensorFlow or tf_keras, on any backend."""

import ast
import functools

import keras
import numpy as np
import pytest
import tensorflow as tf

from legacy_opt.files.config import functions
from legacy_opt.files.config.tree import Layer
from legacy_opt.files.expressions import allowed
from legacy_opt.files.supplied import NOTHING
from legacy_opt.loading.expression import evaluate
from modern_opt import compat
from modern_opt.compat.expression import RANDOM_OPERATIONS
from modern_opt.compat.operations import OPERATIONS
from tests.support.bytecode import lambda_config
from tests.support.rules import release

X = np.random.default_rng(0).uniform(0.1, 0.9, (2, 4, 4, 4)).astype("float32")
UNARY = [f"K.{name}" for name in (
    "abs batch_flatten cast_to_floatx cos elu exp flatten hard_sigmoid identity log ones_like round sigmoid sign sin "
    "softmax softplus softsign spatial_2d_padding sqrt square stop_gradient tanh transpose zeros_like"
).split()]  # fmt: skip
UNARY += [f"tf.{name}" for name in (
    "abs acos asin atan ceil convert_to_tensor cos cosh erf exp expm1 floor identity log log1p negative norm ones_like "
    "reciprocal round rsqrt sigmoid sign sin sinh sqrt square stop_gradient tan tanh zeros_like nn.elu nn.gelu "
    "nn.leaky_relu nn.local_response_normalization nn.log_softmax nn.relu nn.relu6 nn.selu nn.silu nn.softmax "
    "nn.softplus nn.softsign image.per_image_standardization").split()]  # fmt: skip
REDUCTIONS = [
    f"K.{name}"
    for name in "argmax argmin cumsum expand_dims l2_normalize logsumexp max mean min prod std sum var".split()
]
REDUCTIONS += [f"tf.reduce_{name}" for name in "logsumexp max mean min prod std sum variance".split()]
REDUCTIONS += ["tf.argmax", "tf.argmin", "tf.expand_dims", "tf.nn.l2_normalize"]
BINARY = [
    f"{module}.{name}"
    for module in ("K", "tf")
    for name in "equal greater greater_equal less less_equal maximum minimum not_equal pow".split()
]
BINARY += [
    f"tf.{name}"
    for name in "add atan2 divide divide_no_nan floordiv floormod multiply squared_difference subtract truediv".split()
]
OTHERS = """
K.all(x > 0.2, axis=1) | K.any(x > 0.8, 1) & ~tf.reduce_all(x > 0.5, 1)
tf.logical_or(tf.logical_and(x < 0.5, x >= 0.2), tf.logical_not(tf.reduce_any(x <= 0.8, 1, keepdims=True)))
K.batch_dot(x[:, 0], x[:, 1], axes=(1, 2)) + K.batch_dot(x[:, 0], x[:, 1]) + K.dot(x[:, 0], x[0, 0])
K.batch_dot(x[:, 0, 0], x[:, 1], axes=1) + K.batch_dot(x[:, 0, 0], x[:, 1, 0], 1)
K.cast(K.clip(x * 9, 2, 5), "int32") % 3 + tf.cast(tf.clip_by_value(x * 9, 1, 6), tf.int32) // 2
K.concatenate([x, K.reverse(x, 1)], 1) + tf.concat([tf.reverse(x, [2]), tf.roll(x, 1, 2)], axis=1)
x + K.constant([1, 2, 3, 4]) + tf.constant(2.0, shape=[4]) + tf.ones([4]) + tf.zeros([4]) + tf.fill([4], 2.0)
K.cast(x, K.dtype(x)) * K.ndim(x) * len(K.int_shape(x)) * float(max(x.shape[1], 2)) * min(1, abs(-3)) * int(2.5)
K.mean(K.cast(x * 9 - 5, "int32"), 1) + tf.reduce_mean(K.cast(x * 9, "int32"), [1, 2], True)[:, 0]
K.gather(x, [1, 0]) + tf.gather(x, [0, 0, 1, 3], axis=2)
tf.gather(x, tf.argmax(x, 1), batch_dims=1)
tf.gather(x, tf.argmax(x, 1)[:, 0, :3], axis=2, batch_dims=1)
tf.gather(x, tf.argmax(x, 3), axis=-1, batch_dims=2)
tf.gather(x, tf.argmax(x, 1)[:, 0, 0], batch_dims=1) + tf.gather(x, tf.argmax(x, 2), batch_dims=-1)[:, 0]
tf.norm(x - 0.5, np.inf, -1, True)[..., 0] + tf.norm(x - 0.5, 3, 1) + tf.norm(x, 0.5) + tf.norm(x - 0.5, 1, 2)
tf.norm(x - 0.5, 1, [1, 2]) + tf.norm(x - 0.5, np.inf, (-1, 1)) + tf.norm(x, "fro", [1, 3])
tf.norm(x - 0.5, 2, [1, -1], True) + tf.norm(x - 0.5, 1, [3, 1], True)
K.one_hot(K.argmax(x), 4) + tf.one_hot(tf.argmax(x, 1), 4, 2.0, 0.5)
K.permute_dimensions(x, (0, 2, 1, 3)) + tf.transpose(x, [0, 3, 1, 2])
K.relu(x - 0.5, alpha=0.1, max_value=0.3) + K.switch(x[:, 0, 0] > 0.5, x, -x) + tf.where(x > 0.5, x, 0)
K.switch(x[0, 0, 0] > 0.5, x, -x)
K.argmax(K.round(x - 0.5)) + 4 * tf.argmin(K.round(x - 0.5), -1)
K.pool2d(x, (3, 2), (2, 1), "same", pool_mode="avg") + K.pool2d(x, (2, 2), (2, 1), "same", None, "max")
tf.nn.max_pool(x, [1, 3, 3, 1], [1, 2, 2, 1], "SAME") + tf.nn.avg_pool2d(x, 2, 2, "VALID")
tf.image.extract_patches(x, [1, 2, 3, 1], [1, 3, 1, 1], [1, 2, 1, 1], "SAME")
tf.extract_image_patches(x, ksizes=[1, 2, 2, 1], strides=[1, 2, 1, 1], rates=[1, 1, 2, 1], padding="VALID")
K.repeat(x[:, 0, 0], 8) + K.repeat_elements(x[:, 0], 2, 1)
K.tile(x, 2) + K.tile(x, [1, 2])
K.tile(x[:, 0], [1, 2, 1]) + K.temporal_padding(x[:, 0], (1, 3))
tf.tile(x, [1, 2, 1, 1]) + tf.repeat(x, 2, axis=1) + tf.pad(x, [[0, 0], [3, 1], [0, 0], [0, 0]], "REFLECT")
K.reshape(x, (K.shape(x)[0], -1)) + tf.reshape(x, tf.stack([tf.shape(x)[0], np.prod(tuple(x.shape[1:]))]))
K.resize_images(x, 2, 3, "channels_last", "bilinear")
tf.image.resize(x, (8, 12)) + tf.image.resize(x, [8, 12], "nearest")
tf.compat.v1.image.resize_bilinear(x, (7, 3), align_corners=True) + tf.image.resize_images(x, (7, 3), method=1)
tf.compat.v1.image.resize_bilinear(x, (7, 3), half_pixel_centers=True)
tf.compat.v1.where(x[:, 0, 0, 0] > 0.5, x, 2 * x)
K.switch(x[:, 0, 0, 0] > 0.5, x, -x)  # TensorFlow 1
K.batch_dot(x, x + 1, 3) + K.batch_dot(x[:, 0], x, [2, 2])[..., None]  # TensorFlow 1
K.batch_dot(x[:, 0], x[:, 1], (-1, -1)) + K.batch_dot(x[:, 0], x[:, 0, 0])[:, None]  # TensorFlow 1
K.batch_dot(x[:, 0, 0], x[:, 1, 0], 1) + K.batch_dot(x[:, 0, 0], x[:, 1])  # TensorFlow 1
K.batch_dot(x, x[:, 0], (3, 1))
K.resize_images(x, 2, 3, "channels_last", "bilinear")  # TensorFlow 1
tf.image.per_image_standardization(x)  # TensorFlow 1
tf.image.per_image_standardization(tf.cast(x * 255, "uint8"))  # TensorFlow 1
tf.linalg.transpose(x) * tf.cast(tf.size(x), "float32") + tf.cast(tf.div(tf.cast(x * 9 - 4, "int32"), 2), "float32")
K.squeeze(x[:, :1], 1) + tf.squeeze(x[:, 1:2], [1]) + tf.slice(x, [0, 1, 0, 0], [-1, 1, 4, -1])[:, 0]
K.stack(list(tf.unstack(x, axis=1)), 2) + tf.add_n([x, x]) + sum([x, x]) + tf.broadcast_to(x[:1], [2, 4, 4, 4])
tf.split(x, [1, -1], 3)[1] + tf.cumsum(x, 2, exclusive=True, reverse=True)[..., 1:] + tf.cast(tf.range(3), "float32")
tf.einsum("bijk,bikl->bijl", x, x) + tf.matmul(x, x, transpose_b=True) + x @ x + tf.tensordot(x, x[0, 0], 1)
tf.abs(tf.signal.fft(tf.cast(x, tf.complex64))) + tf.math.angle(tf.signal.fft2d(tf.complex(x, 1 - x**2)))
tf.math.real(tf.signal.ifft(tf.complex(x, -x**2))) + tf.math.imag(tf.math.conj(tf.signal.ifft2d(tf.complex(x**2, x))))
tf.signal.irfft(tf.signal.rfft(x) * tf.spectral.rfft(x[:, :1])) + tf.signal.irfft(tf.signal.rfft(x, [6]), [4])
tf.abs(tf.signal.stft(K.batch_flatten(x), 7, 3)) + tf.abs(tf.signal.stft(K.batch_flatten(x), 6, 3, 8))[:, :1]
tf.nn.space_to_depth(tf.nn.depth_to_space(x, 2) ** 2, 4)
tf.image.resize(tf.cast(tf.abs(x) * 50, tf.uint8), (3, 2), antialias=True)
tf.nn.max_pool2d(x, 2, 2, "SAME", data_format=None)
tf.image.rgb_to_grayscale(tf.cast(tf.abs(x[..., :3]) * 50, tf.uint8))
tf.compat.v1.nn.avg_pool(x, [1, 3, 2, 1], [1, 2, 1, 1], "SAME", data_format="NHWC")
tf.math.angle(tf.dtypes.complex(x, x * x))
tf.image.grayscale_to_rgb(tf.image.rgb_to_grayscale(tf.nn.bias_add(x[..., :3], [1.0, 2.0, 3.0])))
K.max(x, [1, 2], True) + K.min(x, -1)[:, None] + K.max(x)  # Theano
x[::-1, None, ..., 3:0:-2] * np.array([1, 2]) + np.reshape(np.asarray([1.0, 2.0]), [1, 2]) + np.float32(2)
x * np.cos(1) * np.sin(1) * np.exp(1) * np.log(2) * np.log10(3) * np.log2(3) * np.power(2.0, 2) * np.sqrt(2)
x * math.ceil(1.5) * math.floor(2.5) * math.exp(1) * math.log(3) * math.pow(2, 2) * math.sqrt(2) + K.epsilon()
""".strip().splitlines()
# The sizes of the first two axes are unknown while a model is built.
ON_SIZES = """
K.reshape(x, (K.shape(x)[0], K.shape(x)[1] * 2, 2, 4))
K.reshape(x, K.concatenate([K.shape(x)[:2], [16]]))
K.reshape(x, [-1, K.prod(K.shape(x)[2:])])
tf.reshape(x, [tf.reduce_prod(tf.shape(x)[:2]), 16])
tf.reshape(x, tf.stack([tf.shape(x)[0], tf.shape(x)[1], -1]))
tf.reshape(x, [tf.cast(tf.shape(x)[0], tf.int32), -1])
x + tf.ones(tf.shape(x)) + tf.zeros([tf.shape(x)[0], 1, 1, 1]) + tf.fill(tf.shape(x), 2.0)
K.sum(x, 1) / K.cast(K.shape(x)[1], "float32") + K.sqrt(K.cast_to_floatx(K.shape(x)[0]))
K.tile(x[:1], [K.shape(x)[0], 1, 1, 1]) + tf.broadcast_to(x[:1], tf.shape(x))
K.repeat(x[:, 0, 0], K.shape(x)[1]) + tf.repeat(x[:, :1, 0], tf.shape(x)[1], axis=1)
x[:, :, 0, 0] + tf.cast(tf.range(tf.shape(x)[1]), "float32")
x[:, K.shape(x)[1] - 1] + tf.slice(x, [0, 0, 0, 0], [tf.shape(x)[0], 1, -1, -1])[:, 0]
x[:, : K.shape(x)[1] // 2]
tf.gather(x, tf.argmax(x, 1), batch_dims=1)
tf.gather(x, tf.argmax(x, 3), axis=3, batch_dims=2) + tf.norm(x, 2, [-2, -1], True)
K.argmax(x, 1) * 0 + K.cast(K.shape(x)[1], "int64")
tf.pad(x, [[0, 0], [0, tf.shape(x)[1]], [0, 0], [0, 0]])
tf.image.resize(x, [tf.shape(x)[1] * 2, 8])
tf.compat.v1.image.resize_bilinear(x, tf.shape(x)[1:3] * 2)
K.resize_images(x, 2, 2, "channels_last")
tf.image.resize(x, tf.shape(x)[1:3] // [2, 1] + 1)
tf.image.resize(x, tf.stack([tf.shape(x)[1], 3]) + tf.shape(x)[2:])
x * K.cast(2 * K.shape(x) + [1, 2, 3, 4], "float32") + K.cast(K.shape(x) * tf.constant([1, 0, 1, 0]), "float32")
x * K.cast(K.shape(x) / 8, "float32") + K.cast(K.shape(x) - K.shape(x)[1], "float32")
tf.squeeze(x[:, :, :1]) + tf.squeeze(x[..., :1], []) + tf.squeeze(x[..., 0])
K.reshape(x, [-1] + list(K.int_shape(x)[2:]) + [1] * 2)
""".strip().splitlines()
SOURCES = (
    [f"{name}(x)" for name in UNARY]
    + [f"{name}(x, axis=2)" for name in REDUCTIONS]
    + [f"{name}(x, x[:, :1])" for name in BINARY]
    + OTHERS
)


@functools.cache
def recovered(source):
    origin = release(
        {"TensorFlow 1": "keras 2.2.4", "Theano": "theano 2.2.4"}.get(source.partition("# ")[2], "tf 2.15")
    )
    return functions.recover_lambda(Layer("Lambda", lambda_config(f"lambda x: {source}")), origin, NOTHING)


@pytest.mark.parametrize("source", SOURCES)
def test_equals_the_real_function(source):
    steps = recovered(source).steps
    got = keras.ops.convert_to_numpy(compat.Expression(steps)(X))
    np.testing.assert_allclose(got, evaluate(steps, tf.constant(X)), rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("source", ON_SIZES)
def test_sizes_may_be_unknown_in_a_compiled_model(source):
    steps, inputs = recovered(source).steps, keras.Input((None, 4, 4))
    got = keras.Model(inputs, compat.Expression(steps)(inputs)).predict_on_batch(X)
    np.testing.assert_allclose(got, evaluate(steps, tf.constant(X)), rtol=1e-4, atol=1e-5)


def test_an_exclusive_sum_keeps_small_values_beside_a_large_one():
    layer = compat.Expression(recovered("tf.cumsum(x, 1, exclusive=True)").steps)
    assert keras.ops.convert_to_numpy(layer(np.array([[1, 2**30, 2]], "float32"))).tolist() == [[0, 1, 2**30]]


def test_every_allowed_function_is_translated_and_compared():
    assert {*OPERATIONS, *RANDOM_OPERATIONS} >= allowed.FUNCTIONS
    compared = {name for source in SOURCES for name in allowed.FUNCTIONS if f'["{name}"' in recovered(source).steps}
    assert allowed.FUNCTIONS - compared == allowed.RANDOM


@pytest.mark.parametrize("source", OTHERS)
def test_the_shown_source_is_python(source):
    assert isinstance(ast.parse(recovered(source).source).body[-1], ast.Expr)


@pytest.mark.parametrize(
    ("source", "mean", "deviation"),
    [
        ("K.random_normal(K.shape(x), 2.0, 3.0)", 2.0, 3.0),
        ("tf.random.uniform(tf.shape(x), 1, maxval=4)", 2.5, 0.75**0.5),
    ],
)
def test_random_draws_are_fresh_and_have_their_distribution(source, mean, deviation):
    keras.utils.set_random_seed(0)
    layer = compat.Expression(recovered(source).steps)
    first, second = (keras.ops.convert_to_numpy(layer(np.zeros((200, 200), "float32"))) for _ in range(2))
    assert not np.array_equal(first, second)
    np.testing.assert_allclose([first.mean(), first.std()], [mean, deviation], atol=0.06)


def test_an_unknown_operation_is_refused():
    with pytest.raises(ValueError, match=r"os\.system"):
        compat.Expression('{"steps": [["os.system", ["true"], {}]], "result": null}')
