"""From what the user named, be it a file, a name, a config or an object, to a `Source`."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from legacy_opt.errors import MigrationError
from legacy_opt.files.config.inputs import InputSpec, input_layer
from legacy_opt.files.config.tree import Layer, Model
from legacy_opt.files.containers.text import read_optimizer_argument
from legacy_opt.files.origin import Origin
from legacy_opt.files.source import Source
from legacy_opt.files.training.objectives import Objective, Objectives
from legacy_opt.files.training.optimizer_spec import OptimizerSpec, describe_optimizer
from legacy_opt.files.weights.array import Array
from legacy_opt.files.weights.owners import owners
from legacy_opt.loading.user_code import UserCode
from migration import optimizer_objects
from migration.options import Options

_SIZES = {"dense": (8, 16), "dense_1": (16, 16), "head": (16, 4)}
# Settings with which a bare name shows what its class is about.
_EXAMPLES: dict[str, dict[str, Any]] = {
    "LearningRateMultiplier": {"optimizer": "Adam", "lr_multipliers": {"dense_1": 0.1}},
    "NormalizedOptimizer": {"optimizer": "Adam"},
    "ClippedOptimizer": {"optimizer": "SGD", "clipnorm": 0.1},
    "AdamW": {"decay_var_list": {"dense/kernel:0": [0.01, 0.1]}},
    "LARSOptimizer": {"learning_rate": 0.1},
    "Addons>Lookahead": {"optimizer": "Adam"},
    "Addons>MovingAverage": {"optimizer": "Adam"},
    "Addons>SWA": {"optimizer": "Adam"},
    "Addons>MultiOptimizer": {
        "optimizer_specs": [
            {"optimizer": {"class_name": name}, "weights": [f"{layer}/kernel:0", f"{layer}/bias:0"]}
            for name, layer in (("Adam", "dense"), ("SGD", "head"))
        ]
    },
    "AdamWeightDecay": {"weight_decay_rate": 0.01, "exclude_from_weight_decay": ["bias"]},
}


def _example_config(name: str, notes: list[str]) -> dict[str, Any]:
    """A config for a bare class name. A note says so if it is not just the defaults."""
    name = describe_optimizer({"class_name": name}).name
    if name in _EXAMPLES:
        notes.append(f"{name} is compared with the settings {json.dumps(_EXAMPLES[name])}.")
    return {"class_name": name, "config": _EXAMPLES.get(name, {})}


def small_network(spec: OptimizerSpec | None, origin: Origin) -> Source:
    """Three dense layers with seeded weights, for an optimizer that comes without a model."""
    random = np.random.default_rng(0)
    layers = [input_layer("input", InputSpec((32, 8), "float32"))]
    for name, (_, units) in _SIZES.items():
        layers.append(
            Layer("Dense", {"name": name, "units": units, "activation": "linear" if name == "head" else "tanh"})
        )
    model = Model("Sequential", {"name": "small"}, layers=layers)
    source = Source(
        Path("a small dense network"), origin, model, objectives=Objectives([Objective("mse")]), optimizer=spec
    )
    for owner in owners(model):
        shape = _SIZES[owner.name]
        for role, value in (("kernel", random.normal(0, 0.3, shape)), ("bias", random.normal(0, 0.1, shape[1]))):
            source.weights.append(owner.weight(role, Array.holding(f"{owner.name}/{role}:0", value.astype("float32"))))
    return source


@contextmanager
def source_of(old: Any, options: Options, code: UserCode, notes: list[str]) -> Iterator[Source]:
    if hasattr(old, "get_config"):
        yield small_network(*optimizer_objects.describe("SGD"))  # To compile with. The object takes its place.
        return
    text = os.fspath(old) if isinstance(old, str | os.PathLike) else None
    is_name = text is not None and text.replace("Addons>", "").isidentifier() and not Path(text).exists()
    is_config = text is None or text.lstrip().startswith("{") or _holds_optimizer_config(Path(text))
    if is_name:
        old = _example_config(str(text), notes)
    if is_name or is_config:
        yield small_network(*optimizer_objects.describe(read_optimizer_argument(old)))
        return
    with options.open(old, code) as source:
        supplied = code.supplied
        spec, objectives = source.optimizer, source.objectives
        if spec is None or objectives is None:
            raise MigrationError(f"{old} names no optimizer.", "Supply one with --optimizer and --loss.")
        if problem := objectives.misfit or objectives.loss_gap(source.model, supplied) or spec.obstacle(supplied):
            raise problem.as_error()
        notes += map(str, source.findings.gaps)
        yield source


def _holds_optimizer_config(path: Path) -> bool:
    is_small_json = path.suffix.lower() == ".json" and path.is_file() and path.stat().st_size < 2**16
    return (
        is_small_json
        and b'"layers"' not in path.read_bytes().replace(b"\0", b"")
        and b'"units"' not in path.read_bytes()
    )
