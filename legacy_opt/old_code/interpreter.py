"""Turns this whole interpreter into an era.

Unlike `importer`, this leaves old modules in `sys.modules`, where pickle and `multiprocessing` look for them.
Only what they import is exchanged: `__import__` gives old code the old libraries, and all else today's.
"""

import builtins
import functools
import importlib
import importlib.util
import multiprocessing
import multiprocessing.spawn
import os
import sys
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

from legacy_opt.environment import require_matching_tf_keras
from legacy_opt.errors import MigrationError
from legacy_opt.old_code import era as eras
from legacy_opt.old_code import oldness, optional_packages
from legacy_opt.old_code.era import Era
from legacy_opt.stacks.install import UnavailableError

_SCRIPTS = ("__main__", "__mp_main__")
_INSTALLED = ("site-packages", "dist-packages")
_REAL_KERAS = ("keras", "keras_applications", "keras_preprocessing")


class ImitationWarning(UserWarning):
    """The real release of Keras is not at hand, and an imitation runs in its place."""


def enter_era(era: str) -> None:
    """Make this interpreter run old code, as `keras-migrate run` does. Call it first in a notebook or a script.

    From here on, your own code imports the libraries of that time. It cannot be undone.

    Args:
        era: Such as `"keras-2.2"`, `"keras-2.0.8"`, `"tf-1.15"`, `"tf-2.4"` or `"tf-2.15"`.

    Raises:
        MigrationError: If TensorFlow or Keras has been imported already, or another era entered.
    """
    enter(eras.named(era))


def enter(era: Era) -> None:
    if isinstance(entered := builtins.__import__, _Imports):
        if entered.era != era:
            raise MigrationError(f"This interpreter runs as {entered.era} already.", "Restart it for another era.")
        return
    if loaded := [name for name in ("tensorflow", "keras") if name in sys.modules]:
        raise MigrationError(
            f"Today's `{loaded[0]}` has been imported already.",
            "Restart the interpreter or the kernel, and call `legacy_opt.enter_era` before all other imports.",
        )
    require_matching_tf_keras()
    os.environ["TF_USE_LEGACY_KERAS"] = "1"  # Or else TensorFlow imports Keras 3, and uses it for `tf.layers`.
    if era.is_tf1:
        # oneDNN came later, and its gradient of a strided 1x1 convolution can corrupt memory.
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
    from legacy_opt.old_code import old_process  # This imports TensorFlow.

    old_process.prepare(era)
    builtins.__import__ = _Imports(era, builtins.__import__)
    _pass_on_to_workers(era)


@dataclass
class _Reentry:
    """A worker that starts afresh unpickles this before it imports the script."""

    era: Era

    def __reduce__(self) -> tuple[Callable[[Era], None], tuple[Era]]:
        return enter, (self.era,)


def _pass_on_to_workers(era: Era) -> None:
    if "fork" in multiprocessing.get_all_start_methods():
        # The default of that time: a generator cannot be sent to a worker that starts afresh.
        # `set_start_method` would keep the script from calling it.
        vars(multiprocessing.context._default_context)["_default_context"] = multiprocessing.get_context("fork")
    prepare = multiprocessing.spawn.get_preparation_data
    multiprocessing.spawn.get_preparation_data = lambda name: {**prepare(name), "era": _Reentry(era)}


@functools.cache
def _is_old_package(name: str) -> bool:
    module = sys.modules.get(name)
    place = next(iter(getattr(module, "__path__", ())), None) or getattr(module, "__file__", None)
    if place is None:
        return True  # Code that was run from a file or a cell, and not imported.
    return oldness.is_old(name, Path(place), is_users=not set(_INSTALLED) & set(Path(place).parts))


class _Imports:
    """Stands in for `builtins.__import__`."""

    def __init__(self, era: Era, todays: Callable[..., ModuleType]) -> None:
        from legacy_opt.old_code import old_process

        self.era, self._todays = era, todays
        self._libraries = old_process.libraries(era, self.import_module)
        self._has_real_keras: bool | None = None if era.is_tf1 else False

    def __call__(
        self,
        name: str,
        globals: Mapping[str, object] | None = None,
        locals: Mapping[str, object] | None = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> ModuleType:
        # Compiled code passes an empty list, and then takes the module from `sys.modules`.
        is_exchanged = not level and fromlist != [] and self._is_old(globals or {})
        try:
            if is_exchanged and self._is_exchanged(name):
                return self._libraries.imported(name, tuple(fromlist or ()))
            return self._todays(name, globals, locals, fromlist, level)
        except ModuleNotFoundError as error:
            if is_exchanged:
                optional_packages.advise(error)
            raise

    def import_module(self, name: str, package: str | None = None) -> ModuleType:
        name = importlib.util.resolve_name(name, package)
        return self._libraries.module(name) if self._is_exchanged(name) else importlib.import_module(name)

    def _is_old(self, namespace: Mapping[str, object]) -> bool:
        top = str(namespace.get("__name__", "builtins")).partition(".")[0]
        if top in _SCRIPTS or (self._has_real_keras and top in _REAL_KERAS):
            return True
        return oldness.can_be_old(top) and _is_old_package(top)

    def _is_exchanged(self, name: str) -> bool:
        if name.partition(".")[0] not in _REAL_KERAS:
            return name in self._libraries
        if self._has_real_keras is None:
            self._start_real_keras()
        return not self._has_real_keras and name in self._libraries

    def _start_real_keras(self) -> None:
        from legacy_opt.old_code import old_process
        from legacy_opt.old_code.real_keras import starting

        self._has_real_keras = True
        try:
            starting.start(self.era.keras, _REAL_KERAS, _own_modules)
        except UnavailableError as error:
            self._has_real_keras = False
            old_process.prepare_imitation()
            warnings.warn(
                f"{error.cause} An imitation on tf_keras runs in its place, which lacks some names and gives other "
                "results for some calls. Run this once with your package index in reach, and it works offline after.",
                ImitationWarning,
                stacklevel=4,
            )


def _own_modules() -> list[ModuleType]:
    """The script, and the user's modules that it has imported."""
    return [
        module
        for name, module in list(sys.modules.items())
        if name in _SCRIPTS
        or (
            oldness.can_be_old(name.partition(".")[0])
            and (file := getattr(module, "__dict__", {}).get("__file__"))
            and file.endswith(".py")
            and not set(_INSTALLED) & set(Path(file).parts)
        )
    ]
