"""Runs in the user's old environment: Python 3.6 or later, with none of our packages.

It reads `request.json` and `inputs.npz` from the folder in its argument, and
writes `answer.json` and `outputs.npz` there.
"""

import importlib
import json
import os
import platform
import runpy
import sys
from typing import Any, Dict, List

import numpy as np


def custom_objects(paths: List[str]) -> Dict[str, Any]:
    found = {}
    for path in paths:
        sys.path.insert(0, os.path.dirname(path))
        names = vars(importlib.import_module(os.path.basename(path))) if os.path.isdir(path) else runpy.run_path(path)
        found.update({name: value for name, value in names.items() if callable(value) or isinstance(value, type(os))})
        found.update(names.get("CUSTOM_OBJECTS", {}))
    return found


def noise_keys(request: Dict[str, Any], class_name: str) -> List[str]:
    return list(request["noise_keys"].get(class_name, request["other_noise_keys"]))


def turn_noise_off(request: Dict[str, Any], value: Any) -> None:
    """Zero the noise settings of every layer in a stored config."""
    if (
        isinstance(value, dict)
        and value.get("class_name") in request["noise_keys"]
        and isinstance(value.get("config"), dict)
    ):
        config = value["config"]
        config.update(
            {key: 0.0 for key in noise_keys(request, value["class_name"]) if isinstance(config.get(key), float)}
        )
    if isinstance(value, (dict, list)):
        for item in value.values() if isinstance(value, dict) else value:
            turn_noise_off(request, item)


def load(keras: Any, request: Dict[str, Any], folder: str) -> Any:
    import h5py

    path, objects = request["source"], custom_objects(request["code"])
    if request["weights"]:
        with open(path) as file:
            text = file.read()
        model = (keras.models.model_from_json if text.lstrip().startswith("{") else keras.models.model_from_yaml)(
            text, objects
        )
        model.load_weights(request["weights"])
        return model
    if os.path.isfile(path) and h5py.is_hdf5(path):  # A TF1 graph fixes its dropout when it is built.
        import shutil

        path = shutil.copyfile(path, os.path.join(folder, "quiet.h5"))
        with h5py.File(path, "r+") as copy:
            stored = copy.attrs["model_config"]
            config = json.loads(stored if isinstance(stored, str) else stored.decode())
            turn_noise_off(request, config)
            copy.attrs["model_config"] = json.dumps(config).encode()
    model = (
        keras.models.load_model(path, objects)
        if request["steps"]
        else keras.models.load_model(path, objects, compile=False)
    )
    for layer in getattr(model, "submodules", ()):
        names = [prefix + key for key in noise_keys(request, type(layer).__name__) for prefix in ("", "_")]
        vars(layer).update({name: 0.0 for name in names if isinstance(vars(layer).get(name), float)})
    return model


def packed(structure: Any, arrays: List[Any]) -> Any:
    return (
        dict(zip(sorted(structure), arrays))
        if isinstance(structure, dict)
        else arrays[0]
        if len(arrays) == 1
        else arrays
    )


def main(folder: str) -> None:
    with open(os.path.join(folder, "request.json")) as file:
        request = json.load(file)
    import tensorflow as tf

    keras = importlib.import_module("keras") if request["standalone"] else tf.keras
    data = dict(np.load(os.path.join(folder, "inputs.npz")))

    def arrays(prefix: str, structure: Any) -> Any:
        found = [data[prefix + str(index)] for index in range(len(data)) if prefix + str(index) in data]
        return packed(structure, [array.astype(object) if array.dtype.kind == "U" else array for array in found])

    model, outputs, losses = load(keras, request, folder), {}, []
    inputs, targets = getattr(model, "_nested_inputs", None), getattr(model, "_nested_outputs", None)
    for batch in range(request["batches"]):
        model.reset_states()
        found = model.predict_on_batch(arrays(f"x{batch}_", inputs))
        found = (
            [found[key] for key in sorted(found)]
            if isinstance(found, dict)
            else found
            if isinstance(found, (list, tuple))
            else [found]
        )
        outputs.update({f"y{batch}_{index}": np.asarray(y) for index, y in enumerate(found)})
    for _ in range(request["runs"] if request["steps"] else 0):
        keras.backend.clear_session()
        model, run = load(keras, request, folder), []
        for _ in range(request["steps"]):
            model.reset_states()
            run.append(float(np.ravel(model.train_on_batch(arrays("x0_", inputs), arrays("t", targets)))[0]))
        losses.append(run)
    np.savez(os.path.join(folder, "outputs.npz"), **outputs)  # type: ignore[arg-type]
    stack = (
        f"Keras {getattr(keras, '__version__', '')} on TensorFlow {tf.__version__}, Python {platform.python_version()}"
    )
    with open(os.path.join(folder, "answer.json"), "w") as file:
        json.dump({"stack": stack.replace("  ", " "), "outputs": len(found), "losses": losses}, file)


if __name__ == "__main__":
    main(sys.argv[1])
