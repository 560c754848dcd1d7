"""Tiny H5 files of any release, for tests whose expected numbers are plain arithmetic."""

import json

import h5py
import numpy as np


def written(folder, version, layers, loss, code, arrays=(), metrics=(), backend="tensorflow"):
    """The file of a Sequential with SGD, whose last layer has `arrays`, and that of its code."""
    rate = "learning_rate" if "tf" in version or version >= "2.3" else "lr"
    optimizer = {"class_name": "SGD", "config": {rate: 0.1} | ({} if rate == "lr" else {"name": "SGD"})}
    name = layers[-1]["config"]["name"]
    with h5py.File(folder / "old.h5", "w") as file:
        file.attrs.update(keras_version=version, backend=backend)
        file.attrs["training_config"] = json.dumps({"optimizer_config": optimizer, "loss": loss, "metrics": metrics})
        file.attrs["model_config"] = json.dumps({"class_name": "Sequential", "config": {"name": "m", "layers": layers}})
        file.create_group("model_weights").attrs["layer_names"] = [name.encode()]
        group = file.create_group(f"model_weights/{name}")
        group.attrs["weight_names"] = [f"w{index}:0".encode() for index in range(len(arrays))]
        for index, array in enumerate(arrays):
            group[f"w{index}:0"] = np.array(array, "float32")
    (folder / "own.py").write_text(code)
    return folder / "old.h5", folder / "own.py"
