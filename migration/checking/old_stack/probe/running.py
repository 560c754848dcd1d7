"""Reads `request.json` and `inputs.npz` from a folder, and writes `answer.json` and `outputs.npz` there."""

import importlib
import json
import os
import platform
import sys
from types import ModuleType
from typing import TYPE_CHECKING, Dict, List, Optional, Sequence

import numpy as np

from .loading import Loader

if TYPE_CHECKING:
    from .request import Request

Arrays = List[np.ndarray]
Logs = Dict[str, List[float]]
_MASK = "_keras_mask"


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

    def __init__(self, tf: Optional[ModuleType], keras: ModuleType, request: "Request", folder: str) -> None:
        self.tf, self.keras, self.request = tf, keras, request
        self.data = dict(np.load(os.path.join(folder, "inputs.npz")))
        self.loader = Loader(keras, tf, request)
        self.model = self.loader.load(self.arrays("x0_"))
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

    def like_targets(self, arrays: Sequence[object]) -> object:
        if not hasattr(self.model, "train_step"):  # Before that, a model took no target where it had no loss.
            wanted = [array for array, has_loss in zip(arrays, self.request["has_target"]) if has_loss]
            if len(wanted) < len(arrays):
                return wanted or None
        return packed(getattr(self.model, "_nested_outputs", None), arrays)

    def keep(self, prefix: str, values: Sequence[object]) -> None:
        self.outputs.update({prefix + str(index): np.asarray(y) for index, y in enumerate(values) if y is not None})

    def predict(self, x: Arrays) -> Arrays:
        self.model.reset_states()
        return flat(self.model.predict_on_batch(self.like_inputs(x)))

    def masks(self, x: Arrays) -> List[Optional[np.ndarray]]:
        model, unmasked = self.model, self.like_inputs([None] * len(x))
        if self.tf and not self.request["standalone"] and getattr(self.tf, "executing_eagerly", bool)():
            return flat(model.compute_mask(self.like_inputs([self.tf.constant(array) for array in x]), unmasked))
        if "model" in vars(model):  # An early Sequential keeps its graph there.
            model = model.model
        symbolic = [vars(y)[_MASK] for y in model.outputs if _MASK in vars(y)]
        if len(symbolic) < len(model.outputs):  # Only then, since a Sequential of TensorFlow 1.13 answers wrongly.
            symbolic = flat(model.compute_mask(self.like_inputs(model.inputs), unmasked))
        present = [mask for mask in symbolic if mask is not None]
        values = iter(self.keras.backend.function(model.inputs, present)(x) if present else ())
        return [None if mask is None else next(values) for mask in symbolic]

    def _steps_otherwise_in_fit(self) -> bool:
        """TensorFlow 2.0 took single steps eagerly, where a cross-entropy found no logits. We follow its `fit`."""
        tf = None if self.request["standalone"] else self.tf
        return tf is not None and tf.__version__.startswith("2.0.") and tf.executing_eagerly()

    def step(self, targets: str, weights: object = None) -> Logs:
        self.model.reset_states()
        x, t = self.like_inputs(self.arrays("x0_")), self.like_targets(self.arrays(targets))
        if self._steps_otherwise_in_fit() and self.model.trainable_weights:
            size = len(self.arrays("x0_")[0])
            history = self.model.fit(x, t, size, verbose=0, shuffle=False, sample_weight=weights).history
            return {name: np.ravel(values[0]).tolist() for name, values in history.items()}
        run = self.model.train_on_batch if self.model.trainable_weights else self.model.test_on_batch
        values = flat(run(x, t, sample_weight=weights))
        return {name: np.ravel(value).tolist() for name, value in zip(self.model.metrics_names, values)}

    def weighted_step(self) -> Logs:
        """Releases differ in the shapes of weights that they take. Here all values of a sample have the same."""
        full = self.arrays("w")
        if hasattr(self.model, "train_step") and self.request["mode"] == "usual":
            return self.step("t", self.like_targets(full))
        axes = 2 if self.model.sample_weight_mode == "temporal" else 1
        return self.step("t", self.like_targets([w.reshape((*w.shape[:axes], -1))[..., 0] for w in full]))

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

    def floats(self) -> list:
        return [weight for weight in self.model.weights if "float" in str(getattr(weight, "dtype", ""))]

    def set_floats(self, values: Arrays) -> None:
        self.keras.backend.batch_set_value(list(zip(self.floats(), values)))

    def record_rounding(self, saved: Arrays) -> None:
        """The predictions again, with each weight moved by about its own rounding."""
        noise, share = np.random.RandomState(0).standard_normal, self.request["nudge"]
        self.set_floats([(value * (1 + share * noise(value.shape))).astype(value.dtype) for value in saved])
        for batch in range(self.request["batches"]):
            self.keep(f"noisy{batch}_", self.predict(self.arrays(f"x{batch}_")))
        self.set_floats(saved)

    def record_training(self, saved: Arrays) -> None:
        logs = self.logs
        for _ in range(self.request["runs"]):
            if self.losses:
                if self.tf:
                    self.keras.backend.clear_session()
                self.model = self.loader.load(self.arrays("x0_"))
            run = [self.step("t") for _ in range(self.request["steps"])]
            self.losses.append([step["loss"][0] for step in run])
            logs["first"] = run[0]
        if self.arrays("near"):
            self.set_floats(saved)
            logs["near"] = self.step("near")
        if self.arrays("w"):
            self.set_floats(saved)
            try:
                logs["weighted"] = self.weighted_step()
            except Exception as error:
                self.errors["weighted"] = gist(error)


def in_mode(tf: ModuleType, mode: str) -> ModuleType:
    """Puts TensorFlow into `mode`, and returns what the user's code knew as `tf`."""
    v1: ModuleType = tf.compat.v1
    if mode == "eager":
        v1.enable_eager_execution()
        return tf
    (v1.disable_eager_execution if mode == "graph" else v1.disable_v2_behavior)()
    v1.experimental.output_all_intermediates(True)  # Else a loop that has predicted cannot be trained.
    return v1 if mode == "compat.v1" else tf


def answer_request(folder: str) -> None:
    with open(os.path.join(folder, "request.json")) as file:
        request = json.load(file)
    keras = importlib.import_module("keras") if request["standalone"] else importlib.import_module("tensorflow").keras
    backend = keras.backend.backend()
    tf = importlib.import_module("tensorflow") if backend == "tensorflow" else None
    if tf and request["mode"] != "usual":
        tf = in_mode(tf, request["mode"])
        keras = tf.keras
    keras.backend.set_floatx(request["floatx"])
    probe = Probe(tf, keras, request, folder)
    probe.record_predictions()
    saved = keras.backend.batch_get_value(probe.floats())
    probe.record_rounding(saved)
    if request["steps"]:
        probe.record_training(saved)
    np.savez(os.path.join(folder, "outputs.npz"), **probe.outputs)  # type: ignore[arg-type]
    below = f"{'TensorFlow' if tf else backend.capitalize()} {sys.modules[backend].__version__}"
    stack = f"Keras {getattr(keras, '__version__', '')} on {below}, Python {platform.python_version()}"
    answer = {"outputs": probe.output_count, "losses": probe.losses, "logs": probe.logs, "errors": probe.errors}
    with open(os.path.join(folder, "answer.json"), "w") as file:
        json.dump({"stack": stack.replace("  ", " "), **answer}, file)


def main(folder: str) -> None:
    """TensorFlow ends its errors with pages of advice, so the cause is left in a file of its own."""
    try:
        answer_request(folder)
    except Exception as error:
        with open(os.path.join(folder, "error.txt"), "w", errors="replace") as file:
            file.write(str(error) if " " in str(error) else repr(error))
        raise
