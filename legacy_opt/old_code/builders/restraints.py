"""Keeps a training script from training, from overwriting files, and from changing the process that it runs in.

This guards against what ordinary scripts do. It is no sandbox: the code is the user's own.
"""

import builtins
import contextlib
import io
import os
import shutil
import sys
import tempfile
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Protocol
from unittest import mock

import tensorflow as tf
import tf_keras

from legacy_opt import tf_private
from legacy_opt.backend import K
from legacy_opt.files.origin import Mode
from legacy_opt.loading.later_changes import READ_IN_A_CALL
from legacy_opt.loading.old_model import OldModel
from legacy_opt.old_code import mode_switches
from legacy_opt.old_code.builders import loop_values, popped_layers
from legacy_opt.settings import kept

v1 = tf.compat.v1
_Places = tuple[tuple[object, str], ...]
_TRAINING: _Places = (
    (OldModel, "fit"), (tf_keras.Model, "fit"), (tf_keras.Model, "train_on_batch"),
    (tf_private.GraphModel, "train_on_batch"),
    (tf_keras.optimizers.Optimizer, "apply_gradients"), (tf_keras.optimizers.legacy.Optimizer, "apply_gradients"),
)  # fmt: skip
_SAVING: _Places = (
    (OldModel, "save"), (OldModel, "save_weights"), (tf_keras.Model, "save"), (tf_keras.Model, "save_weights"),
    (tf.train.Checkpoint, "save"), (tf.train.Checkpoint, "write"), (tf.train.CheckpointManager, "save"),
    (v1.train.Saver, "save"), (tf.saved_model, "save"),
)  # fmt: skip
_LOADING: _Places = ((tf_keras.Model, "load_weights"), (tf.train.Checkpoint, "restore"), (v1.train.Saver, "restore"))
_DESTROYING: _Places = (
    (os, "remove"), (os, "unlink"), (os, "rename"), (os, "replace"), (os, "system"),
    (shutil, "rmtree"), (shutil, "move"), (tf.io.gfile, "rmtree"), (tf.io.gfile, "remove"),
)  # fmt: skip
_OF_THE_PROCESS: _Places = (
    (K, "clear_session"), (K, "set_session"), (v1, "reset_default_graph"),
    (tf.config.experimental, "set_memory_growth"), (tf.config, "run_functions_eagerly"),
)  # fmt: skip
_WITH_LAYERS = tf_keras.Model, tf_keras.Sequential


class Watcher(Protocol):
    """Is told what the code is about to do, which then does not happen."""

    def stop(self, doing: str, trained: object = None, sample: object = None) -> None:
        """Never returns. `sample` is the data that it would have given to `trained`."""

    def loading(self, into: object) -> None: ...

    def compiling(self, model: tf_keras.Model, arguments: dict[str, object]) -> None: ...

    def switching(self, mode: Mode) -> None: ...

    def fixing_phase(self, value: int) -> None: ...

    def adding_loss(self, loss: tf.Tensor) -> None:
        """To a layer, from outside its call. No config would show it."""

    def setting_late(self, layer: tf_keras.layers.Layer, key: str) -> None:
        """After the layer's call. This one does happen."""

    def is_users(self, file: str) -> bool: ...


@contextmanager
def restrained(watcher: Watcher, script: str) -> Iterator[None]:
    def training(trained: object, x: object = None, y: object = None, *args: object, **kwargs: object) -> None:
        watcher.stop("trains", trained, x if y is None else (x, y))

    def loading(into: object, *args: object, **kwargs: object) -> object:
        watcher.loading(into)
        return mock.Mock()  # A status, on which code calls `expect_partial`.

    def compiling(model: tf_keras.Model, *args: object, **kwargs: object) -> None:
        names = ("optimizer", "loss", "metrics", "loss_weights")
        watcher.compiling(model, {"optimizer": "rmsprop", **dict(zip(names, args, strict=False)), **kwargs})

    replacements: list[tuple[object, str, object]] = [
        *((*place, training) for place in _TRAINING),
        *((*place, lambda *args, **kwargs: watcher.stop("saves")) for place in _SAVING),
        *((*place, loading) for place in _LOADING),
        *((*place, _stopping_users(watcher, getattr(*place))) for place in _DESTROYING),
        *((*place, lambda *args, **kwargs: None) for place in _OF_THE_PROCESS),
        (K, "set_learning_phase", watcher.fixing_phase),
        (OldModel, "compile", compiling),
        *((cls, "add_loss", _passing_on_losses(watcher, cls.add_loss)) for cls in tf_private.LAYER_BASES),
        *((cls, "__setattr__", _noting_settings(watcher, cls.__setattr__)) for cls in tf_private.LAYER_BASES),
        *((cls, "layers", popped_layers.remembering(cls, watcher.is_users)) for cls in _WITH_LAYERS),
        (tf_private.internal_module("utils.data_utils"), "get_file", _without_pretrained_weights()),
        (tf_keras.layers.Lambda, "call", loop_values.keeping_them()),
        # Standalone Keras let code assign a name.
        (tf_keras.layers.Layer, "name", tf_keras.layers.Layer.name.setter(tf_private.rename_layer)),
        (sys, "argv", [script]),
    ]
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        replacements += [(module, "open", _writing_into(scratch)) for module in (builtins, io)]
        for owner, name, replacement in replacements:
            stack.enter_context(mock.patch.object(owner, name, replacement))
        stack.enter_context(mode_switches.without_effect(watcher.switching))
        stack.enter_context(mock.patch.dict(os.environ, MPLBACKEND="Agg"))  # `plt.show()` would wait.
        stack.enter_context(contextlib.redirect_stdout(io.StringIO()))
        stack.enter_context(contextlib.chdir(os.curdir))
        stack.enter_context(kept(lambda: list(sys.path), lambda paths: sys.path.__setitem__(slice(None), paths)))
        stack.enter_context(tf_private.naming_layers_afresh())
        yield


def _stopping_users(watcher: Watcher, original: Callable[..., object]) -> Callable[..., object]:
    """Libraries go on tidying up after themselves."""

    def call(*args: object, **kwargs: object) -> object:
        if watcher.is_users(traceback.extract_stack(limit=2)[0].filename):
            watcher.stop(f"calls `{original.__name__}`")
        return original(*args, **kwargs)

    return call


def _passing_on_losses(watcher: Watcher, original: Callable[..., None]) -> Callable[..., None]:
    def add_loss(layer: tf_keras.layers.Layer, losses: object, **kwargs: object) -> None:
        is_outside = not (tf_private.current_call().in_call or isinstance(layer, tf_keras.Model))
        # Our own call adds these again, and a layer in a graph keeps those of all its calls.
        is_repeated = tf_private.current_call().in_call and not tf_private.is_building_a_layer()
        for loss in tf.nest.flatten(losses):
            if is_outside and tf_private.comes_from_an_input(loss):
                watcher.adding_loss(loss)
            elif callable(loss) or not is_repeated:
                original(layer, loss, **kwargs)

    return add_loss


def _noting_settings(watcher: Watcher, original: Callable[..., None]) -> Callable[..., None]:
    def set_attribute(layer: tf_keras.layers.Layer, key: str, value: object) -> None:
        is_late = key in READ_IN_A_CALL and getattr(layer, "inbound_nodes", None)
        if is_late and not tf_private.current_call().in_call and key in dir(layer):
            watcher.setting_late(layer, key)
        original(layer, key, value)

    return set_attribute


def _without_pretrained_weights() -> Callable[..., str]:
    """The stored weights replace them anyway."""
    get_file = tf_keras.utils.get_file

    def call(*args: object, **kwargs: object) -> str:
        return "" if kwargs.get("cache_subdir") == "models" else str(get_file(*args, **kwargs))

    return call


def _writing_into(scratch: Path) -> Callable[..., IO[bytes] | IO[str]]:
    """An `open` that writes copies in `scratch`, and reads those back."""
    todays, copies = io.open, dict[str, Path]()

    def opened(file: object, mode: str = "r", *args: object, **kwargs: object) -> IO[bytes] | IO[str]:
        if isinstance(file, str | os.PathLike) and "opener" not in kwargs:
            path = os.path.abspath(file)
            if path not in copies and set(mode) & set("wax+") and (os.path.isfile(path) or not os.path.exists(path)):
                copies[path] = scratch / str(len(copies))
                if "r" in mode:
                    with todays(path, "rb") as old, todays(copies[path], "wb") as new:
                        shutil.copyfileobj(old, new)
            file = copies.get(path, file)
        return todays(file, mode, *args, **kwargs)  # type: ignore[call-overload]

    return opened
