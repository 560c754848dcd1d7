"""Prints how the source of Keras differs between neighbouring stacks, apart from what cannot change a number.

    python -m conformance.source_changes k224 k225 k230 [--areas layers,backend] [--names]

Functions are matched by name and not by file, since files moved. The source is parsed, and never imported.
"""

import argparse
import ast
import difflib
import itertools
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from legacy_opt.stacks import install, table

_PACKAGES = (
    "tf_keras/src",
    "keras/src",
    "keras",
    "tensorflow_core/python/keras",
    "tensorflow/python/keras/_impl/keras",
    "tensorflow/python/keras",
)
"""Where Keras lay. TensorFlow kept a stale copy after Keras had moved out, so the latest place comes first."""
AREAS = {
    "layers": r"(legacy/)?layers|engine/base_preprocessing_layer|utils/conv_utils",
    "activations": r"activations",
    "losses": r"losses|objectives|utils/losses_utils",
    "metrics": r"metrics|utils/metrics_utils",
    "backend": r"backend(\.py|/(tensorflow|theano)_backend|/common)",
    "regularizers": r"regularizers",
    "constraints": r"constraints",
    "optimizers": r"optimizer|mixed_precision/(experimental/)?loss_scale",
    "engine": r"engine|models",
    "saving": r"saving",
}
_REPORTS = re.compile(r"(tf_)?logging\.\w+|warnings\.warn|.*keras_kpl_gauge.*|.*_gauge\.get_cell.*")
_DECORATORS = re.compile(r"export|doc_controls|dispatch|interfaces\.|deprecat|traceback|register_keras")

Functions = dict[tuple[str, str], list[str]]
"""By area and qualified name, the text of each function. Several generations of a class can share a name."""


def source_of(stack: str) -> Path:
    """The folder of Keras's modules in a stack. The path of such a folder stands for itself."""
    if stack not in table.STACKS and Path(stack).is_dir():
        return Path(stack)
    folder = install.set_up(table.named(stack)).folder
    return next(
        path
        for package in _PACKAGES
        for path in folder.glob(f"lib/python*/site-packages/{package}")
        # TensorFlow 2.5 installed a nightly Keras, and did not use it.
        if any(path.glob("regularizers.py")) and not any(path.parent.glob("keras_nightly-*"))
    )


def _modules_in(tree: ast.Module) -> dict[str, str]:
    """For each imported name, the one spelling of what is reached through it: `tf`, `K`, or none."""
    found = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                path = f"{getattr(node, 'module', None) or ''}.{alias.name}"
                if alias.name == "backend":
                    found[alias.asname or alias.name] = "K"
                elif "keras" in path or (isinstance(node, ast.ImportFrom) and node.level):
                    found[alias.asname or alias.name] = ""
                elif "tensorflow" in path:
                    found[alias.asname or alias.name] = "tf"
    return {name: spelling for name, spelling in found.items() if not name[0].isupper() or name == "K"}


class _Normalizer(ast.NodeTransformer):
    """Removes docstrings, annotations, logging, checks that only raise, and the paths to functions."""

    def __init__(self, modules: dict[str, str]) -> None:
        self._modules = modules

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        node.returns = None
        node.decorator_list = [item for item in node.decorator_list if not _DECORATORS.search(ast.unparse(item))]
        self.generic_visit(node)
        return node

    def visit_arg(self, node: ast.arg) -> ast.AST:
        return ast.arg(node.arg)

    def visit_Import(self, node: ast.AST) -> None:
        return None

    visit_ImportFrom = visit_Assert = visit_Import

    def visit_Raise(self, node: ast.Raise) -> ast.AST:
        return ast.Raise()

    def visit_Expr(self, node: ast.Expr) -> ast.AST | None:
        is_report = isinstance(node.value, ast.Call) and _REPORTS.fullmatch(ast.unparse(node.value.func))
        return None if is_report or isinstance(node.value, ast.Constant) else self.generic_visit(node)

    def visit_If(self, node: ast.If) -> ast.AST | None:
        self.generic_visit(node)
        only_raises = all(isinstance(statement, ast.Raise) for statement in node.body)
        return None if only_raises and not node.orelse else node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        if isinstance(node.func, ast.Name) and node.func.id == "super":
            node.args = []
        return self.generic_visit(node)

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        root = node.value
        while isinstance(root, ast.Attribute):
            root = root.value
        if not isinstance(root, ast.Name) or root.id not in self._modules:
            return self.generic_visit(node)
        spelling = self._modules[root.id]
        return ast.Name(f"{spelling}.{node.attr}" if spelling else node.attr)


def _definitions(body: Sequence[ast.stmt], prefix: str = "") -> Iterator[tuple[str, ast.AST]]:
    for node in body:
        if isinstance(node, ast.FunctionDef):
            yield prefix + node.name, node
        elif isinstance(node, ast.ClassDef):
            # Bases and class attributes decide which methods run.
            rest: list[ast.stmt] = [item for item in node.body if isinstance(item, ast.Assign)]
            bases = [base for base in node.bases if ast.unparse(base) != "object"]
            yield prefix + node.name, ast.ClassDef(node.name, bases, [], rest, [])
            yield from _definitions(node.body, f"{prefix}{node.name}.")
        elif isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name) and not prefix:
            yield node.targets[0].id, node


def functions_in(package: Path, areas: Sequence[str]) -> Functions:
    found: Functions = defaultdict(list)
    for path in sorted(package.rglob("*.py")):
        name = path.relative_to(package).as_posix()
        area = next((area for area, pattern in AREAS.items() if re.match(pattern, name)), None)
        if area is None or area not in areas or re.search(r"_test\b|test_|benchmark|__init__", name):
            continue
        tree = ast.parse(path.read_bytes())
        normalizer = _Normalizer(_modules_in(tree))
        area += " on Theano" if "theano" in name else ""
        for qualified, node in _definitions(tree.body):
            found[area, qualified].append(ast.unparse(ast.fix_missing_locations(normalizer.visit(node))))
    return found


def differences(old: Functions, new: Functions) -> Iterator[tuple[str, list[str]]]:
    """A heading for each function that is not the same in both, and its changed lines if both have it."""
    for key in sorted(old.keys() | new.keys()):
        heading = ": ".join(key)
        if key not in old or key not in new:
            yield f"{heading} ({'added' if key in new else 'removed'})", []
            continue
        for text in dict.fromkeys(text for text in new[key] if text not in old[key]):
            diffs = [
                list(difflib.unified_diff(was.split("\n"), text.split("\n"), n=1, lineterm="")) for was in old[key]
            ]
            yield heading, [line for line in min(diffs, key=len)[2:] if not line.startswith("@@")]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("stacks", nargs="+", help="two or more names of stacks, or folders of Keras's modules")
    parser.add_argument("--areas", type=lambda text: text.split(","), default=list(AREAS), help=",".join(AREAS))
    parser.add_argument("--names", action="store_true", help="list what differs, without the lines")
    arguments = parser.parse_args()
    if len(arguments.stacks) < 2 or set(arguments.areas) - set(AREAS):
        parser.error(f"Name at least two stacks, and areas among {', '.join(AREAS)}.")
    sources = ((stack, functions_in(source_of(stack), arguments.areas)) for stack in arguments.stacks)
    for (earlier, old), (later, new) in itertools.pairwise(sources):
        found = list(differences(old, new))
        print(f"===== {earlier} to {later}: {len(found)} differences")
        for heading, lines in found:
            print(f"## {heading}", *([] if arguments.names else lines), sep="\n")


if __name__ == "__main__":
    main()
