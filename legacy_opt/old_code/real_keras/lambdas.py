"""Keeps the real Keras from running the bytecode that a config stores for a Lambda layer.

Stored code is only ever read as data. Where it is that of a function in the script, the script's own function runs.
Any other is translated, as for a conversion.
"""

import functools
import marshal
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from types import CellType, CodeType, FunctionType, ModuleType
from typing import NamedTuple

import tensorflow as tf

from legacy_opt.errors import MigrationError
from legacy_opt.files.config import functions
from legacy_opt.files.config.tree import Layer
from legacy_opt.files.expressions import lambdas
from legacy_opt.files.expressions.nodes import UntranslatableError
from legacy_opt.files.expressions.unmarshal import Code, unmarshal
from legacy_opt.files.origin import Origin
from legacy_opt.files.supplied import Supplied
from legacy_opt.loading import expression
from legacy_opt.old_code import source_text
from legacy_opt.old_code.real_keras.patching import replace_everywhere

Namespace = Mapping[str, object]


class _Own(NamedTuple):
    code: CodeType
    namespace: Namespace


def _with_inner(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_inner(constant)


def _functions_in(module: ModuleType) -> Iterator[_Own]:
    """Also those that have not been made in this run, such as in the branch that trained the model."""
    namespace = vars(module)
    if Path(file := str(namespace.get("__file__"))).is_file():
        outer = [source_text.compile_file(Path(file), tf1=False)]
    else:  # A notebook.
        outer = [value.__code__ for value in namespace.values() if getattr(value, "__globals__", None) is namespace]
    return (_Own(code, namespace) for top in outer for code in _with_inner(top) if code.co_name != "<module>")


def _outline(code: Code) -> tuple[object, ...]:
    """What every Python compiles alike. That excludes texts, among which some have the names of inner functions."""
    numbers = [repr(value) for value in code.consts if isinstance(value, int | float)]
    return code.name, code.varnames[: code.argcount], code.freevars, set(code.names), set(numbers)


def _body(code: Code) -> tuple[object, ...]:
    constants = [_body(value) if isinstance(value, Code) else repr(value) for value in code.consts]
    return code.layout, code.name, code.code, constants, code.names, code.varnames, code.freevars


def _read(code: CodeType) -> Code:
    return unmarshal(marshal.dumps(code))


class _Functions:
    def __init__(self, keras: ModuleType, origin: Origin, own_modules: Callable[[], list[ModuleType]]) -> None:
        self._keras, self._origin, self._own_modules = keras, origin, own_modules
        self._dump = keras.utils.generic_utils.func_dump
        self._dumped: dict[str, _Own] = {}

    def dump(self, function: FunctionType) -> Sequence[object]:
        if stored := getattr(function, "stored_as", None):
            return stored
        stored = self._dump(function)
        self._dumped[stored[0]] = _Own(function.__code__, function.__globals__)
        return stored

    def load(
        self,
        code: str | Sequence[object],
        defaults: Sequence[object] | None = None,
        closure: Sequence[object] | None = None,
        globs: Namespace | None = None,
    ) -> Callable[..., object]:
        """Takes the place of `func_load`. `globs` has the names in one of Keras's modules, and the custom objects."""
        text, defaults, closure = (code, defaults, closure) if isinstance(code, str) else code  # type: ignore[assignment]
        of_keras = vars(sys.modules[str((globs or {}).get("__name__", "keras"))])
        custom = {name: value for name, value in (globs or {}).items() if of_keras.get(name) is not value}
        custom = getattr(self._keras.utils.generic_utils, "_GLOBAL_CUSTOM_OBJECTS", {}) | custom
        stored = [text, defaults and list(defaults), closure and list(closure)]

        def with_stored_values(own: _Own) -> FunctionType:
            cells = tuple(cell if isinstance(cell, CellType) else CellType(cell) for cell in closure or ())
            return FunctionType(own.code, {**of_keras, **own.namespace, **custom}, None, tuple(defaults or ()), cells)

        if own := self._dumped.get(str(text)) or self._in_the_script(str(text), _body):
            return with_stored_values(own)
        if (name := lambdas.function_name({"function": stored})) in custom:
            return custom[str(name)]  # type: ignore[return-value]

        def translated(x: object, **arguments: object) -> object:
            layer = Layer("Lambda", {"function": stored, "function_type": "lambda", "arguments": arguments})
            layer.global_data_format = _data_format(self._keras.backend)
            constants = {key: value for key, value in custom.items() if isinstance(value, int | float | str | list)}
            try:
                steps = functions.recover_lambda(layer, self._origin, Supplied(constants=constants)).steps
            except UntranslatableError as error:
                if earlier := self._in_the_script(str(text), _outline):  # An earlier Python compiled it.
                    return with_stored_values(earlier)(x, **arguments)
                raise MigrationError(
                    f"A stored Lambda function {error}, and stored code is never run.",
                    "Pass a function in `custom_objects`, under the name of the layer or of the function.",
                ) from error
            return self._evaluate(steps, x)

        translated.stored_as = stored  # type: ignore[attr-defined]
        translated.__annotations__ = {}  # Early releases ask `inspect.getargspec`.
        return translated

    def _in_the_script(self, text: str, trait: Callable[[Code], object]) -> _Own | None:
        """The function that has the same `trait` as the stored one, unless different ones do."""
        try:
            stored = lambdas.stored_code(text)
            every = (own for module in self._own_modules() for own in _functions_in(module))
            named = [(own, _read(own.code)) for own in every if own.code.co_name == stored.name]
        except UntranslatableError:  # The translation reports that.
            return None
        found = [(own, _body(code)) for own, code in named if trait(code) == trait(stored)]
        return found[0][0] if found and all(body == found[0][1] for _, body in found) else None

    def _evaluate(self, steps: str, x: object) -> object:
        def find(name: str) -> Callable[..., object]:
            own = getattr(self._keras.backend, name.rpartition(".")[2], None) if name.startswith("K.") else None
            return own if callable(own) and name != "K.int_shape" else expression.function_named(name)

        result = expression.run_steps(steps, x, find=find)
        if any(map(tf.is_tensor, tf.nest.flatten(x))):
            return tf.nest.map_structure(tf.convert_to_tensor, result)
        # It was the function for the output's shape. Keras takes a tuple for one, and a list for several.
        return [tuple(shape) for shape in result] if isinstance(result[0], list | tuple) else tuple(result)


def _data_format(backend: ModuleType) -> str:
    return "channels_first" if getattr(backend, "common", backend).image_dim_ordering() == "th" else "channels_last"


def guard(keras: ModuleType, origin: Origin, own_modules: Callable[[], list[ModuleType]]) -> None:
    guarded, utils = _Functions(keras, origin, own_modules), keras.utils.generic_utils
    replace_everywhere(utils.func_dump, guarded.dump)
    replace_everywhere(utils.func_load, guarded.load)
    from_config = keras.layers.Lambda.from_config.__func__

    @functools.wraps(from_config)
    def by_layer_name(cls: type, config: dict[str, object], custom_objects: Namespace | None = None) -> object:
        name = functions.identifier(str(config.get("name")))
        if not isinstance(function := (custom_objects or {}).get(name), FunctionType):
            return from_config(cls, config, custom_objects or {})
        stored = {"function": guarded.dump(function), "function_type": "lambda"}
        return from_config(cls, {**config, **stored}, custom_objects)

    keras.layers.Lambda.from_config = classmethod(by_layer_name)
