from collections.abc import Callable
from types import ModuleType
from typing import Any


class MissingNameError(AttributeError):
    """Old code used a name that neither today's libraries nor the shim have."""


class Proxy(ModuleType):
    """A module that looks names up in `sources`. What is written to it stays in it."""

    __sources__: tuple[Any, ...]

    def __init__(self, name: str, /, *sources: Any, adapt: Callable[[Any], Any] | None = None, **own: Any) -> None:
        super().__init__(name)
        vars(self).update(own, __path__=[], __sources__=sources, __adapt__=adapt or (lambda found: found))

    def __getattr__(self, name: str) -> Any:
        if name == "__all__":
            return [found for found in dir(self) if not found.startswith("_")]
        is_forwarded = not name.startswith("__") or name in ("__version__", "__internal__", "__operators__")
        for source in self.__sources__ if is_forwarded else ():
            if hasattr(source, name):
                found = self.__adapt__(getattr(source, name))
                vars(self)[name] = found
                return found
        raise MissingNameError(
            f"The old name `{self.__name__}.{name}` is not available: today's TensorFlow lacks it, "
            "and legacy_opt does not emulate it."
        )

    def __dir__(self) -> list[str]:
        return sorted({*vars(self), *(name for source in self.__sources__ for name in dir(source))})
