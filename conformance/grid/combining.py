"""Several arguments off their default at once, where the rest of the grid has one at a time."""

import ast
import random
from collections import defaultdict
from collections.abc import Iterable

_AT_ONCE = 3


def _call(source: str) -> ast.Call | None:
    found = ast.parse(source, mode="eval").body
    return found if isinstance(found, ast.Call) else None


def combined(sources: Iterable[str]) -> dict[str, str]:
    """Each call, and that call with the keywords of others that have its function and its positional arguments."""
    kin = defaultdict[str, dict[str, ast.Call]](dict)
    for source in sources:
        if (call := _call(source)) and call.keywords:
            kin[ast.unparse(ast.Call(call.func, call.args, []))][source] = call
    found = {}
    for calls in kin.values():
        for source, call in calls.items():
            others = [other for other in calls.values() if other is not call]
            chosen = [*random.Random(source).sample(others, min(len(others), _AT_ONCE - 1)), call]
            keywords = {keyword.arg: keyword for each in chosen for keyword in each.keywords}
            if len(keywords) > len(call.keywords):
                found[source] = ast.unparse(ast.Call(call.func, call.args, list(keywords.values())))
    return found
