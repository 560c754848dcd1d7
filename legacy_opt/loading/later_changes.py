"""What the user's script did to a model from outside its layers, and what saving therefore missed."""

import ast
import re
from collections.abc import Collection, Iterator

from legacy_opt.files import changes
from legacy_opt.files.config.masks import trace_masks
from legacy_opt.files.findings import Problem
from legacy_opt.files.source import Source
from legacy_opt.loading import habits, script_calls
from legacy_opt.loading.script_calls import OR_BUILD
from legacy_opt.loading.top_level import TopLevel
from legacy_opt.loading.user_code import UserCode

_SETTINGS = re.compile(r"(?i).*(args|flags|conf|cfg|param).*")
_A_LAYER = re.compile(r"(?i)\w|.*(layer|bn|norm|drop|noise|relu).*")
_ACTIVITY = "activity_regularizer"
_OF_MANY_OBJECTS = ("alpha", "epsilon", "momentum", "rate", "stddev")
READ_IN_A_CALL = ("activation", _ACTIVITY, *_OF_MANY_OBJECTS)
_METHODS = ("call", "compute_mask", "train_step", "compute_loss")
_READ_WHEN_BUILT = re.compile(r"(?!activity)\w+_(regularizer|constraint)")
_REBUILDS = {"model_from_json", "model_from_yaml", "load_model", "clone_model", "from_config", "apply_modifications"}
_TAKE_OUT_OR_BUILD = f"If it is no part of this model, take it out of this code. {OR_BUILD}"
_TRANSFORMERS = ("gradient_transformers", "gradient_aggregator")


def of_the_model(source: Source, code: UserCode, in_use: Collection[object]) -> Iterator[Problem]:
    for node, where, top in _nodes(code, in_use):
        yield from _of_added_losses(source, node, where)
        yield from _of_lambda_masks(source, node, where)
        yield from _of_mask_support(source, node, where)
        yield from _of_activity_penalties(source, node, where)
        yield from _of_settings(source, node, where, top)
        yield from _of_methods(node, where, top)


def of_gradients(source: Source, code: UserCode, in_use: Collection[object]) -> Iterator[Problem]:
    for node, where, _ in _nodes(code, in_use):
        if source.optimizer and (name := _hook_on_gradients(node)):
            yield Problem(
                f"{where} gives an optimizer its own `{name}`, which no file holds.",
                "If this model's had it, do the same in a subclass of the new optimizer, and take that line out of "
                "this code.",
                training_only=True,
            )


def _hook_on_gradients(node: ast.AST) -> str | None:
    if isinstance(node, ast.keyword):
        return node.arg if node.arg in _TRANSFORMERS and not isinstance(node.value, ast.Constant) else None
    return "get_gradients" if _assigned(node) == "get_gradients" else None


def _nodes(code: UserCode, in_use: Collection[object]) -> Iterator[tuple[ast.AST, str, TopLevel]]:
    for top in code.single_files:
        for node in script_calls.outside_layers(top, in_use):
            if isinstance(node, ast.Assign | ast.Call | ast.Attribute | ast.keyword):
                yield node, f"Line {node.lineno} of {top.path.name}", top


def _of_added_losses(source: Source, node: ast.AST, where: str) -> Iterator[Problem]:
    match node:
        case ast.Call(ast.Attribute(owner, "add_loss"), [loss, *_]) if ast.unparse(owner) != "self":
            is_saved = any(layer.kind == "AddLoss" for layer in source.model.walk())
            if not is_saved or isinstance(loss, ast.Lambda):
                yield Problem(
                    f"{where} adds a loss from outside the layers, which the file does not hold.",
                    f"If this model had it, add it again after loading, and take it out of this code. {OR_BUILD}",
                    training_only=True,
                )


def _of_lambda_masks(source: Source, node: ast.AST, where: str) -> Iterator[Problem]:
    if not isinstance(node, ast.Call) or script_calls.last_name(node.func) != "Lambda":
        return
    given = [*node.args[2:3], *(word.value for word in node.keywords if word.arg == "mask")]
    has_a_mask = any(not _gives_none(value) for value in given)
    is_lost = not source.origin.has(changes.LAMBDA_SAVES_ITS_MASK)
    if has_a_mask and is_lost and any(layer.kind == "Lambda" for layer in source.model.walk()):
        yield Problem(
            f"{where} gives a Lambda layer a `mask`, which this Keras did not save. That layer's output now has none.",
            _TAKE_OUT_OR_BUILD,
        )


def _of_mask_support(source: Source, node: ast.AST, where: str) -> Iterator[Problem]:
    if _assigned(node) == "supports_masking" and trace_masks(source.model).reached:
        yield Problem(
            f"{where} sets a layer's `supports_masking`, which no file holds.",
            _TAKE_OUT_OR_BUILD,
        )


def _of_activity_penalties(source: Source, node: ast.AST, where: str) -> Iterator[Problem]:
    """Every layer of tf.keras took one, and only some classes saved it."""
    if not isinstance(node, ast.Call):
        return
    kind = script_calls.last_name(node.func)
    is_given = any(word.arg == _ACTIVITY and not _gives_none(word.value) for word in node.keywords)
    if is_given and any(
        kind and layer.kind == kind and _ACTIVITY not in layer.settings for layer in source.model.walk()
    ):
        yield Problem(
            f"{where} gives a {kind} layer an `{_ACTIVITY}`, which that class did not save.",
            _TAKE_OUT_OR_BUILD,
            training_only=True,
        )


def _gives_none(node: ast.expr) -> bool:
    return ast.unparse(node.body if isinstance(node, ast.Lambda) else node) == "None"


def _of_settings(source: Source, node: ast.AST, where: str, top: TopLevel) -> Iterator[Problem]:
    """The config has the new value, though the layer went on with the one that it was built with."""
    name = _assigned(node) or ""
    is_in_a_graph = name in READ_IN_A_CALL and not source.origin.has(changes.EAGER_EXECUTION)
    if not (is_in_a_graph or _READ_WHEN_BUILT.fullmatch(name)) or _REBUILDS & set(habits.names_in(top.code)):
        return
    if isinstance(node, ast.Attribute) and not _may_be_a_layer(ast.unparse(node.value), name):
        return
    is_shown = any(layer.settings.get(name) is not None for layer in source.model.walk())
    if is_shown or name == _ACTIVITY:  # Setting that to None did not end its penalty.
        yield Problem(
            f"{where} sets a layer's `{name}`. On a layer that was built already, that had no effect but was saved, "
            "and it has one now.",
            f"If the layer was not built yet, or you meant it to apply, take that line out of this code. {OR_BUILD}",
            training_only=not is_in_a_graph,
        )


def _may_be_a_layer(owner: str, attribute: str) -> bool:
    """Going by its name: an agent has an `epsilon` too, and an optimizer a `momentum`."""
    return bool(_A_LAYER.fullmatch(owner)) if attribute in _OF_MANY_OBJECTS else not _SETTINGS.fullmatch(owner)


def _of_methods(node: ast.AST, where: str, top: TopLevel) -> Iterator[Problem]:
    """What is assigned to a class is assigned again when the code is imported."""
    match node:
        case ast.Assign([target], value) if ast.unparse(value) == f"tf.function({ast.unparse(target)})":
            return
        case ast.Assign([ast.Attribute(owner, name) as target]) if _assigned(target) in _METHODS:
            if not isinstance(script_calls.value_of(owner, top), type):
                yield Problem(
                    f"{where} gives an object another `{name}`, which no file holds.",
                    "If that is a part of this model, make it the method of a subclass. Then, in place of --code, name "
                    "the code that makes the model: --build FILE.py:NAME",
                    training_only=name not in ("call", "compute_mask"),
                )


def _assigned(node: ast.AST) -> str | None:
    """The attribute that it sets on another object than `self`."""
    match node:
        case ast.Attribute(ast.Name("self")):
            return None
        case ast.Attribute(attr=name, ctx=ast.Store()) | ast.Call(ast.Name("setattr"), [_, ast.Constant(str(name)), _]):
            return name
    return None
