"""Private names of Keras and TensorFlow stay in the files that exist for them."""

import ast
import re

from tests.support.cases import ROOT

HOMES = {
    "legacy_opt/tf_private.py",
    "legacy_opt/old_code/real_keras/repairs.py",
    "modern_opt/core/keras_private.py",
    "migration/keras_private.py",
    "migration/checking/old_stack/probe/race.py",  # It runs where nothing of ours can be imported.
}
# Python's own, and those that OptimizerV2 documents for its subclasses.
PUBLIC = re.compile(
    r"_asdict|_default_context|_exit|_replace|_get_hyper|_prepare|_resource_apply_\w+|__(?!internal)\w+__"
)
PRIVATE_MODULE = re.compile(r"(tf_)?keras\.src|tensorflow\.python")


def private_uses(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Attribute) and node.attr.startswith("_") and not PUBLIC.fullmatch(node.attr):
            if ast.unparse(node.value) not in ("self", "cls", "super()"):
                yield ast.unparse(node)
        elif isinstance(node, ast.Import | ast.ImportFrom) and PRIVATE_MODULE.search(ast.unparse(node)):
            yield ast.unparse(node)


def test_private_names_have_one_home_in_each_package():
    files = [path for package in ("legacy_opt", "modern_opt", "migration") for path in (ROOT / package).rglob("*.py")]
    assert {path.relative_to(ROOT).as_posix() for path in files if any(private_uses(path.read_text()))} == HOMES
