"""One optimizer step on JAX and on PyTorch, against the stock Keras 3 class of the same rule."""

import os
import subprocess
import sys
from collections.abc import Callable

import keras

import modern_opt
from benchmarks.measuring import backends, heading, interleaved, row
from benchmarks.tensors import keras_variable, random_values, resnet_shapes

RULES: dict[str, dict[str, float]] = {
    "SGD": {"momentum": 0.9},
    "RMSprop": {},
    "Adagrad": {},
    "Adadelta": {},
    "Adam": {},
    "Adamax": {},
    "Nadam": {},
    "Ftrl": {},
}


def _make_step(optimizer: keras.Optimizer) -> Callable[[], object]:
    shapes = resnet_shapes()
    variables = [keras_variable(path, value) for (path, _), value in zip(shapes, random_values(shapes, 0), strict=True)]
    grads = [keras.ops.convert_to_tensor(value) for value in random_values(shapes, 1)]
    optimizer.build(variables)
    if keras.backend.backend() == "torch":
        import torch

        return torch.no_grad()(lambda: optimizer.apply(grads, variables))
    import jax

    apply = jax.jit(optimizer.stateless_apply, donate_argnums=(0, 2))  # As `fit` does.
    state, weights = ([variable.value for variable in found] for found in (optimizer.variables, variables))

    def step() -> None:
        weights[:], state[:] = jax.block_until_ready(apply(state, grads, weights))

    return step


def main() -> None:
    heading(f"One step on ResNet-50 on {keras.backend.backend()}, against the stock class")
    for name, settings in RULES.items():
        sides = {"ours": modern_opt, "peer": keras.optimizers}
        times = interleaved({side: _make_step(getattr(home, name)(**settings)) for side, home in sides.items()}, 15)
        row(name, 1000 * times["ours"], 1000 * times["peer"], "ms", 1.1)


if __name__ == "__main__":
    if keras.backend.backend() != "tensorflow":
        main()
    else:
        for backend in backends()[1:]:
            command = [sys.executable, "-m", "benchmarks.backends"]
            subprocess.run(command, env={**os.environ, "KERAS_BACKEND": backend}, check=True)
