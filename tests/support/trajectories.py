"""Twenty steps of an original optimizer on fixed gradients, and ways to repeat them."""

import json

import keras
import numpy as np

from tests.support.cases import DATA


class Trajectory:
    def __init__(self, name):
        self.spec = json.loads((DATA / "trajectories" / name / "case.json").read_text())
        data = np.load(DATA / "trajectories" / name / "expected.npz")
        self.names = self.spec["variables"]
        self.start = [data[f"start{index}"] for index in range(len(self.names))]
        self.gradients, self.weights = (
            list(zip(*(data[f"{kind}{i}"] for i in range(len(self.names))), strict=True)) for kind in "gw"
        )
        self.halve_before = self.spec.get("halve_lr_before_step")

    def assert_followed(self, weights):
        assert len(weights) == len(self.weights)
        for step, (got, wanted) in enumerate(zip(weights, self.weights, strict=True)):
            for name, a, b in zip(self.names, got, wanted, strict=True):
                np.testing.assert_allclose(a, b, rtol=1e-4, atol=1e-5, err_msg=f"{name}, step {step + 1}")


def keras_variables(names, values):
    """Variables whose paths are like those inside a model."""
    variables = []
    for name, value in zip(names, values, strict=True):
        layer, role = name.removesuffix(":0").split("/")
        with keras.name_scope("model"), keras.name_scope(layer):
            variables.append(keras.Variable(value, name=role))
    return variables


def run_modern(optimizer, variables, gradients, halve_before=None):
    weights = []
    for step, grads in enumerate(gradients):
        if step == halve_before:
            optimizer.learning_rate = float(optimizer.learning_rate.numpy()) / 2
        optimizer.apply([keras.ops.convert_to_tensor(g) for g in grads], variables)
        weights.append([np.array(variable.numpy()) for variable in variables])
    return weights
