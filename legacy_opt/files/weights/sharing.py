"""Layers that several models of one file share. The config repeats them as if they were apart."""

from collections import defaultdict

import numpy as np

from legacy_opt.files.config.tree import Config, all_layers, children, is_model, name_of
from legacy_opt.files.source import Weight
from legacy_opt.files.weights.owners import holders, mismatch

SHARED = "shared_object_id"


def _same(first: list[Weight], second: list[Weight]) -> bool:
    if not second:
        return True  # An archive stores a shared layer once.
    pairs = list(zip(first, second, strict=False))
    return (
        len(first) == len(second)
        and all(a.name == b.name and a.array.shape == b.array.shape for a, b in pairs)
        and all(np.array_equal(a.array.read(), b.array.read(), equal_nan=True) for a, b in pairs)
    )


def tie(model: Config, weights: list[Weight]) -> list[Weight]:
    """Give repeats of one layer the same `shared_object_id`, and return the weights without theirs.

    Repeats have the same name, config, variable names and values.
    """
    below: dict[tuple[str, ...], list[Weight]] = defaultdict(list)
    for weight in weights:
        for depth in range(1, len(weight.address)):
            below[weight.address[:depth]].append(weight)
    seen: dict[str, list[tuple[Config, tuple[str, ...]]]] = defaultdict(list)
    repeats: list[tuple[str, ...]] = []

    def visit(layer: Config, address: tuple[str, ...]) -> None:
        for earlier, place in seen[name_of(layer)]:
            if below[place] and _settings(earlier) == _settings(layer) and _same(below[place], below[address]):
                layer[SHARED] = earlier.setdefault(SHARED, len(repeats) + 1)
                repeats.append(address)
                return
        seen[name_of(layer)].append((layer, address))
        if is_model(layer) or layer["class_name"] == "TimeDistributed":
            for child in children(layer):
                visit(child, (*address, name_of(child) if is_model(layer) else "layer"))

    visit(model, ())
    dropped = {id(weight) for address in repeats for weight in below[address]}
    for holder in holders(model):
        if holder.roles and not below[holder.address] and not any(holder.address[: len(r)] == r for r in repeats):
            raise mismatch(f"the file has no weights for layer {holder.name!r}")
    return [weight for weight in weights if id(weight) not in dropped]


def _settings(layer: Config) -> list[object]:
    return [
        (item["class_name"], None if is_model(item) else {k: v for k, v in item["config"].items() if k != "layer"})
        for item in all_layers(layer)
    ]
