from collections.abc import Callable
from types import ModuleType
from typing import Any

_FORWARDED = ("__version__", "__internal__", "__operators__", "__file__")


class MissingNameError(AttributeError):
    """Old code used a name that neither today's libraries nor the shim have."""


def offered_by(source: object) -> list[str]:
    """Without the modules that it only imports, which would replace a script's own `tf`, `logging` or `random`."""

    def is_imported(found: object) -> bool:
        if not isinstance(found, ModuleType):
            return False
        return found.__name__.rpartition(".")[0] != getattr(source, "__name__", None)

    listed = getattr(source, "__all__", None)
    return list(listed or (name for name in dir(source) if not is_imported(getattr(source, name, None))))


class Proxy(ModuleType):
    """A module that looks names up in `sources`. What is written to it stays in it."""

    __sources__: tuple[Any, ...]

    def __init__(self, name: str, /, *sources: Any, adapt: Callable[[Any], Any] | None = None, **own: Any) -> None:
        super().__init__(name)
        vars(self).update(own, __path__=[], __sources__=sources, __adapt__=adapt or (lambda found: found))

    def __getattr__(self, name: str) -> Any:
        if name == "__all__":
            return self.__public__()
        is_forwarded = not name.startswith("__") or name in _FORWARDED
        for source in self.__sources__ if is_forwarded else ():
            if hasattr(source, name):
                found = self.__adapt__(getattr(source, name))
                vars(self)[name] = found
                return found
        raise MissingNameError(
            f"The old name `{self.__name__}.{name}` is not available: today's libraries lack it, "
            "and legacy_opt does not emulate it."
        )

    def __public__(self) -> list[str]:
        """What `import *` takes."""
        names = {*vars(self), *(name for source in self.__sources__ for name in offered_by(source))}
        return sorted(name for name in names if not name.startswith("_") and hasattr(self, name))

    def __dir__(self) -> list[str]:
        return sorted({*vars(self), *(name for source in self.__sources__ for name in dir(source))})
