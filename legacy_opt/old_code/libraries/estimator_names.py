"""Estimators are gone from TensorFlow. Many a library imports them beside its Keras layers, and gets stand-ins."""

from types import ModuleType, SimpleNamespace
from typing import NoReturn

from legacy_opt.errors import MigrationError

_MODE_KEYS = SimpleNamespace(TRAIN="train", EVAL="eval", PREDICT="infer")


def _refuse(name: str) -> NoReturn:
    raise MigrationError(
        f"The code calls `{name}`, and today's TensorFlow has no Estimators.",
        "Take that call out, or run that part on an old TensorFlow. The Keras models beside it still work.",
    )


class Estimators(ModuleType):
    """It has every name, to import and to derive from. Calling one is an error."""

    __path__: tuple[str, ...] = ()  # type: ignore[assignment]

    def __getattr__(self, name: str) -> object:
        if name.startswith("__"):
            raise AttributeError(name)
        path = f"{self.__name__}.{name}"
        if name == "ModeKeys":
            return _MODE_KEYS
        return type(name, (), {"__new__": lambda *_, **__: _refuse(path)}) if name[0].isupper() else Estimators(path)

    def __call__(self, *_: object, **__: object) -> NoReturn:
        _refuse(self.__name__)
