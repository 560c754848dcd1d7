"""The rule `some-name` has a before-and-after test called `test_some_name`."""

import ast

from migration.rules.layers import LAYER_RULES
from tests.support.cases import ROOT, source_trees

TAKE_A_RULES_NAME = ("applied", "Rule", "_Correction", "_Relayout")
PASS_NAMES_ON = ["legacy_opt/files/weights/layouts.py", "migration/rules/layers.py", "migration/rules/losses.py"]


def first_arguments():
    for path, module in source_trees().items():
        for node in ast.walk(module):
            if isinstance(node, ast.Call) and ast.unparse(node.func).rpartition(".")[2] in TAKE_A_RULES_NAME:
                yield path, node.args[0]


def test_every_rule_has_its_test():
    rules = {name.value for _, name in first_arguments() if isinstance(name, ast.Constant)}
    assert rules > {rule.name for rule in LAYER_RULES}
    tests = {
        node.name
        for folder in ("migration/rules", "legacy_opt/files")
        for path in (ROOT / "tests" / folder).rglob("test_*.py")
        for node in ast.parse(path.read_text()).body
        if isinstance(node, ast.FunctionDef)
    }
    assert sorted(rule for rule in rules if f"test_{rule.replace('-', '_')}" not in tests) == []


def test_no_rule_gets_its_name_in_a_way_that_hides_it_from_that_test():
    assert sorted(path for path, name in first_arguments() if not isinstance(name, ast.Constant)) == PASS_NAMES_ON
