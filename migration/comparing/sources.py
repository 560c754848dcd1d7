"""From what the user named, be it a file, a name, a config or an object, to a `Source`."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from legacy_opt.errors import MigrationError
from legacy_opt.files.config import outputs
from legacy_opt.files.origin import Origin
from legacy_opt.files.source import Array, Source
from legacy_opt.files.training.optimizer_spec import OptimizerSpec, describe_optimizer
from legacy_opt.files.training.settings import read_optimizer_argument
from legacy_opt.files.weights.owners import holders
from legacy_opt.loading import optimizers as old_optimizers
from legacy_opt.old_code.user_code import load_code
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
}


def example_config(name: str) -> tuple[dict[str, Any], str | None]:
    """A config for a bare class name, and a note if it is not just the defaults."""
    name = describe_optimizer({"class_name": name}).name
    config = _EXAMPLES.get(name, {})
    return {
        "class_name": name,
        "config": config,
    }, f"{name} is compared with the settings {json.dumps(config)}." if config else None


def small_network(spec: OptimizerSpec | None, origin: Origin) -> Source:
    """Three dense layers with seeded weights, for an optimizer that comes without a model."""
    random = np.random.default_rng(0)
    layers = [
        {"class_name": "InputLayer", "config": {"name": "input", "batch_input_shape": [32, 8], "dtype": "float32"}}
    ]
    layers += [
        {
            "class_name": "Dense",
            "config": {"name": name, "units": units, "activation": "linear" if name == "head" else "tanh"},
        }
        for name, (_, units) in _SIZES.items()
    ]
    source = Source(
        Path("a small dense network"),
        "",
        origin,
        {"class_name": "Sequential", "config": {"name": "small", "layers": layers}},
    )
    for holder in holders(source.model):
        values = {
            "kernel": random.normal(0, 0.3, _SIZES[holder.name]),
            "bias": random.normal(0, 0.1, _SIZES[holder.name][1]),
        }
        source.weights += [
            holder.weight(role, Array.holding(f"{holder.name}/{role}:0", v.astype("float32")))
            for role, v in values.items()
        ]
    source.training = {"loss": "mse", "loss_weights": None, "metrics": None, "weighted_metrics": None}
    source.optimizer = spec
    return source


@contextmanager
def source_of(old: Any, options: Options, notes: list[str]) -> Iterator[Source]:
    if hasattr(old, "get_config"):
        yield small_network(*optimizer_objects.describe("SGD"))  # To compile with. The object takes its place.
        return
    text = os.fspath(old) if isinstance(old, str | os.PathLike) else None
    is_name = text is not None and text.replace("Addons>", "").isidentifier() and not Path(text).exists()
    is_config = text is None or text.lstrip().startswith("{") or _holds_optimizer_config(Path(text))
    if is_name:
        old, note = example_config(str(text))
        notes += filter(None, [note])
    if is_name or is_config:
        yield small_network(*optimizer_objects.describe(read_optimizer_argument(old)))
        return
    with options.open(old) as source:
        code = load_code(options.code)
        gap = outputs.loss_gap(source, code.supplied) or (
            source.optimizer and old_optimizers.gap(source.optimizer, code)
        )
        if gap or source.optimizer is None:
            raise MigrationError(
                gap or f"{old} names no optimizer.", "" if gap else "Supply one with --optimizer and --loss."
            )
        notes += source.gaps
        yield source


def _holds_optimizer_config(path: Path) -> bool:
    is_small_json = path.suffix.lower() == ".json" and path.is_file() and path.stat().st_size < 2**16
    return (
        is_small_json
        and b'"layers"' not in path.read_bytes().replace(b"\0", b"")
        and b'"units"' not in path.read_bytes()
    )
