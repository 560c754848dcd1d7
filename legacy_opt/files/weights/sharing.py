"""Layers that several models of one file share. The config repeats them as if they were apart."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np

from legacy_opt.files.config import catalog, penalties
from legacy_opt.files.config.layer_shapes import Settings
from legacy_opt.files.config.tree import Layer, Model, arguments_of
from legacy_opt.files.findings import Findings, Problem
from legacy_opt.files.weights.address import Address
from legacy_opt.files.weights.owners import owners
from legacy_opt.files.weights.weight import Weight, mismatch, trainable_by_flags


def _same(first: list[Weight], second: list[Weight]) -> bool:
    if not second:
        return True  # An archive stores a shared layer once.
    pairs = list(zip(first, second, strict=False))
    return (
        len(first) == len(second)
        and all(a.name == b.name and a.array.shape == b.array.shape for a, b in pairs)
        and all(np.array_equal(a.array.read(), b.array.read(), equal_nan=True) for a, b in pairs)
    )


def _settings(layer: Layer) -> list[tuple[str, Settings | None]]:
    return [(part.class_name, None if isinstance(part, Model) else part.settings) for part in layer.walk()]


def tie(model: Model, weights: list[Weight]) -> list[Weight]:
    """Give repeats of one layer the same `shared_id`, and return `weights` with the first's in place of a repeat's.

    Repeats have the same name, config, variable names and values.
    """
    below: dict[Address, list[Weight]] = defaultdict(list)
    for weight in weights:
        for address in weight.address.ancestors:
            below[address].append(weight)
    seen: dict[str, list[tuple[Layer, Address]]] = defaultdict(list)
    repeats: list[Address] = []
    originals: dict[Weight, Weight] = {}

    def visit(layer: Layer, address: Address) -> None:
        for earlier, place in seen[layer.name]:
            if below[place] and _settings(earlier) == _settings(layer) and _same(below[place], below[address]):
                repeats.append(address)
                pairs = zip(below[address], below[place], strict=False)
                originals.update({repeat: originals.get(first, first) for repeat, first in pairs})
                layer.shared_id = earlier.shared_id = earlier.shared_id or len(repeats)
                return
        seen[layer.name].append((layer, address))
        if isinstance(layer, Model):
            for member in layer.layers:
                visit(member, address.child(member.name))
        elif layer.kind == "TimeDistributed":
            visit(layer.inner["layer"], address.child("layer"))
        elif "activation" in layer.inner:
            visit(layer.inner["activation"], address.child("activation"))

    visit(model, Address())
    for owner in owners(model):
        if owner.roles and not below[owner.address] and not any(map(owner.address.is_within, repeats)):
            raise mismatch(f"the file has no weights for layer {owner.name!r}")
    return [originals.get(weight, weight) for weight in weights]


def untied(weights: list[Weight]) -> Iterator[Problem]:
    """A gap for the first variable that still has several places, as that of a cell in two RNNs does.

    Variables of one name may be different ones, but then their values differ, unless all are still at a constant.
    Custom layers may each hold the same table, so one of the two must be in a stock layer.
    """
    namesakes: dict[tuple[str, tuple[int, ...]], list[Weight]] = defaultdict(list)
    for weight in trainable_by_flags(weights):
        namesakes[weight.name, weight.array.shape].append(weight)
    for found in (found for found in namesakes.values() if len(found) > 1 and any(w.learnable for w in found)):
        first_with: dict[bytes, Weight] = {}
        for weight in found:
            values = weight.array.read()
            first = first_with.setdefault(hashlib.sha256(values.tobytes()).digest(), weight)
            if first is not weight and (first.learnable or weight.learnable) and (values != values.flat[:1]).any():
                yield Problem(
                    f"{first.label} and {weight.label} were one variable. No config says so, and now they train apart.",
                    "Give the model from your code, with --build FILE.py:NAME.",
                    training_only=True,
                )
                return


def repeat_penalties(model: Model, stored: list[Weight], tied: list[Weight], findings: Findings) -> None:
    """Multiply each layer's weight penalties by the number of its holders. `tied` is what `tie` made of `stored`."""
    counts, layers = Counter(tied), {owner.address: owner.layer for owner in owners(model)}
    holders = {
        layers[weight.address.parent]: counts[first]
        for weight, first in zip(stored, tied, strict=True)
        if counts[first] > 1 and weight.learnable is not None
    }
    for layer, count in holders.items():
        for key in penalties.keys_for_weights(layer):
            reason = "the penalty of a shared layer counts once for each model or wrapper that holds it"
            if catalog.object_name(layer.settings[key]) != "L1L2":
                cause = f"In this release, {reason}. The `{key}` of {layer.name!r} now counts once."
                findings.gap(Problem(cause, training_only=True))
                continue
            factors = {name: count * factor for name, factor in arguments_of(layer.settings[key]).items()}
            layer.settings[key] = {"class_name": "L1L2", "config": factors}
            findings.applied("repeated-penalties", reason, layer.name)
