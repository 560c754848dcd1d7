"""Gives the real Keras an H5 file that the imitation wrote, whose config is in the words of tf_keras."""

import inspect
import re
from collections.abc import Callable
from pathlib import Path
from types import ModuleType

from legacy_opt.files.config.layer_shapes import Settings
from legacy_opt.files.containers.contents import Contents
from legacy_opt.files.origin import STAMP
from legacy_opt.files.reader import open_source
from legacy_opt.files.source import Source
from legacy_opt.files.supplied import Supplied
from legacy_opt.files.training.objectives import Objective
from legacy_opt.loading.user_code import UserCode
from legacy_opt.old_code.real_keras import repairs

_CLASSES = {"Functional": "Model", "L1": "L1L2", "L2": "L1L2"}
_OF_EVERY_LAYER = {"name", "trainable", "dtype", "batch_input_shape"}
_NOT_SAVED = {"module", "registered_name", "build_config", "shared_object_id", STAMP}
_WITHOUT_EFFECT = {"groups": 1, "interpolation": "nearest", "zero_output_for_mask": True, "autocast": True}


class _LacksSetting(Exception):
    """The model has something that this release did not."""


def _parameters(cls: type) -> set[str]:
    return {name for base in cls.__mro__[:-1] for name in inspect.signature(base.__init__).parameters}  # type: ignore[misc]


def _in_old_words(keras: ModuleType, value: object, own: Settings) -> object:
    if isinstance(value, list):
        return [_in_old_words(keras, item, own) for item in value]
    if not isinstance(value, dict):
        return value
    found = {key: _in_old_words(keras, item, own) for key, item in value.items() if key not in _NOT_SAVED}
    match found:
        case {"class_name": "__tuple__", "items": items}:
            return items
        case {"class_name": "legacy_opt>Corrected", "config": {"original": original}}:
            return original
        case {"class_name": str(name), "config": dict(config)} if name not in own:
            return found | _object(keras, _CLASSES.get(name) or name, config)
    return found


def _object(keras: ModuleType, name: str, config: Settings) -> Settings:
    if name in ("Model", "Sequential", "Lambda"):
        return {"class_name": name, "config": {k: v for k, v in config.items() if not k.endswith("module")}}
    function = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower().replace("le_cun", "lecun")
    if not hasattr(keras.initializers, name) and hasattr(keras.initializers, function):  # Such as GlorotUniform.
        return dict(keras.initializers.serialize(getattr(keras.initializers, function)(config.get("seed"))))
    modules = (keras.layers, keras.initializers, keras.regularizers, keras.constraints)
    cls = next((getattr(module, name) for module in modules if hasattr(module, name)), None)
    if cls is None:
        raise _LacksSetting
    known = _parameters(cls) | _OF_EVERY_LAYER
    if any(value and _WITHOUT_EFFECT.get(key) != value for key, value in config.items() if key not in known):
        raise _LacksSetting
    kept = {key: value for key, value in config.items() if key in known}
    if name == "BatchNormalization" and isinstance(kept["axis"], list) and len(kept["axis"]) == 1:
        kept["axis"] = kept["axis"][0]
    return {"class_name": name, "config": kept}


def load(keras: ModuleType, path: Path, found: Contents, objects: Settings, compiles: bool) -> object | None:
    """The model, or None if it has something that this release lacks."""
    try:
        config = _in_old_words(keras, found.model, objects)
    except _LacksSetting:
        return None
    model = keras.models.model_from_config(config, objects)
    model.load_weights(str(path))
    supplied = UserCode(objects).supplied
    layers = {name for name, cls in objects.items() if isinstance(cls, type) and issubclass(cls, keras.layers.Layer)}
    with open_source(path, supplied=Supplied(supplied.names, {}, supplied.optimizers, layers)) as source:
        if compiles and source.objectives and source.optimizer:
            with keras.utils.custom_object_scope(objects):
                _compile(keras, model, source, lambda objective: _objective(objective, objects))
    return model


def _objective(objective: Objective, objects: Settings) -> object:
    if objective.arguments is not None:
        return objective.to_config()
    return objects.get(objective.name, objective.name)


def _compile(keras: ModuleType, model: object, source: Source, rebuild: Callable[[Objective], object]) -> None:
    assert source.objectives and source.optimizer
    objectives, names = source.objectives, model.output_names  # type: ignore[attr-defined]

    def by_output(found: list[list[Objective]]) -> object:
        lists = [[rebuild(metric) for metric in metrics] for metrics in found]
        return lists[0] if lists and lists == [lists[0]] * len(lists) else dict(zip(names, lists, strict=False)) or None

    optimizer = keras.optimizers.deserialize(source.optimizer.saved)
    model.compile(  # type: ignore[attr-defined]
        optimizer,
        [loss and rebuild(loss) for loss in objectives.losses],
        metrics=by_output(objectives.metrics),
        weighted_metrics=by_output(objectives.weighted_metrics),
        loss_weights=objectives.loss_weights,
        sample_weight_mode="temporal" if any(objectives.temporal) else None,
    )
    if source.state.listed:
        repairs.start_training(model)
        optimizer.set_weights([array.read() for array in source.state.listed])
