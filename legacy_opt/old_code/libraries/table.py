"""Which module old code gets for a name."""

import functools
import importlib
from collections.abc import Callable
from types import ModuleType

from legacy_opt.old_code.era import Era
from legacy_opt.old_code.imitation.package import build_keras
from legacy_opt.old_code.imitation.registry import Registry
from legacy_opt.old_code.libraries import (
    addons_names,
    estimator_names,
    h5py_names,
    numpy_names,
    other_names,
    python_names,
    tensorflow_names,
)
from legacy_opt.old_code.proxy import MissingNameError, Proxy

_IMITATED = ("keras.", "tensorflow.keras.", "tensorflow.python.keras.", "tensorflow.contrib.", "tensorflow_addons.")
"""Below these, a module that the imitation lacks must not come from today's package."""


class Libraries:
    """The libraries of one piece of old code. Each is made when that first asks for it."""

    def __init__(self, era: Era, registered: Registry, import_module: Callable[..., ModuleType]) -> None:
        of_tensorflow = functools.cache(lambda: build_keras("tensorflow.keras", era, era.tf_keras, registered))
        self._makers: dict[str, Callable[[], ModuleType]] = {
            **python_names.MODULES,
            **other_names.MODULES,
            "h5py": h5py_names.h5py_2,
            "importlib": lambda: Proxy("importlib", importlib, import_module=import_module),
            "keras": lambda: build_keras("keras", era, era.keras, registered) if era.is_tf1 else of_tensorflow(),
            "numpy": numpy_names.numpy,
            "tensorflow": lambda: tensorflow_names.tensorflow(era, of_tensorflow()),
            "tensorflow_addons": addons_names.tensorflow_addons,
            "tensorflow_estimator": lambda: estimator_names.Estimators("tensorflow_estimator"),
        }
        self.made: dict[str, ModuleType] = {}

    def __contains__(self, name: str) -> bool:
        return name.partition(".")[0] in self._makers

    def module(self, name: str) -> ModuleType:
        """`name` may have dots. Raises `ModuleNotFoundError`."""
        if name not in self.made:
            self.made[name] = self._below(name) if "." in name else self._makers[name]()
        return self.made[name]

    def _below(self, name: str) -> ModuleType:
        parent_name, _, last = name.rpartition(".")
        parent = self.module(parent_name)
        try:
            found = getattr(parent, last)
        except AttributeError as error:
            if not name.startswith(_IMITATED):
                return importlib.import_module(name)
            missing = (
                str(error) if isinstance(error, MissingNameError) else f"The old module `{name}` is not available."
            )
            raise ModuleNotFoundError(missing, name=name) from None
        # A package may have a function with the name of one of its modules.
        return found if isinstance(found, ModuleType) or name.startswith(_IMITATED) else importlib.import_module(name)

    def imported(self, name: str, fromlist: tuple[str, ...] | None) -> ModuleType:
        """What `__import__` returns."""
        module = self.module(name)
        for item in fromlist or ():
            if item != "*" and not hasattr(module, item):
                setattr(module, item, self.module(f"{name}.{item}"))
        return module if fromlist else self.module(name.partition(".")[0])
