"""Which globals of one of the user's modules the model depends on."""

from collections.abc import Sequence
from dataclasses import replace
from types import FunctionType

from legacy_opt.files.config import functions
from legacy_opt.files.source import Source
from legacy_opt.loading import habits
from legacy_opt.loading.top_level import TopLevel
from legacy_opt.loading.user_code import UserCode


def is_read(name: str, top: TopLevel, readers: Sequence[FunctionType], source: Source, code: UserCode) -> bool:
    own = (reader for reader in readers if reader.__globals__ is vars(top.module))
    return any(name in habits.globals_in(reader.__code__) for reader in own) or _is_read_by_a_lambda(name, source, code)


def _is_read_by_a_lambda(name: str, source: Source, code: UserCode) -> bool:
    if name not in code.constants:
        return False
    without = replace(code.supplied, constants={key: value for key, value in code.constants.items() if key != name})
    return len(functions.written_expressions(source.model, without)) < len(
        functions.written_expressions(source.model, code.supplied)
    )
