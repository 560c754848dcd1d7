"""Everything in an architecture that neither `legacy_opt` nor a conversion can rebuild by itself."""

import contextlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from legacy_opt.errors import MigrationError
from legacy_opt.files import changes
from legacy_opt.files.config import catalog, graph
from legacy_opt.files.config.tree import Config, all_layers, is_model, name_of
from legacy_opt.files.containers.saved_model import inference_only_advice
from legacy_opt.files.expressions import lambdas, op_layers
from legacy_opt.files.expressions.nodes import Node, UntranslatableError
from legacy_opt.files.source import Source

_REFUSED = {
    "DenseFeatures": "feature columns are gone from Keras 3. Replace them with preprocessing layers",
    "RandomFourierFeatures": "it was experimental, and is gone from Keras 3. Replace it with a Dense layer and `cos`",
}


@dataclass
class Supplied:
    """What the user's code offers: class and function names, plain constants, and optimizers in lower case."""

    names: Collection[str] = ()
    constants: Mapping[str, Any] = field(default_factory=dict)
    optimizers: Collection[str] = ()

    def has(self, name: str) -> bool:
        return name in self.names or name.rpartition(">")[2] in self.names

    def function_for(self, layer: Config) -> str | None:
        """The supplied function that stands in for a Lambda layer: one with its name, or its function's."""
        names = (identifier(name_of(layer)), lambdas.function_name(layer["config"]))
        return next((name for name in names if name and name in self.names), None)


def identifier(name: str) -> str:
    """A layer's name as the name of a Python function."""
    plain = "".join(char if char.isalnum() else "_" for char in name)
    return plain if plain.isidentifier() and plain != "lambda" else f"{plain}_" if plain == "lambda" else f"_{plain}"


def recover_lambda(layer: Config, source: Source, supplied: Supplied) -> lambdas.Recovered:
    return lambdas.recover(
        layer["config"], tf1=not source.origin.has(changes.EAGER_EXECUTION), known_globals=supplied.constants
    )


def recoverable_expressions(source: Source, supplied: Supplied) -> dict[str, str]:
    """The source of each Lambda layer that is not among the blockers."""
    found = {}
    for layer in all_layers(source.model):
        if layer["class_name"] == "Lambda":
            with contextlib.suppress(UntranslatableError):
                found[name_of(layer)] = recover_lambda(layer, source, supplied).source
    return found


def find_blockers(source: Source, supplied: Supplied) -> list[str]:
    found = list(
        catalog.describe(foreign for foreign in catalog.foreign_names(source.model) if _needs_code(foreign, supplied))
    )
    for layer in all_layers(source.model):
        kind, name = layer["class_name"], name_of(layer)
        if kind in _REFUSED:
            found.append(f"Layer {name!r} is a {kind}: {_REFUSED[kind]}.")
        if kind == "Lambda" and not supplied.function_for(layer):
            try:
                recover_lambda(layer, source, supplied)
            except UntranslatableError as error:
                function = lambdas.function_name(layer["config"]) or identifier(name)
                found.append(f"The function of Lambda layer {name!r} {error}. Supply it as `def {function}(x)`.")
        for call in graph.graph_of(layer).calls if is_model(layer) else ():
            if call.layer["class_name"] in catalog.OP_LAYERS:
                try:
                    op_layers.expression_of(call, lambda ref: Node("input", []))
                except UntranslatableError as error:
                    found.append(f"Op layer {name_of(call.layer)!r} {error}.")
    return list(dict.fromkeys(found))


def _needs_code(foreign: catalog.Foreign, supplied: Supplied) -> bool:
    # An initializer has no effect on weights that are loaded.
    return foreign.kind != "initializer" and not supplied.has(foreign.name)


def refusal(source: Source, blockers: list[str]) -> MigrationError:
    shown = blockers[:40] + [f"... and {len(blockers) - 40} more."] * (len(blockers) > 40)
    remedy = (
        "Pass the Python source that defines these with --code FILE.py (in Python: `code=[...]`). It is used as it is."
    )
    if source.container == "SavedModel":
        remedy += f"\n{inference_only_advice(source.path)}"
    return MigrationError(
        "\n".join([f"{source.path} cannot be rebuilt from the file alone:", *(f"- {line}" for line in shown)]), remedy
    )
