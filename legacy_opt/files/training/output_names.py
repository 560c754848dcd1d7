"""The arguments of `compile`, for a model whose outputs have other names.

Automatic names may have other numbers than in the file, and a model that runs as one layer gives its own name to all.
"""

from collections.abc import Sequence

from legacy_opt.files.config.layer_shapes import Settings
from legacy_opt.files.config.outputs import numbered
from legacy_opt.files.config.tree import arguments_of
from legacy_opt.files.findings import Findings

_BY_OUTPUT = ("loss", "loss_weights", "metrics", "weighted_metrics", "sample_weight_mode")


def for_other_names(training: Settings, then: Sequence[str], now: Sequence[str]) -> Settings:
    """The outputs are paired in order, unless they have the same names."""
    if len(then) != len(now) or set(then) == set(now):
        return training
    names = dict(zip(then, now, strict=True))

    def of_a_metric(name: object) -> object:
        """With several outputs, it starts with that of its output."""
        starts = [old for old in names if isinstance(name, str) and len(then) > 1 and name.startswith(f"{old}_")]
        return names[old] + str(name).removeprefix(old) if (old := max(starts, key=len, default="")) else name

    def renamed(value: object) -> object:
        if isinstance(value, list):
            return [renamed(item) for item in value]
        if not isinstance(value, dict):
            return value
        if "class_name" not in value:
            return {names.get(key, key): renamed(item) for key, item in value.items()}
        config = arguments_of(value)
        return value | {"config": config | {"name": of_a_metric(config["name"])}} if "name" in config else value

    return training | {key: renamed(training[key]) for key in _BY_OUTPUT if key in training}


def for_one_layer(training: Settings, then: Sequence[str], now: Sequence[str], findings: Findings) -> Settings:
    """For a model that runs as one layer. `then` are the names of its own outputs."""
    if len(then) == len(now) > 1:
        findings.note(
            f"The model runs as one layer, so in logs and in dictionaries of targets its outputs {', '.join(then)} "
            f"are now called {', '.join(now)}."
        )
    return for_other_names(training, then, now)


def of_config(model: object) -> list[str]:
    """The names of the outputs. None for those in a dictionary, which go by its keys."""
    match arguments_of(model):
        case {"output_layers": list(outputs)}:
            return numbered(_layers_in(outputs))
        case {"layers": [*_, last], **rest} if "output_layers" not in rest:
            return [str(arguments_of(last).get("name"))]
    return []


def _layers_in(ends: object) -> list[str]:
    match ends:
        case [str(name), *_]:
            return [name]
        case list():
            return [name for end in ends for name in _layers_in(end)]
    return []
