import tensorflow as tf

from legacy_opt.addons.common import register


@register
def gelu(x: tf.Tensor) -> tf.Tensor:
    return tf.nn.gelu(x, approximate=True)


@register
def hardshrink(x: tf.Tensor) -> tf.Tensor:
    return tf.where(tf.abs(x) > 0.5, x, 0.0)


@register
def lisht(x: tf.Tensor) -> tf.Tensor:
    return x * tf.tanh(x)


@register
def mish(x: tf.Tensor) -> tf.Tensor:
    return x * tf.tanh(tf.math.softplus(x))


@register
def snake(x: tf.Tensor) -> tf.Tensor:
    return x + (1 - tf.cos(2 * x)) / 2


@register
def softshrink(x: tf.Tensor) -> tf.Tensor:
    return x - tf.clip_by_value(x, -0.5, 0.5)


@register
def tanhshrink(x: tf.Tensor) -> tf.Tensor:
    return x - tf.tanh(x)
