"""Steps an old optimizer on given gradients."""

import tensorflow as tf
import tf_keras

import legacy_opt

K = tf_keras.backend

SIX = {
    "multiplier": lambda: legacy_opt.LearningRateMultiplier(
        legacy_opt.Nadam, {"head/bias": 0, "hidden/bias": 0.5}, lr=0.01
    ),
    "normalized": lambda: legacy_opt.NormalizedOptimizer(legacy_opt.AdaBound(0.01), "std"),
    "clipped": lambda: legacy_opt.ClippedOptimizer(legacy_opt.RMSprop(0.01, decay=0.5), clipnorm=0.1),
    "adabound": lambda: legacy_opt.AdaBound(0.01, gamma=0.5),
    "adamw": lambda: legacy_opt.AdamW({"head/kernel:0": (0.1, 0.5)}, learning_rate=0.01),
    "lars": lambda: legacy_opt.LARSOptimizer(0.1, eeta=0.1),
}
OPTIMIZERS = {
    **SIX,
    **{name: getattr(legacy_opt, name) for name in "SGD RMSprop Adagrad Adadelta Adam Adamax Nadam".split()},
    **{name: getattr(legacy_opt, name) for name in "LAMB RectifiedAdam AdaBelief".split()},
    "SGDW": lambda: legacy_opt.SGDW(0.01, momentum=0.5),
    "addons.AdamW": lambda: legacy_opt.addons.AdamW(0.01),
    "Lookahead": lambda: legacy_opt.Lookahead(tf_keras.optimizers.legacy.Adam(0.01), 2),
    "MovingAverage": lambda: legacy_opt.MovingAverage(tf_keras.optimizers.legacy.SGD(0.1, 0.5)),
}


def network():
    seeded = {"kernel_initializer": tf_keras.initializers.RandomNormal(seed=1), "bias_initializer": "ones"}
    return tf_keras.Sequential(
        [
            tf_keras.layers.Dense(4, "tanh", input_shape=(3,), name="hidden", **seeded),
            tf_keras.layers.Dense(2, name="head", **seeded),
        ]
    )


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
