"""Names that the user's code defines more than once. A file has only the name."""

from collections.abc import Iterator
from pathlib import Path
from types import CodeType

from legacy_opt.files.findings import Problem
from legacy_opt.files.source import Source
from legacy_opt.loading import outside_variables
from legacy_opt.loading.user_code import UserCode


def gaps(source: Source, code: UserCode) -> Iterator[Problem]:
    """In the modules of one package. What a named file or package exports, lists or registers is the user's choice."""
    used = {getattr(value, "__name__", None) for value in outside_variables.in_use(source, code)}
    if source.optimizer:
        used.add(source.optimizer.name)
    for name in sorted(code.unexported & used):
        versions = {
            _without_lines(body): Path(body.co_filename).name
            for top in code.top_levels
            for body in top.code.co_consts
            if isinstance(body, CodeType) and body.co_name == name and name in vars(top.module)
        }
        if len(files := sorted(set(versions.values()))) > 1:
            yield Problem(
                f"Your code has another `{name}` in each of {', '.join(files)}, and the file does not say which it "
                f"used. That of {code.find(name).__module__} is taken.",
                "Add a further --code with a file that imports the right one.",
            )


def _without_lines(constant: object) -> object:
    if not isinstance(constant, CodeType):
        return constant
    return constant.co_code, constant.co_names, tuple(map(_without_lines, constant.co_consts))
