"""The `keras` package that old code imports."""

import functools
import inspect
import json
from collections.abc import Callable
from types import ModuleType
from typing import Any

import tf_keras

from legacy_opt import tf_private
from legacy_opt.backend import K
from legacy_opt.files.origin import STAMP, Origin
from legacy_opt.loading.load import open_model
from legacy_opt.loading.old_model import adopt
from legacy_opt.loading.user_code import UserCode, is_a_layer
from legacy_opt.old_code.era import Era
from legacy_opt.old_code.imitation import (
    callbacks,
    deep_paths,
    functions,
    images,
    initializers,
    layers,
    models,
    optimizers,
)
from legacy_opt.old_code.imitation.backend import Backend
from legacy_opt.old_code.imitation.registry import Registry, finding_old_functions, seeing
from legacy_opt.old_code.proxy import Proxy
from legacy_opt.optimizers.base import with_either_signature

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

_LOOKUPS = ("activations", "constraints", "initializers", "losses", "metrics", "regularizers")


def _models(name: str, origin: Origin, registered: Registry, as_of_then: Decorator) -> Proxy:
    def load_model(filepath: Any, custom_objects: Any = None, compile: bool = True, **ignored: object) -> Any:
        code = UserCode({**registered, **(custom_objects or {})})
        return open_model(filepath, code, compile=compile, is_for_a_script=True)

    def model_from_json(json_string: str, custom_objects: Any = None) -> Any:
        stamp = json.loads(json_string)["config"]
        stamp = stamp.get(STAMP) if isinstance(stamp, dict) else None
        objects = {**registered, **(custom_objects or {})}
        if stamp and Origin.from_stamp(stamp) != origin:
            return adopt(tf_keras.models.model_from_json(json_string, objects), Origin.from_stamp(stamp))
        return as_of_then(tf_keras.models.model_from_json)(json_string, objects)

    return Proxy(
        name,
        tf_keras.models,
        Model=models.old_model(tf_keras.Model, origin),
        Sequential=models.old_model(tf_keras.Sequential, origin),
        Input=tf_keras.Input,
        load_model=load_model,
        model_from_json=model_from_json,
        model_from_config=as_of_then(tf_keras.models.model_from_config),
        clone_model=as_of_then(tf_keras.models.clone_model),
        save_model=lambda model, *args, **kwargs: model.save(*args, **kwargs),
    )


def _utils(name: str, registered: Registry) -> Proxy:
    internal = [
        tf_private.internal_module(f"utils.{module}_utils") for module in ("generic", "data", "layer", "tf", "io")
    ]
    legacy = tf_private.internal_module("saving.legacy.serialization")
    return Proxy(
        name,
        tf_keras.utils,
        *internal,
        get_custom_objects=lambda: registered,
        serialize_keras_object=legacy.serialize_keras_object,
        deserialize_keras_object=legacy.deserialize_keras_object,
        conv_utils=Proxy(
            f"{name}.conv_utils", tf_private.internal_module("utils.conv_utils"), deconv_length=deep_paths.deconv_length
        ),
    )


def _applications(name: str, package: ModuleType, as_of_then: Decorator) -> Proxy:
    def adapt(found: Any) -> Any:
        if isinstance(found, ModuleType):
            return _applications(f"{name}.{found.__name__.rpartition('.')[2]}", found, as_of_then)
        return as_of_then(found) if callable(found) else found

    return Proxy(name, package, adapt=adapt)


def build_keras(name: str, era: Era, origin: Origin, registered: Registry) -> ModuleType:
    """A `keras` package called `name`, as `origin` had it. That is one of the two in `era`."""

    def adapt_layer(found: Any) -> Any:
        if not (isinstance(found, type) and is_a_layer(found)):
            return seeing(registered, found)
        if era.follows_files:
            return layers.following_files(found, layers.old_layer(found, origin) if era.is_tf1 else found, era.is_tf1)
        return (layers.old_layer if era.is_tf1 else layers.changed_layer)(found, origin)

    def adapt_loss(found: Any) -> Any:
        return seeing(
            registered, functions.loss_of_the_file(found) if era.follows_files else functions.old_loss(found, origin)
        )

    def adapt_metric(found: Any) -> Any:
        return adapt_loss(found) if inspect.isfunction(found) else found

    def adapt_initializer(found: object) -> object:
        return seeing(registered, found if era.follows_files else initializers.old_initializer(found, origin))

    interfaces = Proxy(
        f"{name}.legacy.interfaces",
        deep_paths.LayerInterfaces(),
        legacy_get_updates_support=with_either_signature,
    )
    image = Proxy(f"{name}.preprocessing.image", tf_keras.preprocessing.image, **images.changed_for(origin))
    metric_functions = functions.metric_functions(origin, follows_files=era.follows_files)
    backend = Backend(None if era.follows_files else origin)
    dropped_losses = functions.dropped_losses(origin, follows_files=era.follows_files)
    any_loss = functions.base_of_losses(None if era.follows_files else origin)
    gpu_layers = layers.gpu_layers(origin)
    early = f"{name}.layers.experimental"
    preprocessing = Proxy(f"{early}.preprocessing", tf_keras.layers.experimental.preprocessing, adapt=adapt_layer)
    experimental = Proxy(early, tf_keras.layers.experimental, adapt=adapt_layer, preprocessing=preprocessing)
    layer_module = Proxy(
        f"{name}.layers", tf_keras.layers, adapt=adapt_layer, K=backend, experimental=experimental, **gpu_layers
    )
    as_of_then = functools.partial(models.returning_old_models, origin, adapt_layer)
    model_module = _models(f"{name}.models", origin, registered, as_of_then)
    utils, v2 = _utils(f"{name}.utils", registered), tf_keras.optimizers.legacy
    lookups = {key: (getattr(tf_keras, key), tf_private.internal_module(key)) for key in _LOOKUPS}
    modules: dict[str, Any] = {
        **{
            key: Proxy(f"{name}.{key}", *sources, adapt=functools.partial(seeing, registered))
            for key, sources in lookups.items()
        },
        "initializers": Proxy(f"{name}.initializers", *lookups["initializers"], adapt=adapt_initializer),
        "datasets": Proxy(f"{name}.datasets", tf_keras.datasets),
        "preprocessing": Proxy(f"{name}.preprocessing", tf_keras.preprocessing, image=image),
        "callbacks": Proxy(f"{name}.callbacks", tf_keras.callbacks, **callbacks.changed_for(origin)),
        "applications": _applications(f"{name}.applications", tf_keras.applications, as_of_then),
        "losses": Proxy(f"{name}.losses", *lookups["losses"], adapt=adapt_loss, Loss=any_loss, **dropped_losses),
        "metrics": Proxy(f"{name}.metrics", *lookups["metrics"], adapt=adapt_metric, **metric_functions),
        "saving": Proxy(f"{name}.saving", tf_keras.saving, load_model=model_module.load_model),
        "backend": backend,
        "layers": layer_module,
        "models": model_module,
        "utils": utils,
        "engine": Proxy(
            f"{name}.engine", layer_module, model_module, utils, Network=model_module.Model, **tf_private.GRAPH_LAYERS
        ),
        "optimizers": optimizers.module(f"{name}.optimizers", origin, registered, follows_files=era.follows_files),
        "optimizer_v2": Proxy(f"{name}.optimizer_v2", v2, tf_keras.optimizers.schedules, OptimizerV2=v2.Optimizer),
        "legacy": Proxy(f"{name}.legacy", interfaces=interfaces, layers=Proxy(f"{name}.legacy.layers")),
        "wrappers": Proxy(f"{name}.wrappers"),
    }
    for key in ("losses", "metrics"):
        modules[key].get = finding_old_functions(modules[key], registered)
    deep_paths.link(modules, origin, adapt_layer)
    tops = {"Model": model_module.Model, "Sequential": model_module.Sequential, "__version__": origin.keras_version}
    aliases = {"objectives": modules["losses"], "initializations": modules["initializers"], "backend_config": K}
    return Proxy(name, tf_keras, **modules, **tops, **aliases)
