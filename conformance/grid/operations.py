"""Every function on the Lambda allow-list, on ranks 1 to 4, with negative axes, and on integers."""

import re
from collections.abc import Iterator

from conformance.design import Form, Values
from conformance.grid.cell import Cell

RANKS = {1: Form.SCALAR, 2: Form.VECTOR, 3: Form.SEQUENCE, 4: Form.IMAGE}
"""By the rank with the batch axis."""


def _under(prefix: str, names: str) -> list[str]:
    return [f"{prefix}{name}" for name in names.split()]


_ON_ANY = [
    *_under("K.", "abs batch_flatten cast_to_floatx flatten identity ones_like round sign square stop_gradient"),
    *_under("K.", "transpose zeros_like relu"),
    *_under("tf.", "abs convert_to_tensor identity negative ones_like round sign square stop_gradient zeros_like"),
    *_under("tf.", "transpose squeeze nn.relu nn.relu6 to_float to_int32 image.per_image_standardization"),
    "abs",
]
_ON_REAL = [
    *_under("K.", "cos elu exp hard_sigmoid log sigmoid sin softmax softplus softsign sqrt tanh l2_normalize"),
    *_under("tf.", "atan cos cosh exp floor sigmoid sin sinh tan tanh norm"),
    *_under("tf.math.", "ceil erf expm1 reciprocal"),
    *_under("tf.nn.", "elu gelu leaky_relu log_softmax selu silu swish softmax softplus softsign l2_normalize"),
]
_ON_POSITIVE = _under("tf.", "acos asin sqrt math.log math.log1p math.rsqrt log")
_ALONG_ANY = [
    *_under("K.", "all any argmax argmin cumsum expand_dims max mean min prod std sum var"),
    *_under("tf.", "argmax argmin cumsum expand_dims reduce_max reduce_mean reduce_min reduce_prod reduce_sum"),
]
_ALONG_REAL = [
    *_under("K.", "l2_normalize logsumexp softmax"),
    *_under("tf.", "norm reduce_logsumexp math.reduce_std math.reduce_variance nn.l2_normalize nn.softmax"),
    "tf.nn.log_softmax",
]
_BINARY = [
    *_under("K.", "equal greater greater_equal less less_equal maximum minimum not_equal"),
    *_under("tf.", "equal greater greater_equal less less_equal maximum minimum not_equal add divide multiply"),
    *_under("tf.", "subtract truediv div math.floordiv math.floormod math.squared_difference"),
]
_ANY_RANK = """
x + 1 | 2 - x | x * -3 | x / 2 | 7 / x | x // 3 | x % 3 | x % -2 | x ** 2 | -x | x > 1 | x <= x[:1]
~(x > 1) | (x > 1) & (x < 4) | x[..., ::-1] | x[..., None] | x[None] | x[..., -1] | x[..., 1:-1] | x[..., -9:9:2]
tf.abs(tf.signal.fft(tf.cast(x, tf.complex64))) | tf.math.angle(tf.signal.fft2d(tf.complex(x, x * x)))
tf.math.real(tf.signal.ifft(tf.complex(x, x * x))) | tf.math.imag(tf.math.conj(tf.signal.ifft2d(tf.complex(x, x * x))))
tf.signal.irfft(tf.signal.rfft(x) * tf.signal.rfft(x)) | tf.abs(tf.signal.stft(x, 3, 1))
K.pow(x, 2) | tf.pow(x, 3) | K.clip(x, -1, 2) | K.clip(x, 2, 1) | K.clip(x, 0, None) | tf.clip_by_value(x, -1, 2)
K.cast(x, 'int32') | K.cast(x, 'bool') | tf.cast(x, tf.float64) | K.cast(x, K.dtype(x)) | K.cast(x > 0, K.floatx())
K.round(K.round(K.cast(x, 'float32') * 2) / 2) | K.relu(x, 0.1, 1.5) | K.relu(x, threshold=1) | K.elu(x, 0.3)
K.concatenate([x, x * 2]) | K.concatenate([x, x * 2], 0) | K.concatenate([x, x * 2], -2) | tf.concat([x, x * 2], -1)
K.stack([x, x * 2]) | K.stack([x, x * 2], -1) | tf.stack([x, x * 2], -2) | tf.add_n([x, x]) | sum([x, x])
K.reverse(x, -1) | K.reverse(x, [0]) | tf.reverse(x, [-1]) | tf.roll(x, -1, -1) | tf.roll(x, [1, 2], [0, -1])
K.repeat_elements(x, 2, -1) | K.repeat_elements(x, 2, 1) | tf.repeat(x, 2, -1) | tf.repeat(x, 2) | K.tile(x, 2)
K.tile(x, [2] * K.ndim(x)) | K.tile(x, [1, 2]) | tf.tile(x, [2] * len(x.shape)) | K.squeeze(x[..., :1], -1)
tf.squeeze(x[..., :1], -1) | K.reshape(x, (-1, 2)) | tf.reshape(x, [tf.shape(x)[0], -1]) | K.gather(x, [1, 0, 1])
tf.gather(x, [2, 0], axis=-1) | tf.gather(x, 1, axis=-1) | tf.split(x, 2, -1)[1] | tf.split(x, [1, -1], -1)[1]
tf.unstack(x, axis=-1)[-1] | tf.cumsum(x, -1, True, True) | K.cumsum(x) | K.argmax(x) | tf.argmax(x) | K.expand_dims(x)
K.one_hot(K.cast(K.abs(x), 'int32'), 3) | tf.one_hot(tf.cast(x, 'int32'), 3, 2.0, -1.0, 0) | K.switch(x > 1, x, -x)
tf.where(x > 1, x, -x) | tf.where(x > 1, x, 0) | tf.compat.v1.where(x > 1, x, -x) | K.switch(K.sum(x) > 0, x, -x)
tf.logical_and(x > 0, x < 2) | tf.logical_or(x > 1, tf.logical_not(x > -1)) | tf.reduce_all(x > -2, -1)
tf.reduce_any(x > 1, -1, True) | tf.math.divide_no_nan(x, tf.round(x)) | tf.atan2(x, x[:1]) | x + K.epsilon()
x * K.cast(K.shape(x)[-1], K.dtype(x)) | x + tf.cast(tf.size(x), x.dtype) | x + tf.ones(tf.shape(x), x.dtype)
x + tf.zeros(tf.shape(x)) | x + tf.fill(tf.shape(x), 2) | x * K.constant(2.5) | x * tf.constant(2)
x + tf.cast(tf.range(tf.shape(x)[-1]), x.dtype) | tf.broadcast_to(x[:1], tf.shape(x)) | tf.pad(x, [[1, 2]] * K.ndim(x))
tf.pad(x, [[1, 2]] * K.ndim(x), 'REFLECT') | tf.pad(x, [[1, 2]] * K.ndim(x), 'SYMMETRIC')
tf.pad(x, [[1, 0]] * K.ndim(x), constant_values=3) | tf.slice(x, [1] * K.ndim(x), [-1] * K.ndim(x))
tf.nn.leaky_relu(x, 0.3) | tf.nn.gelu(x, True) | tf.norm(x, 1, -1) | tf.norm(x, np.inf, -1, True)
tf.nn.l2_normalize(x, -1, 0.5) | K.l2_normalize(x * 1e-7, -1) | K.log(K.abs(x)) | K.sqrt(x * 0 - 1) | K.softplus(x * 50)
x * max(1, 2) * min(3, 4) * int(2.5) * len(tuple(list(K.int_shape(x)))) | x * float(np.prod([1, 2])) * np.float32(2)
x * np.sqrt(2) * np.cos(1) * np.sin(1) * np.exp(1) * np.log(2) * np.log10(3) * np.log2(3) * np.power(2.0, 2)
x * math.ceil(1.5) * math.floor(2.5) * math.exp(1) * math.log(3) * math.pow(2, 2) * math.sqrt(2) | x * np.asarray(2)
x + 0 * K.random_normal(K.shape(x)) + 0 * K.random_uniform(K.shape(x))
x + 0 * tf.random.normal(tf.shape(x)) + 0 * tf.random.uniform(tf.shape(x))
"""
_FROM_RANK_2 = """
K.dot(x, K.constant(np.reshape(np.array([1.0, 2, 3, 4, 5, 6, 7, 8]), (4, 2)))) | x * K.int_shape(x)[-1]
K.batch_dot(x, x * 2, 1) | K.batch_dot(x, x * 2, -1) | K.batch_dot(x, x * 2, K.ndim(x) - 1) | tf.matmul(x, x, True)
tf.matmul(x, x, transpose_b=True) | tf.tensordot(x, x, [[-1], [-1]]) | x @ tf.linalg.matrix_transpose(x)
tf.einsum('...i,...i->...', x, x) | tf.nn.bias_add(x, [1.0, 2.0, 3.0, 4.0]) | tf.norm(x, axis=[-2, -1])
K.switch(K.batch_flatten(x)[:, 0] > 0, x, -x) | tf.where(K.batch_flatten(x)[:, 0] > 0, x, -x)
"""
_ONE_RANK = {
    2: """
K.repeat(x, 3) | K.permute_dimensions(x, (1, 0)) | tf.einsum('bi,bj->bij', x, x) | K.dot(x, K.transpose(x))
K.batch_dot(x, x * 2)
""",
    3: """
K.temporal_padding(x) | K.temporal_padding(x, (0, 2)) | K.permute_dimensions(x, (0, 2, 1)) | tf.transpose(x, [2, 0, 1])
tf.image.resize(x, (3, 7)) | tf.gather(x, tf.argmax(x, 1), batch_dims=1) | K.batch_dot(x, x[:, 0], [2, 1])
K.dot(x[:, 0], K.permute_dimensions(x, (0, 2, 1))) | K.batch_dot(x, K.permute_dimensions(x, (0, 2, 1)))
""",
    4: """
K.spatial_2d_padding(x) | K.spatial_2d_padding(x, ((0, 1), (2, 0)), 'channels_first')
K.resize_images(x, 2, 3, 'channels_last') | K.resize_images(x, 2, 3, 'channels_last', 'bilinear')
K.resize_images(x, 3, 2, 'channels_first') | tf.image.resize(x, (8, 4)) | tf.image.resize(x, (3, 7), 'nearest')
tf.image.resize(x, (8, 4), 'bicubic') | tf.image.resize(x, (3, 4), 'area') | tf.image.resize(x, (3, 2), antialias=True)
tf.image.resize(x, (9, 9), preserve_aspect_ratio=True) | tf.image.resize_images(x, (8, 4))
tf.image.resize_images(x, (8, 4), 1) | tf.image.resize_images(x, (8, 4), method=2)
tf.image.resize_images(x, (8, 4), align_corners=True) | tf.image.resize_bilinear(x, (8, 4), True)
tf.image.resize_nearest_neighbor(x, (8, 4), True) | tf.image.resize_nearest_neighbor(x, (7, 9))
tf.compat.v1.image.resize_bilinear(x, (8, 4), half_pixel_centers=True) | tf.compat.v1.image.resize(x, (8, 4))
tf.image.rgb_to_grayscale(x[..., :3]) | tf.image.grayscale_to_rgb(x[..., :1]) | tf.nn.depth_to_space(x, 2)
K.pool2d(x, (3, 2), (2, 1), 'same', pool_mode='avg') | tf.nn.max_pool(x, [1, 3, 3, 1], [1, 2, 2, 1], 'SAME')
tf.nn.avg_pool(x, [1, 2, 2, 1], [1, 1, 1, 1], 'VALID')
tf.image.extract_patches(x, [1, 2, 3, 1], [1, 2, 1, 1], [1, 1, 1, 1], 'SAME')
tf.depth_to_space(x, 2) | tf.nn.space_to_depth(x[:, :4], 2) | tf.space_to_depth(x[:, :4], 2)
tf.nn.local_response_normalization(x) | tf.nn.lrn(x, 1, 2.0, 0.5, 0.75) | K.permute_dimensions(x, (0, 3, 1, 2))
""",
}


def _split(text: str) -> list[str]:
    return [source for source in re.split(r" \| |\n", text) if source]


def _expressions(rank: int, values: Values) -> Iterator[str]:
    is_real = values is Values.REAL
    yield from (f"{name}(x)" for name in _ON_ANY + (_ON_REAL if is_real else []))
    yield from (f"{name}(K.sigmoid(x))" for name in (_ON_POSITIVE if is_real else []))
    for name in _ALONG_ANY + (_ALONG_REAL if is_real else []):
        yield f"{name}(x, axis={-2 if rank > 2 else -1})"
        if re.search(r"\.(reduce_\w+|all|any|max|mean|min|prod|std|sum|var|logsumexp)$", name):
            yield f"{name}(x, axis={list(range(-rank + 1, 0)) or None}, keepdims=True)"
    yield from (f"{name}(x, x[:1])" for name in _BINARY)
    yield from _split(_ANY_RANK + (_FROM_RANK_2 if rank > 1 else "") + _ONE_RANK.get(rank, ""))


def operation_cells() -> Iterator[Cell]:
    """As a Lambda on each rank, and at rank 3 also on the bare tensor, of which tf.keras makes op layers."""
    for rank, form in RANKS.items():
        for values in (Values.REAL, Values.INTEGERS) if rank in (2, 4) else (Values.REAL,):
            for source in _expressions(rank, values):
                yield Cell(f"L.Lambda(lambda x: {source})", form, values, trains=False)
    for rank in (3, 4):
        for source in _expressions(rank, Values.REAL) if rank == 3 else _split(_ONE_RANK[rank]):
            yield Cell(f"lambda x: {source}", RANKS[rank], trains=False, apart="op layers")


_KINKED = """
K.clip(x, -0.5, 0.5) | K.maximum(x, 0.0) | K.maximum(K.relu(x), 0.0) | tf.minimum(x, x[:, :1]) | K.abs(K.relu(x))
K.stop_gradient(x) * x | K.round(x) + x | K.sign(x) * x | x[:, -1] | x[:, ::-1] * 2 | K.switch(x > 0, x, 0.1 * x) | x
K.batch_dot(x, x, 2) | K.max(K.relu(x), -1, True) | K.sqrt(K.relu(x) + 0.1) | K.mean(x, 1) | x / 127.5 - 1
K.concatenate([x, -x]) | K.permute_dimensions(x, (0, 2, 1)) | tf.clip_by_value(K.relu(x), 0, 1)
K.pow(K.abs(x) + 1, 0.7)
"""


def differentiable_cells() -> Iterator[Cell]:
    """Lambdas that keep the batch axis and have a gradient, to be trained through."""
    unary = _under("K.", "abs elu hard_sigmoid relu sigmoid sin softmax softplus softsign square tanh")
    unary += _under("tf.nn.", "gelu leaky_relu log_softmax relu6 selu swish")
    reductions = [*_under("K.", "logsumexp max mean min prod std sum var"), "tf.norm", "tf.reduce_max"]
    sources = [f"{name}(x)" for name in unary]
    sources += [f"{name}(x, axis=-1)" for name in ("K.l2_normalize", "K.cumsum", "tf.nn.l2_normalize")]
    sources += [f"{name}(x, axis=1, keepdims=True)" for name in reductions]
    yield from (Cell(f"L.Lambda(lambda x: {source})", Form.SEQUENCE) for source in sources + _split(_KINKED))
    yield Cell("L.Lambda(lambda x, scale: x * scale, arguments={'scale': 2.0})", Form.SEQUENCE)
    yield Cell("L.Lambda(lambda x: K.sum(x, 1), output_shape=lambda s: (s[0], s[2]))", Form.SEQUENCE)
    yield Cell("L.Lambda(lambda x: K.abs(x[0] - x[1]), output_shape=(4,))", Form.VECTOR, inputs=2)
    for source in ("x * 2 + 1", "tf.nn.tanh(x)", "x[:, -1]", "tf.reduce_mean(x, 1)", "tf.concat([x, x], -1)"):
        yield Cell(f"lambda x: {source}", Form.SEQUENCE)
