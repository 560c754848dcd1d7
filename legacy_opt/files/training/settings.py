"""How the model was compiled, from the file and from what the user supplies."""

import json
import math
import os
from pathlib import Path
from typing import Any

from legacy_opt.errors import MigrationError
from legacy_opt.files import changes
from legacy_opt.files.config.tree import Config
from legacy_opt.files.config.unwrapping import plain_config
from legacy_opt.files.containers import text
from legacy_opt.files.source import Array, Source
from legacy_opt.files.training.optimizer_spec import OptimizerSpec, describe_optimizer
from legacy_opt.files.training.optimizers import DEFAULTS, Generation

_EXAMPLE = """For example: --optimizer '{"class_name": "Adam", "config": {"learning_rate": 0.001}}'"""
_KEYS = ("loss", "loss_weights", "metrics", "weighted_metrics")
_MAY_BE_SCHEDULES = ("learning_rate", "weight_decay")


def read_optimizer_argument(value: Any) -> Config | None:
    """A dictionary, inline JSON, the path of a JSON file, or a bare class name."""
    if value is None or isinstance(value, dict):
        return plain_config(value)
    if not isinstance(value, str | os.PathLike):
        raise MigrationError(f"The optimizer must be a config, not a {type(value).__name__}.", _EXAMPLE)
    argument = os.fspath(value).strip()
    is_file = not argument.startswith(("{", "[")) and Path(argument).is_file()
    if argument.isidentifier() and not is_file:
        return {"class_name": argument, "config": {}}
    try:
        config = text.parse_json(Path(argument).read_bytes() if is_file else argument)
        config = text.parse_json(config) if isinstance(config, str) else config
    except (json.JSONDecodeError, UnicodeDecodeError) as error:
        raise MigrationError(f"--optimizer is neither valid JSON nor a file of it ({error}).", _EXAMPLE) from error
    if not isinstance(config, dict):
        raise MigrationError("--optimizer must be a JSON object.", _EXAMPLE)
    return plain_config(config)


def describe(source: Source, compiled: Config | None, optimizer: Config | None, loss: Any) -> None:
    """Set `source.training` and `source.optimizer`."""
    compiled, given = compiled or {}, dict(optimizer or {})
    if "iterations" in given:
        steps = given.pop("iterations")
        if type(steps) is not int or steps < 0:
            raise MigrationError(f'"iterations" must be a count of steps, not {steps!r}.', _EXAMPLE)
        source.state.scalars["iterations"] = Array.holding("iterations", steps)
    saved = compiled.get("optimizer_config") or compiled.get("optimizer")
    if given or isinstance(saved, str):
        source.optimizer = describe_optimizer(given or {"class_name": saved}, _likely_generation(source))
    elif saved:
        source.optimizer = describe_optimizer(saved)
    for spec in source.optimizer.chain if source.optimizer and not source.optimizer.unknown else ():
        check_types(spec)
    if compiled or loss is not None or source.optimizer:
        source.training = {key: compiled.get(key) for key in _KEYS}
        if loss is not None:
            source.training["loss"] = plain_config(json.loads(loss) if str(loss).startswith(('{"', "[")) else loss)
    if given and source.optimizer:
        source.optimizer.given_by_user = True
        if not compiled and loss is None:
            raise MigrationError(
                "--optimizer was given, but the file stores no loss.", "Add it, for example: --loss mse"
            )
    if compiled.get("sample_weight_mode") == "temporal":
        source.notes.append("Keras 3 needs no sample_weight_mode: pass weights of shape (batch, steps) as before.")


def _likely_generation(source: Source) -> Generation:
    if source.state.slots or "beta_1" in source.state.scalars or "decay" in source.state.scalars:
        return Generation.V2
    if not source.origin.has(changes.OPTIMIZER_V2):
        return Generation.GET_UPDATES
    names = " ".join(array.name for array in source.state.listed[:1])
    is_old = not source.origin.has(changes.KERAS_211_OPTIMIZERS) and "iteration:" not in names
    return Generation.V2 if is_old or "iter:" in names else Generation.KERAS_211


def check_types(spec: OptimizerSpec) -> None:
    defaults = {"decay": 0.0, "clipnorm": 0.0, "clipvalue": 0.0, "global_clipnorm": 0.0} | DEFAULTS[spec.generation][
        spec.name
    ]
    for key, value in spec.settings.items():
        wants_number = isinstance(defaults.get(key), int | float)
        is_number = isinstance(value, int | float) and math.isfinite(value)
        if wants_number and not is_number and not (key in _MAY_BE_SCHEDULES and isinstance(value, dict)):
            raise MigrationError(
                f"{spec.name}'s `{key}` must be a number, not {value!r}.", f"Supply a correct config. {_EXAMPLE}"
            )
