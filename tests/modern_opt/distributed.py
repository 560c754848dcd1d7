"""Trains under one engine of distribution, and prints how far that is from one device on the whole batch.

Devices must be set up before anything else runs, so this is a program.
"""

import json
import sys

ENGINE = sys.argv[1]
if ENGINE != "jax":
    import tensorflow as tf

    if ENGINE == "mirrored":
        tf.config.set_logical_device_configuration(
            tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * 2
        )
    STRATEGY = (
        tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
        if ENGINE == "mirrored"
        else tf.distribute.MultiWorkerMirroredStrategy()
    )

import keras  # noqa: E402
import numpy as np  # noqa: E402

from tests.support.optimizers import OPTIMIZERS, small_model  # noqa: E402

RANDOM = np.random.default_rng(0)
X, T = RANDOM.integers(0, 6, (8, 3)), RANDOM.normal(size=(8, 2)).astype("float32")
STEPS = 3
FAST = set()
if ENGINE != "jax":
    from modern_opt.core import fast_path

    fast_path.MIN_PARAMETERS = 0


def fitted(make, eagerly=False):
    model = small_model(embedding=True)
    model.compile(make(), "mse", run_eagerly=eagerly)
    model.fit(X, T, batch_size=8, epochs=STEPS, shuffle=False, verbose=0)
    return model


def with_mirrored(make):
    with STRATEGY.scope():
        return fitted(make)


def with_workers(make):
    start, half = small_model(embedding=True).get_weights(), slice(STRATEGY.cluster_resolver.task_id, None, 2)
    with STRATEGY.scope():
        model = small_model(embedding=True)
        model.set_weights(start)
        model.optimizer = make()
        model.optimizer.build(model.trainable_variables)

    def step():
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean((model(X[half]) - T[half]) ** 2) / 2
        model.optimizer.apply(tape.gradient(loss, model.trainable_variables), model.trainable_variables)

    function = tf.function(lambda: STRATEGY.run(step))
    for _ in range(STEPS):
        function()
    graph = str(function.get_concrete_function().graph.as_graph_def())
    FAST.update(mark for mark in ("ResourceApplyAdam", "_XlaMustCompile") if mark in graph)
    return model


def with_jax(make):
    assert len(keras.distribution.list_devices()) == 2
    with keras.distribution.DataParallel().scope():
        return fitted(make)


def lifted():
    import legacy_opt
    import migration

    return migration.lift(lambda: legacy_opt.Adam(0.01, epsilon=1e-3))


OPTIMIZERS["lifted"] = lifted
results = {}
for name in sys.argv[2:]:
    alone, together = fitted(OPTIMIZERS[name], eagerly=ENGINE != "jax"), globals()[f"with_{ENGINE}"](OPTIMIZERS[name])
    distance = max(float(np.abs(a - b).max()) for a, b in zip(alone.get_weights(), together.get_weights(), strict=True))
    results[name] = {"distance": distance, "steps": int(together.optimizer.iterations.numpy()), "fast": sorted(FAST)}
    FAST.clear()
print(json.dumps(results))
