"""The table of history is the one place that knows releases."""

import ast

from legacy_opt.files import changes
from legacy_opt.files.origin import Origin
from tests.support.cases import source_trees

KNOW_VERSIONS = (
    *(f"legacy_opt/files/{name}" for name in ("changes.py", "origin.py", "releases.py", "containers/")),
    *(f"legacy_opt/stacks/{name}.py" for name in ("table", "pure")),
    *(f"legacy_opt/old_code/{name}.py" for name in ("era", "guessing")),
)


def nodes_elsewhere():
    for path, module in source_trees().items():
        if not path.startswith(KNOW_VERSIONS):
            yield from ((path, node) for node in ast.walk(module))


def looks_at_a_version(node):
    if isinstance(node, ast.Attribute):
        return node.attr in ("keras", "tensorflow") and ast.unparse(node.value).endswith(("origin", "written_by"))
    if isinstance(node, ast.Compare):
        is_ordered = any(isinstance(op, ast.Lt | ast.LtE | ast.Gt | ast.GtE) for op in node.ops)
        has_tuple = any(isinstance(side, ast.Tuple) for side in (node.left, *node.comparators))
        return (is_ordered and has_tuple) or ast.unparse(node.left).endswith("keras_version")
    return isinstance(node, ast.Name) and node.id == "parse_version"


def test_every_entry_is_used():
    entries = {name for name, value in vars(changes).items() if isinstance(value, changes.Change)}
    attributes = [node for _, node in nodes_elsewhere() if isinstance(node, ast.Attribute)]
    assert entries - {node.attr for node in attributes if ast.unparse(node.value) == "changes"} == set()


def test_nothing_else_compares_versions():
    assert [f"{path}: {ast.unparse(node)}" for path, node in nodes_elsewhere() if looks_at_a_version(node)] == []


def test_that_search_would_find_a_comparison():
    for text in ("source.origin.tensorflow", "version >= (2, 3)", "origin.keras_version == '2.2.4'", "parse_version"):
        assert looks_at_a_version(ast.parse(text, mode="eval").body)


def test_a_range_has_its_start_and_lacks_its_end_and_the_lines_are_apart():
    change = changes.Change("", standalone=changes.until(2, 0, 9), tensorflow=changes.Releases((2, 2), (2, 10)))
    assert [Origin("2.4.0", (2, minor)).has(change) for minor in (1, 2, 9, 10)] == [False, True, True, False]
    assert [Origin(text, None).has(change) for text in (None, "2.0.8", "2.0.9", "2.2.4")] == [True, True, False, False]
