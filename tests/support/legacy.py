"""Steps an old optimizer on given gradients."""

import tensorflow as tf
import tf_keras

import legacy_opt

K = tf_keras.backend


def make(spec):
    """From `{"class": ..., "kwargs": ...}`."""
    kwargs = dict(spec["kwargs"])
    if inner := kwargs.get("optimizer"):
        kwargs["optimizer"] = make(inner) if isinstance(inner, dict) else getattr(legacy_opt, inner)
    return getattr(legacy_opt, spec["class"])(**kwargs)


def variables_for(names, values):
    return [K.variable(value, name=name.removesuffix(":0")) for name, value in zip(names, values, strict=True)]


def run_legacy(optimizer, variables, gradients, halve_before=None):
    if tf.executing_eagerly():

        def step(grads):
            optimizer.apply_gradients(list(zip(map(tf.constant, grads), variables, strict=True)))
    else:
        feeds = [K.placeholder(variable.shape) for variable in variables]
        loss = tf.add_n([tf.reduce_sum(variable * feed) for variable, feed in zip(variables, feeds, strict=True)])
        step = K.function(feeds, [loss], updates=optimizer.get_updates(loss=loss, params=variables))
    weights = []
    for index, grads in enumerate(gradients):
        if index == halve_before:
            K.set_value(optimizer.lr, K.get_value(optimizer.lr) / 2)
        step(list(grads))
        weights.append(K.batch_get_value(variables))
    return weights
