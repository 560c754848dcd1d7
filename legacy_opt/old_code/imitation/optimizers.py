"""`keras.optimizers`, with the generation and the clipping of an era."""

import functools

import tf_keras

from legacy_opt import tf_private
from legacy_opt.backend import K
from legacy_opt.files import changes
from legacy_opt.files.origin import Origin
from legacy_opt.loading.optimizers import by_name
from legacy_opt.old_code.imitation import signatures
from legacy_opt.old_code.imitation.layers import StandsFor
from legacy_opt.old_code.imitation.registry import Registry, seeing
from legacy_opt.old_code.proxy import Proxy
from legacy_opt.optimizers import lookup
from legacy_opt.optimizers.base import Optimizer, clip_norm


@functools.cache
def _per_tensor(cls: type) -> type:
    return type(cls.__name__, (cls,), {"clips_each_tensor": True, "__module__": cls.__module__})


@functools.cache
def _old_optimizer(cls: type, origin: Origin, follows_files: bool) -> type:
    """The era of `--code` is only a guess, which must not change what a subclass passes to its base."""
    clipping = _per_tensor(cls) if origin.has(changes.CLIPNORM_IS_PER_TENSOR) else cls
    return clipping if follows_files else signatures.with_old_signature(clipping, origin)


@functools.cache
def _clipping_early(today: type) -> type:
    """The user's subclass clips as today, since it may be lifted, which sees only its `apply_gradients`."""
    clips_early = property(lambda self: "stands_for" in vars(type(self)))
    namespace = {"stands_for": today, "clips_early": clips_early, "__module__": today.__module__}
    return StandsFor(today.__name__, (tf_private.ClipsWhatItComputes, today), namespace)


def module(name: str, origin: Origin, registered: Registry, *, follows_files: bool) -> Proxy:
    if origin.has(changes.KERAS_211_OPTIMIZERS):
        return Proxy(name, tf_keras.optimizers)
    if origin.has(changes.OPTIMIZER_V2):

        def get(identifier: object) -> object:
            if isinstance(identifier, str):
                return by_name(identifier, origin)
            return tf_keras.optimizers.get(identifier, use_legacy_optimizer=True)

        def adapt(found: object) -> object:
            is_as_today = follows_files or origin.has(changes.APPLY_GRADIENTS_CLIPS)
            is_stock = isinstance(found, type) and tf_keras.optimizers.legacy.Optimizer in found.__bases__
            return _clipping_early(found) if is_stock and not is_as_today else seeing(registered, found)

        return Proxy(name, tf_keras.optimizers.legacy, tf_keras.optimizers, adapt=adapt, get=get)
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
