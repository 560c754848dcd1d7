"""Says where Windows may have changed the function of a Lambda layer in a way that cannot be undone."""

from collections.abc import Iterator

from legacy_opt.files import changes
from legacy_opt.files.config import functions
from legacy_opt.files.expressions import lambdas
from legacy_opt.files.findings import Option, Problem
from legacy_opt.files.source import Source
from legacy_opt.files.supplied import Supplied


def lost_bytes(source: Source, supplied: Supplied) -> Iterator[Problem]:
    """A gap for each function that reads in two ways. It is taken as stored, as the old `load_model` took it."""
    if not source.origin.has(changes.WINDOWS_REPLACES_BACKSLASHES):
        return
    for layer in source.model.walk():
        if layer.kind != "Lambda" or layer.is_custom or functions.supplied_function(layer, supplied):
            continue
        if found := lambdas.doubts(layer.settings):
            function = functions.name_to_supply(layer)
            yield Problem(
                f"If the file was saved on Windows, Keras may have damaged the function of Lambda layer "
                f"{layer.name!r}: {'; '.join(found)}. It is taken as stored.",
                f"Supply it as `def {function}(x)` with --code.",
                (Option.CODE,),
            )
