"""Writes a Sequential of any depth and width with Adam state, in the H5 layout of Keras 2.

The old stacks need minutes for a thousand layers, so this does without them.
"""

import json

import h5py
import numpy as np


def _store(group, arrays):
    """Long lists of names go in pieces, as Keras wrote them."""
    names = []
    for name, value in arrays:
        group[name] = value
        names.append(name.encode())
    _list(group, "weight_names", names)


def _list(group, key, names):
    for number, start in enumerate(range(0, len(names), 500)):
        group.attrs[f"{key}{number}"] = np.array(names[start : start + 500])


def _adam_state(version, shapes, random):
    in_graph = version == "2.2.4"
    yield "Adam/iterations:0" if in_graph else "Adam/iter:0", np.int64(5)
    for slot, offset in (("m", -0.5), ("v", 0.1)):
        for index, (name, shape) in enumerate(shapes.items()):
            key = f"training/Adam/{slot}_{index}:0" if in_graph else f"Adam/{name}/{slot}:0"
            yield key, (random.random(shape, np.float32) + offset) / 100
    for index in range(len(shapes) * in_graph):
        yield f"training/Adam/vhat_{index}:0", np.zeros(1, np.float32)


def write_chain(path, depth, width, version="2.2.4"):
    """Each layer is near the identity, so that a signal reaches the end. `version` is 2.2.4 or 2.10.0."""
    random, names = np.random.default_rng(0), [f"dense_{index}" for index in range(depth)]
    layers = [{"class_name": "Dense", "config": {"name": name, "units": width, "activation": "tanh"}} for name in names]
    layers[0]["config"]["batch_input_shape"] = [None, width]
    adam = {"lr": 1e-5} if version == "2.2.4" else {"name": "Adam", "learning_rate": 1e-5, "decay": 0.0}
    shapes = {
        f"{name}/{role}": shape for name in names for role, shape in (("kernel", (width, width)), ("bias", (width,)))
    }
    with h5py.File(path, "w") as file:
        file.attrs.update(
            keras_version=version,
            backend="tensorflow",
            model_config=json.dumps({"class_name": "Sequential", "config": {"name": "chain", "layers": layers}}),
            training_config=json.dumps({"optimizer_config": {"class_name": "Adam", "config": adam}, "loss": "mse"}),
        )
        weights = file.create_group("model_weights")
        _list(weights, "layer_names", [name.encode() for name in names])
        for name in names:
            kernel = np.eye(width, dtype=np.float32) + (random.random((width, width), np.float32) - 0.5) / width / 10
            bias = (random.random(width, np.float32) - 0.5) / 100
            _store(weights.create_group(name), [(f"{name}/kernel:0", kernel), (f"{name}/bias:0", bias)])
        _store(file.create_group("optimizer_weights"), _adam_state(version, shapes, random))
    return path
