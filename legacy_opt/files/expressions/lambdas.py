"""From the config of a Lambda layer to an expression."""

import base64
import binascii
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from legacy_opt.files.expressions import allowed, backslashes, library_functions, nodes, opcodes
from legacy_opt.files.expressions.decompile import Machine, Unavailable
from legacy_opt.files.expressions.nodes import Node, UntranslatableError
from legacy_opt.files.expressions.unmarshal import Code, unmarshal

_FROM_KERAS = ("mask", "training")
_STAR_ARGUMENTS = 0x0C


class Recovered(NamedTuple):
    result: Any
    steps: str
    source: str


class SavedFunction(NamedTuple):
    code: Code
    defaults: dict[str, object]


def _stored(config: dict[str, Any]) -> tuple[Any, Any, Any]:
    """The code, the defaults and the closure. Keras 1 stored the code alone."""
    function = config["function"]
    return tuple(function) if isinstance(function, list) and len(function) == 3 else (function, None, None)


def _marshalled(text: str) -> bytes:
    try:
        return base64.b64decode(text.replace("\n", ""), validate=True)
    except (binascii.Error, ValueError):  # Before Keras 2.1.2, each byte was one character.
        return text.encode("raw_unicode_escape")


def stored_code(text: str) -> Code:
    return unmarshal(_marshalled(text))


def doubts(config: dict[str, object]) -> list[str]:
    """What the function may have been before Windows replaced its backslashes, where that cannot be ruled out."""
    text = _stored(config)[0] if "function" in config else None
    if not isinstance(text, str) or config.get("function_type") == "function":
        return []
    try:
        code = stored_code(text)
    except UntranslatableError:  # That blocks the conversion, and is reported there.
        return []
    if backslashes.BACKSLASH in _marshalled(text) or library_functions.is_from_a_library(code):
        return []
    if backslashes.is_from_unix(code.filename) and not (code.was_repaired or opcodes.was_repaired(code)):
        return []
    in_instructions = ["an instruction may have had another argument"] if opcodes.has_slash_in_an_argument(code) else []
    return list(dict.fromkeys([*code.doubts, *in_instructions]))


def function_name(config: dict[str, Any]) -> str | None:
    """The name that the function had in its source, unless it was a `lambda`."""
    text = _stored(config)[0] if "function" in config else None
    if not isinstance(text, str) or config.get("function_type") == "function":
        return text if isinstance(text, str) else None
    try:
        name = stored_code(text).name
    except UntranslatableError:
        return None
    return name if name.isidentifier() else None


def reads_outside_values(config: dict[str, object], known_globals: Collection[str]) -> bool:
    """Whether a function that can be recovered has a closure, `arguments` or one of those globals."""
    text, _, closure = _stored(config)
    if config.get("function_type") == "function" or library_functions.is_from_a_library(code := stored_code(text)):
        return False
    return bool(closure or config.get("arguments") or set(code.names) & set(known_globals))


def recover(config: dict[str, Any], *, tf1: bool, known_globals: Mapping[str, Any] | None = None) -> Recovered:
    """Raises `UntranslatableError`, whose message says what stands in the way."""
    with _as_untranslatable():
        result, parameter = _follow(config, tf1, known_globals or {})
        return Recovered(result, nodes.to_steps(result), nodes.to_source(result, parameter))


def recover_mask(config: dict[str, object]) -> object:
    """What a function of the inputs and their mask makes of the mask alone. Raises `UntranslatableError`."""
    if config.get("function_type") != "lambda":
        raise UntranslatableError("has only its name in the file")
    with _as_untranslatable():
        text, _, closure = _stored(config)
        code = stored_code(text)
        inputs, mask = code.varnames[: code.argcount][0], code.varnames[: code.argcount][1]
        variables = dict(zip(code.freevars, closure or (), strict=False))
        return Machine(code, variables | {inputs: Unavailable(inputs), mask: Node("input", [])}, {}, False).run()


def saved_function(config: dict[str, object]) -> SavedFunction | None:
    """None where the file has only its name, or code that cannot be read."""
    with suppress(UntranslatableError), _as_untranslatable():
        text, defaults, _ = _stored(config)
        code = stored_code(text)
        parameters = code.varnames[: code.argcount]
        return SavedFunction(code, dict(zip(reversed(parameters), reversed(defaults or ()), strict=False)))
    return None


def arguments_from_keras(config: dict[str, object]) -> list[str]:
    """The parameters of the function that Keras filled in, as far as the file tells."""
    if (saved := saved_function(config)) is None:
        return []
    return [name for name in saved.code.varnames[1 : saved.code.argcount] if name in _FROM_KERAS]


@contextmanager
def _as_untranslatable() -> Iterator[None]:
    try:
        yield
    except (LookupError, TypeError, AttributeError, RecursionError, UnicodeError, OverflowError) as error:
        raise UntranslatableError("has bytecode that no Python compiler writes") from error
    except ValueError as error:
        if type(error) is not ValueError:  # A limit.
            raise
        raise UntranslatableError("has bytecode that no Python compiler writes") from error


def _follow(config: dict[str, Any], tf1: bool, known_globals: Mapping[str, Any]) -> tuple[Any, str]:
    (text, defaults, closure), arguments = _stored(config), dict(config.get("arguments") or {})
    x = Node("input", [])
    if config.get("function_type") == "function":
        # Keras stored only the name of a callable object, such as a `tf.function`, and looked for it in user code.
        if not library_functions.KERAS_MODULE.fullmatch(str(config.get("module"))):
            raise UntranslatableError(f"is your own `{text}`, of which the file holds only the name")
        return allowed.call(f"K.{text}", [x], arguments, tf1=tf1), "x"
    code = stored_code(text)
    if library_functions.is_from_a_library(code):
        name = library_functions.public_name(code, closure or (), config.get("module"))
        return allowed.call(name, [x], arguments, tf1=tf1), "x"
    parameters = code.varnames[: code.argcount + code.kwonly]
    if not code.argcount or (code.flags & _STAR_ARGUMENTS and arguments.keys() - set(parameters)):
        raise UntranslatableError("takes its arguments through `*` or `**`")
    defaults = list(defaults or ())
    variables = dict(zip(code.freevars, closure or (), strict=False))
    variables |= dict(zip(code.varnames[code.argcount - len(defaults) : code.argcount], defaults, strict=True))
    variables |= {name: Unavailable(name) for name in parameters if name in _FROM_KERAS}
    variables |= arguments | {parameters[0]: x}
    return Machine(code, variables, known_globals, tf1).run(), parameters[0]
