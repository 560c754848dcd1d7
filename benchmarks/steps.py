"""One optimizer step in `tf.function`, on ResNet-50's 214 tensors and on a large embedding table."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf
import tf_keras

import legacy_opt
import migration
import modern_opt
from benchmarks.measuring import heading, interleaved, row, seconds
from benchmarks.tensors import Shapes, keras_variable, random_values, resnet_shapes

ROUNDS = 41
Step = Callable[[], object]
fused, stock = tf_keras.optimizers.legacy, keras.optimizers


def _variable(optimizer: Any, path: str, value: np.ndarray) -> Any:
    return keras_variable(path, value) if isinstance(optimizer, stock.Optimizer) else tf.Variable(value, name=path)


def make_step(optimizer: Any, shapes: Shapes, grads: Sequence[Any] = (), *, jit_compile: bool = False) -> Step:
    """A step that has not been traced yet. Each has its own gradients, so that none finds them in the cache."""
    variables = [
        _variable(optimizer, path, value) for (path, _), value in zip(shapes, random_values(shapes, 0), strict=True)
    ]
    grads = grads or [tf.constant(value) for value in random_values(shapes, 1)]
    if isinstance(optimizer, stock.Optimizer):
        optimizer.build(variables)
    strategy = tf.distribute.get_strategy()

    def apply(grads: Sequence[tf.Tensor]) -> None:
        optimizer.apply_gradients(list(zip(grads, variables, strict=True)))

    @tf.function(jit_compile=jit_compile, autograph=False)
    def step() -> tf.Tensor:
        if strategy.num_replicas_in_sync > 1:
            strategy.run(lambda: apply([tf.identity(gradient) for gradient in grads]))  # Each replica has its own.
        else:
            apply(grads)
        return tf.identity(optimizer.iterations)

    return lambda: step().numpy()  # Reading a result waits for a GPU.


def milliseconds(steps: dict[str, Step]) -> dict[str, float]:
    interleaved(steps, 3)
    return {name: 1000 * time for name, time in interleaved(steps, ROUNDS).items()}


def _adamw() -> Any:
    return modern_opt.AdamW(
        decay_var_list={path: (1e-5, 1e-4) for path, _ in resnet_shapes() if path.endswith("kernel")}
    )


AGAINST_FUSED_ADAM: dict[str, tuple[Callable[[], Any], float | None]] = {
    "stock Keras 3 Adam": (stock.Adam, None),
    "Adam": (lambda: modern_opt.Adam(decay=1e-4), 1.1),
    "AdamW, decaying every kernel": (_adamw, 1.12),
    "addons.AdamW": (lambda: modern_opt.addons.AdamW(1e-4), None),
    "Adamax": (modern_opt.Adamax, 1.1),
    "Nadam": (modern_opt.Nadam, None),
    "AdaBound": (modern_opt.AdaBound, 1.27),
    "OptimizerWrapper(stock Adam)": (lambda: modern_opt.OptimizerWrapper(stock.Adam()), None),
    "NormalizedOptimizer(stock Adam)": (lambda: modern_opt.NormalizedOptimizer(stock.Adam()), 1.6),
    "ClippedOptimizer(stock Adam)": (lambda: modern_opt.ClippedOptimizer(stock.Adam()), 1.6),
    "LearningRateMultiplier(stock Adam)": (
        lambda: modern_opt.LearningRateMultiplier(stock.Adam(), {"conv2": 0.1, "conv3": 0.5}),
        1.6,
    ),
}
AGAINST_FUSED_SGD: dict[str, tuple[Callable[[], Any], float | None]] = {
    "stock Keras 3 SGD": (lambda: stock.SGD(momentum=0.9), None),
    "SGD": (lambda: modern_opt.SGD(momentum=0.9, decay=1e-4), None),
    "LARSOptimizer": (lambda: modern_opt.LARSOptimizer(exclude=["_bn", "bias"]), 1.6),
}


def dense(title: str, peer: Any, table: dict[str, tuple[Callable[[], Any], float | None]]) -> None:
    heading(f"One step on ResNet-50, against tf_keras's fused {title}")
    steps = {name: make_step(make(), resnet_shapes()) for name, (make, _) in table.items()}
    times = milliseconds(steps | {"peer": make_step(peer, resnet_shapes())})
    for name, (_, target) in table.items():
        row(name, times[name], times["peer"], "ms", target)


def _sparse_step(optimizer: Any, rows: int) -> Step:
    random = np.random.default_rng(0)
    values, indices = random.standard_normal((1024, 64), np.float32), random.integers(0, rows, 1024)
    gradient = tf.IndexedSlices(tf.constant(values), tf.constant(indices), tf.constant([rows, 64]))
    return make_step(optimizer, [("table/embeddings", (rows, 64))], [gradient])


def sparse() -> None:
    heading("One step on 1,024 rows of a 500,000 x 64 table, against tf_keras")
    row_rules = {
        "Adagrad": {},
        "SGD": {"momentum": 0.9},
        "RMSprop": {"momentum": 0.9},
        "Adadelta": {},
        "Adamax": {},
        "Ftrl": {},
    }
    for name, settings in row_rules.items():
        ours = functools.partial(getattr(modern_opt, name), sparse_rows=True, **settings)
        steps = {"ours": _sparse_step(ours(), 500_000), "peer": _sparse_step(getattr(fused, name)(**settings), 500_000)}
        times = milliseconds(steps | {"larger": _sparse_step(ours(), 5_000_000)} if name == "Adagrad" else steps)
        row(name, times["ours"], times["peer"], "ms", 1.5)
        if "larger" in times:
            row("  on ten times the rows, against itself", times["larger"], times["ours"], "ms", 1.5)
            row("  stock Keras 3", milliseconds({"": _sparse_step(stock.Adagrad(), 500_000)})[""], times["peer"], "ms")


def lifted() -> None:
    heading("One step on ResNet-50, against the same optimizer in graph mode")
    shapes, step = resnet_shapes(), make_step(migration.lift(legacy_opt.AdaBound), resnet_shapes())
    graph = tf.Graph()
    with graph.as_default():
        variables, grads = ([tf.Variable(value) for value in random_values(shapes, seed)] for seed in (0, 1))
        optimizer = legacy_opt.AdaBound()
        optimizer.get_gradients = lambda loss, params: [gradient.value() for gradient in grads]
        update, initialize = (
            tf.group(optimizer.get_updates(tf.constant(0.0), variables)),
            tf.compat.v1.global_variables_initializer(),
        )
    session = tf.compat.v1.Session(graph=graph)
    session.run(initialize)
    times = milliseconds({"lifted": step, "peer": session.make_callable(update)})
    row("translated AdaBound", times["lifted"], times["peer"], "ms", 0.7)


def first_steps() -> None:
    heading("The first step on ResNet-50, against stock Keras 3 Adam with XLA")
    peer = seconds(make_step(stock.Adam(), resnet_shapes(), jit_compile=True))
    for name, (make, _) in (AGAINST_FUSED_ADAM | AGAINST_FUSED_SGD).items():
        if not name.startswith("stock"):
            row(name, seconds(make_step(make(), resnet_shapes())), peer, "s", 1)


if __name__ == "__main__":
    dense("Adam", fused.Adam(), AGAINST_FUSED_ADAM)
    dense("SGD with momentum", fused.SGD(momentum=0.9), AGAINST_FUSED_SGD)
    sparse()
    lifted()
    first_steps()
