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
from legacy_opt.files import changes
from legacy_opt.files.origin import STAMP, Origin
from legacy_opt.loading.load import open_model
from legacy_opt.loading.old_model import adopt
from legacy_opt.loading.optimizers import by_name
from legacy_opt.loading.user_code import UserCode, is_a_layer
from legacy_opt.old_code.era import Era
from legacy_opt.old_code.imitation import callbacks, functions, layers, models, signatures
from legacy_opt.old_code.imitation.backend import Backend
from legacy_opt.old_code.proxy import Proxy
from legacy_opt.optimizers import lookup
from legacy_opt.optimizers.base import Optimizer, clip_norm

Registry = dict[str, Any]
"""What one piece of old code puts into `get_custom_objects()`. tf_keras's own registry stays as it is."""

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

_LOOKUPS = ("activations", "constraints", "initializers", "losses", "metrics", "regularizers")


def _seeing(registered: Registry, found: Any) -> Any:
    """Functions that find objects by name must see what old code registered, and write the old format."""
    name = getattr(found, "__name__", "")
    if name not in ("get", "deserialize", "serialize"):
        return found

    @functools.wraps(found)
    def scoped(*args: Any, **kwargs: Any) -> Any:
        with tf_keras.utils.custom_object_scope(registered):
            return found(*args, **kwargs) if name == "get" else found(*args, use_legacy_format=True, **kwargs)

    return scoped


def _finding_old_functions(module: Proxy, registered: Registry) -> Callable[[object], object]:
    """`module.get`, which gives for the name of a function what `module` has under that name."""
    today = module.get

    def get(identifier: object) -> object:
        is_built_in = isinstance(identifier, str) and identifier not in registered
        found = getattr(module, str(identifier), None) if is_built_in else None
        return found if inspect.isfunction(found) else today(identifier)

    return get


def _accept_constraints(get_updates: Callable[..., Any]) -> Callable[..., Any]:
    """`legacy_get_updates_support`: also take Keras 2.0's `(params, constraints, loss)`."""

    @functools.wraps(get_updates)
    def call(self: Any, *args: Any, **kwargs: Any) -> Any:
        if len(args) == 3:
            return get_updates(self, params=args[0], loss=args[2])
        kwargs.pop("constraints", None)
        return get_updates(self, *args, **kwargs)

    return call


@functools.cache
def _per_tensor(cls: type) -> type:
    return type(cls.__name__, (cls,), {"clips_each_tensor": True, "__module__": cls.__module__})


@functools.cache
def _old_optimizer(cls: type, origin: Origin, follows_files: bool) -> type:
    """The era of `--code` is only a guess, which must not change what a subclass passes to its base."""
    clipping = _per_tensor(cls) if origin.has(changes.CLIPNORM_IS_PER_TENSOR) else cls
    return clipping if follows_files else signatures.with_old_signature(clipping, origin)


def _optimizers(name: str, origin: Origin, registered: Registry, *, follows_files: bool) -> Proxy:
    if origin.has(changes.KERAS_211_OPTIMIZERS):
        return Proxy(name, tf_keras.optimizers)
    if origin.has(changes.OPTIMIZER_V2):

        def get(identifier: object) -> object:
            if isinstance(identifier, str):
                return by_name(identifier, origin)
            return tf_keras.optimizers.get(identifier, use_legacy_optimizer=True)

        return Proxy(
            name, tf_keras.optimizers.legacy, tf_keras.optimizers, adapt=functools.partial(_seeing, registered), get=get
        )
    classes = {cls.__name__: _old_optimizer(cls, origin, follows_files) for cls in (Optimizer, *lookup.BUILT_INS)}
    return Proxy(
        name,
        **classes,
        **{key.lower(): cls for key, cls in classes.items() if key != "Optimizer"},
        TFOptimizer=tf_private.TFOptimizer,
        K=K,
        clip_norm=clip_norm,
        serialize=lookup.serialize,
        deserialize=lambda config, custom_objects=None: lookup.deserialize(
            config, {**registered, **(custom_objects or {})}
        ),
        get=lambda identifier: by_name(identifier, origin) if isinstance(identifier, str) else lookup.get(identifier),
    )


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
        conv_utils=Proxy(f"{name}.conv_utils", tf_private.internal_module("utils.conv_utils")),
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
            return _seeing(registered, found)
        if era.follows_files:
            return layers.following_files(found, layers.old_layer(found, origin) if era.is_tf1 else found, era.is_tf1)
        return (layers.old_layer if era.is_tf1 else layers.changed_layer)(found, origin)

    def adapt_loss(found: Any) -> Any:
        return _seeing(
            registered, functions.loss_of_the_file(found) if era.follows_files else functions.old_loss(found, origin)
        )

    def adapt_metric(found: Any) -> Any:
        return adapt_loss(found) if inspect.isfunction(found) else found

    metric_functions = functions.metric_functions(origin, follows_files=era.follows_files)
    backend = Backend(None if era.follows_files else origin)
    dropped_losses = functions.dropped_losses(origin, follows_files=era.follows_files)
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
            key: Proxy(f"{name}.{key}", *sources, adapt=functools.partial(_seeing, registered))
            for key, sources in lookups.items()
        },
        **{key: Proxy(f"{name}.{key}", getattr(tf_keras, key)) for key in ("datasets", "preprocessing")},
        "callbacks": Proxy(f"{name}.callbacks", tf_keras.callbacks, **callbacks.changed_for(origin)),
        "applications": _applications(f"{name}.applications", tf_keras.applications, as_of_then),
        "losses": Proxy(f"{name}.losses", *lookups["losses"], adapt=adapt_loss, **dropped_losses),
        "metrics": Proxy(f"{name}.metrics", *lookups["metrics"], adapt=adapt_metric, **metric_functions),
        "saving": Proxy(f"{name}.saving", tf_keras.saving, load_model=model_module.load_model),
        "backend": backend,
        "layers": layer_module,
        "models": model_module,
        "utils": utils,
        "engine": Proxy(
            f"{name}.engine", layer_module, model_module, utils, Network=model_module.Model, **tf_private.GRAPH_LAYERS
        ),
        "optimizers": _optimizers(f"{name}.optimizers", origin, registered, follows_files=era.follows_files),
        "optimizer_v2": Proxy(f"{name}.optimizer_v2", v2, tf_keras.optimizers.schedules, OptimizerV2=v2.Optimizer),
        "legacy": Proxy(
            f"{name}.legacy",
            interfaces=Proxy(f"{name}.legacy.interfaces", legacy_get_updates_support=_accept_constraints),
        ),
        "wrappers": Proxy(f"{name}.wrappers"),
    }
    for key in ("losses", "metrics"):
        modules[key].get = _finding_old_functions(modules[key], registered)
    _link_deep_paths(modules)
    tops = {"Model": model_module.Model, "Sequential": model_module.Sequential, "__version__": origin.keras_version}
    aliases = {"objectives": modules["losses"], "initializations": modules["initializers"], "backend_config": K}
    return Proxy(name, tf_keras, **modules, **tops, **aliases)


_SUBMODULES = {
    "layers": "core convolutional convolutional_recurrent pooling local recurrent embeddings merge normalization "
    "advanced_activations noise wrappers cudnn_recurrent",
    "engine": "topology training network sequential saving base_layer input_layer input_spec",
    "utils": "generic_utils np_utils data_utils io_utils layer_utils vis_utils training_utils multi_gpu_utils tf_utils",
    "optimizer_v2": "optimizer_v2 adam adamax nadam rmsprop adagrad adadelta gradient_descent learning_rate_schedule",
}


def _link_deep_paths(modules: dict[str, Any]) -> None:
    """`keras.layers.core` and its like have the names of their package."""
    for package, names in _SUBMODULES.items():
        for name in names.split():
            setattr(modules[package], name, Proxy(f"{modules[package].__name__}.{name}", modules[package]))
