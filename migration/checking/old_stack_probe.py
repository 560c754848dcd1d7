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
from types import ModuleType
from typing import TYPE_CHECKING, Dict, List, Optional, Sequence

import numpy as np

if TYPE_CHECKING:
    from typing import TypedDict

    from keras import Model

    class Request(TypedDict):
        source: str
        weights: Optional[str]
        code: List[str]
        standalone: bool
        batches: int
        steps: int
        runs: int
        noise_keys: Dict[str, List[str]]
        other_noise_keys: List[str]


Arrays = List[np.ndarray]
Logs = Dict[str, List[float]]


def custom_objects(paths: List[str]) -> Dict[str, object]:
    found = {}
    for path in paths:
        sys.path.insert(0, os.path.dirname(path))
        names = vars(importlib.import_module(os.path.basename(path))) if os.path.isdir(path) else runpy.run_path(path)
        found.update({name: value for name, value in names.items() if callable(value) or isinstance(value, type(os))})
        found.update(names.get("CUSTOM_OBJECTS", {}))
    return found


def noise_keys(request: "Request", class_name: str) -> List[str]:
    return list(request["noise_keys"].get(class_name, request["other_noise_keys"]))


def turn_noise_off(request: "Request", value: object) -> None:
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


def load(keras: ModuleType, request: "Request", folder: str) -> "Model":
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


def packed(structure: object, arrays: Sequence[object]) -> object:
    return (
        dict(zip(sorted(structure), arrays))
        if isinstance(structure, dict)
        else arrays[0]
        if len(arrays) == 1
        else arrays
    )


def flat(found: object) -> list:
    if isinstance(found, dict):
        return [found[key] for key in sorted(found)]
    return list(found) if isinstance(found, (list, tuple)) else [found]


def gist(error: Exception) -> str:
    return (str(error).strip().splitlines() or [type(error).__name__])[-1].strip()[:300]


class Probe:
    """Runs the model, and collects the answer."""

    def __init__(self, tf: ModuleType, keras: ModuleType, request: "Request", folder: str) -> None:
        self.tf, self.keras, self.request, self.folder = tf, keras, request, folder
        self.data = dict(np.load(os.path.join(folder, "inputs.npz")))
        self.model = load(keras, request, folder)
        self.outputs: Dict[str, np.ndarray] = {}
        self.output_count = 0
        self.losses: List[List[float]] = []
        self.logs: Dict[str, Logs] = {}
        self.errors: Dict[str, str] = {}

    def arrays(self, prefix: str) -> Arrays:
        found = [self.data[prefix + str(index)] for index in range(len(self.data)) if prefix + str(index) in self.data]
        return [array.astype(object) if array.dtype.kind == "U" else array for array in found]

    def like_inputs(self, arrays: Sequence[object]) -> object:
        return packed(getattr(self.model, "_nested_inputs", None), arrays)

    def like_outputs(self, arrays: Sequence[object]) -> object:
        return packed(getattr(self.model, "_nested_outputs", None), arrays)

    def keep(self, prefix: str, values: Sequence[object]) -> None:
        self.outputs.update({prefix + str(index): np.asarray(y) for index, y in enumerate(values) if y is not None})

    def predict(self, x: Arrays) -> Arrays:
        self.model.reset_states()
        return flat(self.model.predict_on_batch(self.like_inputs(x)))

    def masks(self, x: Arrays) -> List[Optional[np.ndarray]]:
        model, unmasked = self.model, self.like_inputs([None] * len(x))
        if not self.request["standalone"] and getattr(self.tf, "executing_eagerly", bool)():
            return flat(model.compute_mask(self.like_inputs([self.tf.constant(array) for array in x]), unmasked))
        symbolic = flat(model.compute_mask(self.like_inputs(model.inputs), unmasked))
        present = [mask for mask in symbolic if mask is not None]
        values = iter(self.keras.backend.function(model.inputs, present)(x) if present else ())
        return [None if mask is None else next(values) for mask in symbolic]

    def step(self, targets: str, weights: object = None) -> Logs:
        self.model.reset_states()
        x, t = self.like_inputs(self.arrays("x0_")), self.like_outputs(self.arrays(targets))
        values = flat(self.model.train_on_batch(x, t, sample_weight=weights))
        return {name: np.ravel(value).tolist() for name, value in zip(self.model.metrics_names, values)}

    def weighted_step(self) -> Logs:
        """Releases differ in the shapes of weights that they take. Here all values of a sample have the same."""
        full = self.arrays("w")
        if hasattr(self.model, "train_step"):
            return self.step("t", self.like_outputs(full))
        axes = 2 if self.model.sample_weight_mode == "temporal" else 1
        return self.step("t", self.like_outputs([w.reshape((*w.shape[:axes], -1))[..., 0] for w in full]))

    def record_predictions(self) -> None:
        for batch in range(self.request["batches"]):
            found = self.predict(self.arrays(f"x{batch}_"))
            self.keep(f"y{batch}_", found)
            self.output_count = len(found)
        if self.arrays("padded"):
            try:
                self.keep("padded", self.predict(self.arrays("padded")))
                self.keep("mask", self.masks(self.arrays("padded")))
            except Exception as error:
                self.errors["padded"] = gist(error)

    def record_training(self) -> None:
        saved, logs = self.model.get_weights(), self.logs
        for _ in range(self.request["runs"]):
            self.keras.backend.clear_session()
            self.model = load(self.keras, self.request, self.folder)
            run = [self.step("t") for _ in range(self.request["steps"])]
            self.losses.append([step["loss"][0] for step in run])
            logs["first"] = run[0]
        if self.arrays("near"):
            self.model.set_weights(saved)
            logs["near"] = self.step("near")
        if self.arrays("w"):
            self.model.set_weights(saved)
            try:
                logs["weighted"] = self.weighted_step()
            except Exception as error:
                self.errors["weighted"] = gist(error)


def main(folder: str) -> None:
    with open(os.path.join(folder, "request.json")) as file:
        request = json.load(file)
    import tensorflow as tf

    keras = importlib.import_module("keras") if request["standalone"] else tf.keras
    probe = Probe(tf, keras, request, folder)
    probe.record_predictions()
    if request["steps"]:
        probe.record_training()
    np.savez(os.path.join(folder, "outputs.npz"), **probe.outputs)  # type: ignore[arg-type]
    stack = (
        f"Keras {getattr(keras, '__version__', '')} on TensorFlow {tf.__version__}, Python {platform.python_version()}"
    )
    answer = {"outputs": probe.output_count, "losses": probe.losses, "logs": probe.logs, "errors": probe.errors}
    with open(os.path.join(folder, "answer.json"), "w") as file:
        json.dump({"stack": stack.replace("  ", " "), **answer}, file)


if __name__ == "__main__":
    main(sys.argv[1])
