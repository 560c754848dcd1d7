"""A tf_keras model that remembers which Keras it came from."""

import functools
import inspect
import os
import warnings
from typing import Any

import numpy as np
import tensorflow as tf
import tf_keras

from legacy_opt import tf_private
from legacy_opt.files import changes
from legacy_opt.files.config.layer_shapes import Settings
from legacy_opt.files.origin import STAMP, Origin
from legacy_opt.files.reader import read_stamped_config
from legacy_opt.loading import class_weights, frozen_models, layers, losses, model_inputs, old_metrics, parts
from legacy_opt.loading.columns import VectorsAsColumns
from legacy_opt.loading.host_settings import without_policy
from legacy_opt.loading.insides import may_make_a_mask
from legacy_opt.loading.optimizers import by_name, clip_as
from legacy_opt.loading.precision import Float64Arrays, takes_float64_eagerly
from legacy_opt.loading.user_code import UserCode, is_from_a_library
from legacy_opt.loading.weighting import OldWeighting
from legacy_opt.optimizers.base import Optimizer
from legacy_opt.optimizers.builtin import BuiltIn
from legacy_opt.optimizers.eager import EagerAdapter

_MAY_BE_ONE_OPERATION = ("Softmax", "Lambda", "TFOpLambda")
_OLD_FIT_ARGUMENTS = {
    "nb_epoch": "epochs",
    "max_q_size": "max_queue_size",
    "nb_worker": "workers",
    "pickle_safe": "use_multiprocessing",
}


class OldModel(OldWeighting, VectorsAsColumns):
    """Mixed into the model's class by `adopt`."""

    stamps_its_config = True
    outputs: Any
    output_names: Any
    trainable_weights: Any

    @property
    def trainable(self) -> bool:
        return bool(super().trainable)  # type: ignore[misc]

    @trainable.setter
    def trainable(self, value: bool) -> None:
        if self.origin.has(changes.FLAG_REACHES_INNER_LAYERS):
            tf_keras.layers.Layer.trainable.fset(self, value)
        else:
            frozen_models.set_own_flag(self, value, self.origin)

    @property
    def input_spec(self) -> object:
        return model_inputs.specs_of_then(self, super().input_spec, self.origin)  # type: ignore[misc]

    @input_spec.setter
    def input_spec(self, value: object) -> None:
        super(OldModel, type(self)).input_spec.fset(self, value)  # type: ignore[misc]

    def get_config(self) -> dict[str, Any]:
        with parts.as_a_whole():
            config: dict[str, Any] = super().get_config()  # type: ignore[misc]
        return {**config, STAMP: self.origin.stamp()} if self.stamps_its_config else config

    @classmethod
    def from_config(cls, config: Settings, custom_objects: dict[str, object] | None = None) -> tf_keras.Model:
        """`clone_model` comes this way. tf_keras would make its own layers, under our stamp."""
        if STAMP not in config or "layers" not in config:
            return super().from_config(config, custom_objects)  # type: ignore[misc]
        code = UserCode(dict(custom_objects or {}))
        kind = "Sequential" if issubclass(cls, tf_keras.Sequential) else "Functional"
        source = read_stamped_config(tf_private.as_stored({"class_name": kind, "config": config}), code.supplied)
        with without_policy():
            return adopt(layers.build(source.model, source.origin, code), source.origin)

    def compile(
        self, optimizer: Any = "rmsprop", loss: Any = None, metrics: Any = None, *args: Any, **kwargs: Any
    ) -> None:
        optimizer = self._for_this_model(optimizer)
        # The arguments after the metrics have another order in graph mode.
        arguments = inspect.signature(super().compile).bind(optimizer, loss, metrics, *args, **kwargs).arguments  # type: ignore[misc]
        arguments |= arguments.pop("kwargs", {})
        is_for_weights = any(arguments.get(key) is not None for key in ("weighted_metrics", "sample_weight_mode"))
        hides_logits = is_for_weights and self.origin.has(changes.WEIGHTS_HIDE_LOGITS)
        arguments["metrics"], arguments["weighted_metrics"] = old_metrics.corrected(
            arguments,
            getattr(self, "output", None),  # A subclass has none.
            self.output_names,
            self.origin,
        )
        for metric in tf.nest.flatten([arguments["metrics"], arguments["weighted_metrics"]]) if hides_logits else ():
            old_metrics.blind_to_logits(metric)
        may_give_a_mask = _may_hand_on_a_mask if self.outputs else may_make_a_mask  # A subclass shows no outputs.
        masked = any(map(tf_private.has_mask, self.outputs or ())) or any(
            map(may_give_a_mask, tf_private.all_layers(self))
        )
        has_operations = any(map(_may_end_in_operation, tf_private.all_layers(self)))
        correct = functools.partial(
            losses.corrected,
            origin=self.origin,
            masked=masked,
            may_end_in_operation=has_operations,
            hides_logits=hides_logits,
        )
        arguments["loss"] = _map_losses(correct, loss)
        super().compile(**arguments)  # type: ignore[misc]

    def _for_this_model(self, optimizer: object) -> object:
        if isinstance(optimizer, str):
            optimizer = by_name(optimizer, self.origin)
        is_compiled_again = optimizer is getattr(self, "optimizer", None)
        if is_compiled_again and isinstance(optimizer, EagerAdapter) and not optimizer.is_for(self.trainable_weights):
            optimizer = optimizer.optimizer  # It makes new slots, as it did in a graph.
        if isinstance(optimizer, BuiltIn):
            clip_as(self.origin, optimizer)
        if isinstance(optimizer, Optimizer) and tf.executing_eagerly():
            return EagerAdapter.around(optimizer, self.trainable_weights)
        clips = getattr(optimizer, "clipnorm", None) or getattr(optimizer, "clipvalue", None)
        if clips and tf.executing_eagerly() and self.origin.has(changes.IGNORES_CLIPPING):
            warnings.warn(
                "`fit` now applies clipnorm and clipvalue, which TensorFlow 2.0 and 2.1 seldom did. "
                "To repeat an old run, leave them out.",
                stacklevel=3,
            )
        return optimizer

    def fit(self, *args: Any, **kwargs: Any) -> Any:
        arguments = dict(zip(("x", "y"), args, strict=False))
        arguments |= {_OLD_FIT_ARGUMENTS.get(key, key): value for key, value in kwargs.items()}
        arguments = class_weights.as_then(_with_a_worker(arguments), self.output_names or (), self.origin)
        data = [arguments.pop(key, None) for key in ("x", "y")]
        return super().fit(*data, *args[2:], **arguments)  # type: ignore[misc]

    def fit_generator(
        self, generator: Any, steps_per_epoch: int | None = None, epochs: int = 1, *args: Any, **kwargs: Any
    ) -> Any:
        named = dict(zip(("verbose", "callbacks", "validation_data", "validation_steps"), args, strict=False))
        return self.fit(generator, **{"steps_per_epoch": steps_per_epoch, "epochs": epochs, **named, **kwargs})

    def evaluate(self, *args: object, **kwargs: object) -> object:
        return super().evaluate(*args, **_with_a_worker(kwargs))  # type: ignore[misc]

    def predict(self, *args: object, **kwargs: object) -> object:
        return super().predict(*args, **_with_a_worker(kwargs))  # type: ignore[misc]

    def predict_proba(self, x: Any, batch_size: int = 32, verbose: int = 0) -> np.ndarray:
        return np.asarray(self.predict(x, batch_size=batch_size, verbose=verbose))

    def predict_classes(self, x: Any, batch_size: int = 32, verbose: int = 0) -> np.ndarray:
        p = self.predict_proba(x, batch_size, verbose)
        return np.asarray(p.argmax(-1) if p.shape[-1] > 1 else (p > 0.5).astype("int32"))

    def save(self, filepath: Any, overwrite: bool = True, *args: Any, **kwargs: Any) -> None:
        # H5 was the only format, whatever the name, and is the only one that takes these optimizers.
        if not self.origin.has(changes.TENSORFLOW_2) or isinstance(
            getattr(self, "optimizer", None), Optimizer | EagerAdapter
        ):
            include = args[0] if args else kwargs.get("include_optimizer", True)
            path = os.path.abspath(filepath) if isinstance(filepath, str | os.PathLike) else filepath
            tf_private.internal_module("saving.legacy.hdf5_format").save_model_to_hdf5(self, path, overwrite, include)
        else:
            with parts.as_a_whole():
                super().save(filepath, overwrite, *args, **kwargs)  # type: ignore[misc]

    def save_weights(
        self, filepath: Any, overwrite: bool = True, save_format: str | None = None, **kwargs: Any
    ) -> None:
        save_format = save_format or ("h5" if self.origin.has(changes.SAVES_WEIGHTS_AS_H5) else None)
        super().save_weights(filepath, overwrite, save_format, **kwargs)  # type: ignore[misc]


class _OldSequential(OldModel):
    def add(self, layer: tf_keras.layers.Layer) -> None:
        super().add(layer)  # type: ignore[misc]
        parts.warn_if_read_otherwise(layer, self.origin)


def _with_a_worker(arguments: dict[str, object]) -> dict[str, object]:
    """`workers=0` kept a generator on the main thread. tf_keras rejects that, and does the same with one."""
    is_rejected = arguments.get("workers") == 0 and tf.executing_eagerly()
    return arguments | {"workers": 1, "use_multiprocessing": False} if is_rejected else arguments


def _may_end_in_operation(layer: tf_keras.layers.Layer) -> bool:
    is_code = not (is_from_a_library(type(layer)) and is_from_a_library(getattr(layer, "activation", None)))
    return is_code or type(layer).__name__ in _MAY_BE_ONE_OPERATION


def _may_hand_on_a_mask(layer: tf_keras.layers.Layer) -> bool:
    """A layer that returns its very input does so at run time, though its symbolic output shows none."""
    if is_from_a_library(type(layer)) and (layer.supports_masking or type(layer).__name__ != "Layer"):
        return False
    return any(map(tf_private.has_mask, tf.nest.flatten([node.input_tensors for node in layer.inbound_nodes])))


def _map_losses(function: Any, loss: Any) -> Any:
    if isinstance(loss, list | tuple):
        return [function(item) for item in loss]
    if isinstance(loss, dict) and "class_name" not in loss:
        return {name: function(item) for name, item in loss.items()}
    return function(loss)


@functools.cache
def _old_class(cls: type, origin: Origin, float64: bool) -> type:
    habits = _OldSequential if issubclass(cls, tf_keras.Sequential) else OldModel
    mixins = () if issubclass(cls, OldModel) else (habits,)  # As a class from old code is.
    bases = (*mixins, Float64Arrays, cls) if float64 else (*mixins, cls)
    return type(cls.__name__, bases, {"origin": origin, "stamps_its_config": True, "__module__": cls.__module__})


def adopt(model: tf_keras.Model, origin: Origin) -> tf_keras.Model:
    """Make `model` compile, train and save as it would have under `origin`."""
    object.__setattr__(model, "__class__", _old_class(model.__class__, origin, takes_float64_eagerly(model)))
    return model
