"""Has the old Keras load the files of a request, with its own code."""

import copy
import importlib
import os
import runpy
import sys
from contextlib import ExitStack
from types import ModuleType
from typing import TYPE_CHECKING, Callable, Dict, List, Optional

from .expressions import Evaluator
from .race import compiling_without_race

if TYPE_CHECKING:
    from keras import Model

    from .request import Json, Request


def user_objects(paths: List[str]) -> Dict[str, object]:
    found = {}
    for path in paths:
        sys.path.insert(0, os.path.dirname(path))
        names = vars(importlib.import_module(os.path.basename(path))) if os.path.isdir(path) else runpy.run_path(path)
        found.update({name: value for name, value in names.items() if callable(value) or isinstance(value, type(os))})
        found.update(names.get("CUSTOM_OBJECTS", {}))
    return found


def read_stored_metrics(metrics: ModuleType, objects: Dict[str, object]) -> None:
    """Keras 2.3 saved metric objects, and took each for the name of a function when it loaded the file."""
    get = metrics.get
    vars(metrics)["get"] = lambda found: metrics.deserialize(found, objects) if isinstance(found, dict) else get(found)


class Loader:
    """`tf` is None on Theano."""

    def __init__(self, keras: ModuleType, tf: Optional[ModuleType], request: "Request") -> None:
        self.keras, self.tf, self.request, self.files = keras, tf, request, request["files"]
        if self.files["needs_addons"] or self.files["bare_addons"]:
            importlib.import_module("tensorflow_addons")  # That registers its classes.
        self.objects: Dict[str, Json] = user_objects(request["code"])
        for name in request["not_meant"]:
            self.objects.pop(name, None)
        if self.files["bare_addons"]:  # TensorFlow 2.0 and 2.1 find the class of a loss or a metric only there.
            registered = keras.utils.get_custom_objects()
            by_bare_name = {name.rpartition(">")[2]: cls for name, cls in registered.items()}
            registered.update({name: by_bare_name[name] for name in self.files["bare_addons"] if name in by_bare_name})
        if not request["standalone"]:  # In 2.0, and without its behaviour, loading would take the class of `compat.v1`.
            self.objects.setdefault("BatchNormalization", keras.layers.BatchNormalization)
        if request["standalone"] and hasattr(keras.metrics, "Metric"):
            read_stored_metrics(keras.metrics, self.objects)
        if hasattr(keras.layers, "SpectralNormalization"):  # Its own loader of H5 does not know it.
            self.objects.setdefault("SpectralNormalization", keras.layers.SpectralNormalization)
        self._add_functions()

    def _add_functions(self) -> None:
        evaluator, files = Evaluator(self.keras, self.tf, self.request["fixed_draw"]), self.files
        self.objects.update({name: evaluator.layer_function(steps) for name, steps in files["functions"].items()})
        self.objects.update({name: evaluator.shape_function(steps) for name, steps in files["shape_functions"].items()})
        for name, of in files["measured_shapes"].items():
            self.objects[name] = evaluator.measured_shape(self.objects[of])
        if hasattr(self.keras.layers, "Merge"):
            # The releases that have it look for these layers' functions only beside the layer's class.
            for layer in (self.keras.layers.Merge, self.keras.layers.Lambda):
                beside = vars(sys.modules[layer.__module__])
                beside.update({name: value for name, value in self.objects.items() if name not in beside})

    def load(self, inputs: list) -> "Model":
        """The model in its stored state. It is compiled if the request has steps. `inputs` build a subclass."""
        files, models = self.files, self.keras.models
        if files["architecture"]:
            model = models.model_from_json(files["architecture"], self.objects)
            if not model.built and not self.request["standalone"]:
                model.predict_on_batch(inputs[0] if len(inputs) == 1 else inputs)
            if files["training"]:
                self._compile(model, copy.deepcopy(files["training"]))  # `from_config` takes keys out.
            self._restore(model)
        elif self.request["steps"] or os.path.basename(files["model"] or "") == "model.h5":  # It has no loss then.
            with ExitStack() as stack:
                if self.request["orders_updates"]:
                    stack.enter_context(compiling_without_race(models.Model, self.tf))
                model = models.load_model(files["model"], self.objects)
        else:
            model = models.load_model(files["model"], self.objects, compile=False)
        own = self.objects.get(self.request["stepping_class"] or "")
        if own and not isinstance(model, own):  # TensorFlow 2.3 loads a plain model, whatever class was saved.
            model.__class__ = type(own.__name__, (own, type(model)), {})
        for layer in self._layers_in(model):
            finalize = getattr(layer, "finalize_state", None)
            if finalize and type(layer).__name__ == "Normalization" and getattr(layer, "built", False):
                finalize()  # Some releases did not, after loading the statistics of a nested one.
            keys = self.request["noise_keys"].get(type(layer).__name__, self.request["other_noise_keys"])
            names = [prefix + key for key in keys for prefix in ("", "_")]
            rates = {name: vars(layer)[name] for name in names if isinstance(vars(layer).get(name), float)}
            vars(layer).update({name: min(rate, self.request["least_noise"]) for name, rate in rates.items()})
        return model

    def _layers_in(self, model: "Model") -> List[object]:
        """Also those that the user's own layers keep. Early releases fail to list them, or have no way to."""
        seen: Dict[int, object] = {}
        pending = [model]
        while pending:
            item = pending.pop()
            if id(item) not in seen:
                seen[id(item)] = item
                if isinstance(item, self.keras.layers.Layer):
                    pending += vars(item).values()
                elif isinstance(item, (list, tuple, dict)):
                    pending += item.values() if isinstance(item, dict) else item
        return [item for item in seen.values() if isinstance(item, self.keras.layers.Layer)]

    def _restore(self, model: "Model") -> None:
        if not self.files["model_in_checkpoint"]:
            model.load_weights(self.files["weights"])
            return
        assert self.tf is not None
        root = model
        for name in reversed(self.files["model_in_checkpoint"]):
            root = self.tf.train.Checkpoint(**{name: root})
        status = root.restore(self.files["weights"])
        if not self.tf.executing_eagerly():
            status.run_restore_ops(self.tf.compat.v1.keras.backend.get_session())

    def _objectives(self, stored: "Json", deserialize: Callable[..., object]) -> object:
        if isinstance(stored, list):
            return [self._objectives(item, deserialize) for item in stored]
        if isinstance(stored, dict) and "class_name" not in stored:
            return {key: self._objectives(item, deserialize) for key, item in stored.items()}
        if isinstance(stored, dict):
            return deserialize(stored, self.objects)
        return self.objects.get(stored, stored)

    def _compile(self, model: "Model", stored: Dict[str, "Json"]) -> None:
        """Only `load_model` compiles from a config, and it would import a SavedModel's graph."""
        keras = self.keras
        with keras.utils.custom_object_scope(self.objects):
            optimizer = keras.optimizers.deserialize(stored["optimizer_config"], self.objects)
            arguments = {key: stored[key] for key in ("loss_weights", "sample_weight_mode") if stored.get(key)}
            for key in ("metrics", "weighted_metrics"):
                arguments[key] = self._objectives(stored.get(key), keras.metrics.deserialize)
            model.compile(optimizer, self._objectives(stored.get("loss"), keras.losses.deserialize), **arguments)
        if hasattr(model.optimizer, "build"):  # The earlier classes restore each slot as they make it.
            model.optimizer.build(model.trainable_variables)
