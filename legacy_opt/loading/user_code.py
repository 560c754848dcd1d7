"""The classes, functions and constants that a user supplies."""

import functools
import inspect
import re
import sys
from dataclasses import dataclass, field
from types import FunctionType
from typing import Any, TypeGuard

import tf_keras

from legacy_opt.errors import MigrationError, first_line
from legacy_opt.files import namesakes
from legacy_opt.files.built import Built
from legacy_opt.files.config import catalog
from legacy_opt.files.config.layer_shapes import Settings
from legacy_opt.files.config.subclasses import PREDICTING_METHODS, SETTING_UP, TRAINING_METHODS
from legacy_opt.files.config.tree import Layer
from legacy_opt.files.supplied import Supplied, short_name
from legacy_opt.loading import habits, json_forms
from legacy_opt.loading.top_level import TopLevel

_LIBRARIES = ("tf_keras", "tensorflow", "legacy_opt", "keras", "numpy", "builtins", "functools", "typing")
_HOMES_OF_PARTS = (
    tf_keras.initializers,
    tf_keras.regularizers,
    tf_keras.constraints,
    tf_keras.metrics,
    tf_keras.optimizers.schedules,
)
WITHOUT_EFFECT = re.compile(r"name|dtype|seed|weights|init|\w*initializer")
"""Arguments that Keras handles itself, or that only decide how weights start."""


def is_from_a_library(value: object) -> bool:
    home = (getattr(value, "__module__", None) or "builtins").partition(".")[0]
    return home in _LIBRARIES and not _only_bears_its_name(value)


def _only_bears_its_name(value: object) -> bool:
    """As a `partial` with a `__name__` does, and a function of the user's under `functools.wraps`."""
    if isinstance(value, functools.partial):
        return "__name__" in vars(value)
    if not isinstance(value, FunctionType) or "__wrapped__" not in vars(value):
        return False
    return str(value.__globals__.get("__name__")).partition(".")[0] not in {*_LIBRARIES, *sys.stdlib_module_names}


def library_base(cls: type) -> type:
    """The nearest of its classes that the user did not write."""
    return next(filter(is_from_a_library, cls.__mro__))


def is_constant(value: object) -> bool:
    return all(map(is_constant, value)) if isinstance(value, list | tuple) else isinstance(value, int | float | str)


@dataclass
class UserCode:
    """Attributes:
    built: The model from `--build`. Each layer that it takes from the code is among `objects`, as `Class#3`.
    imported: What it was before `--build` added to it.
    reading_tensors: As in `Supplied`.
    helpers: Likewise.
    no_parts: Likewise.
    unexported: The names among `objects` that were found only inside a package.
    """

    objects: dict[str, Any] = field(default_factory=dict)
    constants: dict[str, object] = field(default_factory=dict)
    built: Built | None = None
    imported: "UserCode | None" = None
    reading_tensors: tuple[str, ...] = ()
    helpers: set[str] = field(default_factory=set)
    no_parts: set[str] = field(default_factory=set)
    unexported: set[str] = field(default_factory=set)
    top_levels: list[TopLevel] = field(default_factory=list)

    @property
    def data_format(self) -> str | None:
        """The global one, if the code sets it."""
        return next((top.data_format for top in reversed(self.top_levels) if top.data_format), None)

    @property
    def single_files(self) -> list[TopLevel]:
        """The modules that are in no package. Nothing shows which helpers of a package were ever called."""
        return [top for top in self.top_levels if not top.module.__package__]

    @property
    def supplied(self) -> Supplied:
        own = {name: value for name, value in self.objects.items() if not is_from_a_library(value)}
        optimizers = {short_name(name).lower() for name, value in own.items() if is_an_optimizer(value)}
        classes = {name: value for name, value in own.items() if isinstance(value, type)}
        layers = {name for name, cls in classes.items() if is_a_layer(cls)}
        made_of = {name: classes[name] for name in layers}
        made_of |= {name: value.made_of for name, value in self.objects.items() if "#" in name}
        overrides = {name: own_methods(cls) for name, cls in made_of.items()}
        in_steps = {name: named_in_own_methods(cls) for name, cls in made_of.items() if "train_step" in overrides[name]}
        optional = {short_name(name): tuple(defaults_of(cls)) for name, cls in classes.items()}
        weighing = {short_name(name) for name, cls in classes.items() if has_own_dunder_call(cls)}
        idle = {short_name(name) for name in layers if habits.returns_its_input(classes[name])}
        changed = {short_name(name) for name, value in own.items() if habits.depends_on_tf2(value)}
        return Supplied(
            self.objects.keys(),
            self.constants,
            optimizers,
            layers,
            overrides,
            optional,
            weighing,
            idle,
            changed,
            self.reading_tensors,
            in_steps,
            self.helpers,
            self.no_parts,
            {name: found for name, value in own.items() if (found := _settings_of(value))},
        )

    def meant_for(self, root: Layer) -> dict[str, object]:
        """What Keras may look up by name while it rebuilds `root`."""
        not_meant = namesakes.not_meant(root, self.supplied)
        return {name: value for name, value in self.objects.items() if name not in not_meant}

    def find(self, name: str) -> Any:
        return self.objects[name if name in self.objects else short_name(name)]

    def rebuild(self, saved: object) -> Any:
        """A function by its name, or an object from its config."""
        name = catalog.object_name(saved)
        found = self.find(name)
        if not isinstance(saved, dict):
            return found() if isinstance(found, type) else found
        config = self.with_objects(found, saved["config"])
        return found.from_config(config) if hasattr(found, "from_config") else self.instantiate(name, config)

    def with_objects(self, cls: type, config: Settings) -> Settings:
        """Many a `get_config` returns functions and objects as they are. Keras saved their names and configs."""
        found = dict(config)
        for key, value in config.items():
            if isinstance(value, dict) and "__passive_serialization__" in value:
                found[key] = self._saved_as_it_was(value)
            elif isinstance(value, str) and key != "name" and not _takes_as_a_word(cls, key, value):
                found[key] = self._function(value) or value
            else:
                found[key] = json_forms.restored(key, value, functions_of(cls))
        return found

    def _function(self, name: str) -> object:
        found = self.objects.get(name) or tf_keras.utils.get_registered_object(name)
        return found if inspect.isfunction(found) and name not in self.no_parts else None

    def _saved_as_it_was(self, saved: Settings) -> object:
        name = saved["class_name"]
        if self.supplied.has(name):
            return self.rebuild(saved)
        is_a_loss = "reduction" in saved["config"]  # Many a metric has the name of a loss.
        for module in (*([tf_keras.losses] if is_a_loss else []), *_HOMES_OF_PARTS):
            if hasattr(module, name):
                return getattr(module, name).from_config(saved["config"])
        return tf_keras.layers.deserialize(saved, use_legacy_format=True)

    def instantiate(self, name: str, arguments: Settings) -> Any:
        """Call the user's class with stored arguments, which it may not take."""
        try:
            return self.find(name)(**arguments)
        except TypeError as error:
            raise cannot_be_made(name, error) from error


def _settings_of(value: object) -> dict[str, object]:
    """What a callable object, a closure or a `partial` was made with."""
    if isinstance(value, functools.partial):
        found = value.keywords
    elif inspect.isfunction(value):
        found = dict(habits.closure_of(value))
    else:
        found = {} if isinstance(value, type) else getattr(value, "__dict__", {})
    return {key: item for key, item in found.items() if is_constant(item) and not key.startswith("_")}


def _takes_as_a_word(cls: type, key: str, value: str) -> bool:
    """Whether a setting such as `mode="mean"` is a string to the class, though the code has a function `mean`."""
    return any(habits.has_the_word(each, value) or habits.treats_as_a_word(each, key) for each in functions_of(cls))


def functions_of(cls: type) -> list[FunctionType]:
    """The methods that the user wrote, in the class and its bases."""
    own = [base for base in getattr(cls, "__mro__", ()) if not is_from_a_library(base)]
    members = [getattr(member, "__func__", member) for base in own for member in vars(base).values()]
    return [found for member in members if callable(member) and inspect.isfunction(found := inspect.unwrap(member))]


def cannot_be_made(name: str, error: BaseException) -> MigrationError:
    while isinstance(error, TypeError) and error.__context__:  # Keras puts one around whatever a constructor raises.
        error = error.__context__
    if isinstance(error, MigrationError):
        return error
    return MigrationError(
        f"{name} cannot be made from the arguments in the file: {first_line(error)}",
        "Let your constructor take those, and give its other arguments the defaults that your model had. "
        "Or name the code that makes the model: --build FILE.py:NAME",
    )


def own_member(cls: type, name: str) -> object:
    """What the user's class, or a base class of the user's, defines under `name`. Else None."""
    return next((vars(base)[name] for base in cls.__mro__ if name in vars(base) and not is_from_a_library(base)), None)


def has_own_dunder_call(cls: type) -> bool:
    return issubclass(cls, tf_keras.losses.Loss) and own_member(cls, "__call__") is not None


def own_methods(cls: type) -> tuple[str, ...]:
    """The methods of a model that the user's class, or a base class of the user's, replaces."""
    return tuple(name for name in (*SETTING_UP, *PREDICTING_METHODS, *TRAINING_METHODS) if own_member(cls, name))


def named_in_own_methods(cls: type) -> set[str]:
    return set().union(*(habits.names_in_methods(base) for base in cls.__mro__ if not is_from_a_library(base)))


def defaults_of(cls: type) -> dict[str, object]:
    """Those of the constructor that the user wrote, unless their own `from_config` may fill them."""
    constructor = own_member(cls, "__init__")
    if not inspect.isfunction(constructor) or own_member(cls, "from_config"):
        return {}
    is_of_classes = not is_a_layer(cls)  # The `weights` of a loss.
    return {
        name: parameter.default
        for name, parameter in inspect.signature(constructor).parameters.items()
        if parameter.default is not parameter.empty
        and (not WITHOUT_EFFECT.fullmatch(name) or (name == "weights" and is_of_classes))
    }


def is_a_layer(cls: type) -> bool:
    """Graph mode rebases layer classes on one that is no subclass of `Layer`, so the names decide."""
    return any(base.__name__ == "Layer" and base.__module__.startswith(tf_keras.__name__) for base in cls.__mro__)


def is_a_model(value: object) -> TypeGuard[tf_keras.Model]:
    return is_a_layer(type(value)) and hasattr(value, "fit")


def is_an_optimizer(value: object) -> bool:
    """For an object or a class, of any generation before Keras 3."""
    return hasattr(value, "get_updates") or hasattr(value, "compute_gradients")
