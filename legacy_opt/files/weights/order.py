"""Says where the names in an H5 file and the positions in it, by which Keras itself went, place weights differently."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from legacy_opt.files.config.tree import Model
from legacy_opt.files.findings import Problem
from legacy_opt.files.weights.array import Array
from legacy_opt.files.weights.weight import Weight, first_of

_NUMBER = re.compile(r"_(\d{1,9})")


def of_layers(model: Model, lists: dict[str, list[Array]]) -> Iterator[Problem]:
    """An automatic name tells only when a layer was made, and other code may make the same layers in another order."""
    layers = [layer for layer in model.layers if layer.name in lists]
    if len(layers) != len(lists):
        return
    moved = [(layer, name) for layer, name in zip(layers, lists, strict=True) if layer.name != name]
    shapes = {name: [array.shape for array in arrays] for name, arrays in lists.items()}
    fits = all(shapes[layer.name] == shapes[name] for layer, name in moved)
    if fits and any(layer.has_automatic_name for layer, _ in moved):
        yield Problem(
            f"The file lists {first_of([repr(name) for _, name in moved])} in another order than the architecture, "
            "and their shapes fit either way. They are matched by name, where Keras's `load_weights` went by position.",
            "If the names are right, say so with --by-name. To go by position, rename a layer in the architecture.",
        )


def within_models(model: Model, lists: dict[str, list[Array]], weights: Sequence[Weight]) -> Iterator[str]:
    """A note for each nested model in which the saved flags do not explain the order of like weights."""
    places = {id(array): place for arrays in lists.values() for place, array in enumerate(arrays)}
    nested = {layer.name for layer in model.layers if isinstance(layer, Model)}
    alike = defaultdict[tuple[object, ...], list[int]](list)
    for weight in weights:
        array = weight.parts[0]
        if weight.address.top in nested and weight.learnable and id(array) in places:
            alike[weight.address.top, weight.address.role, array.shape, weight.frozen].append(places[id(array)])
    for name in dict.fromkeys(key[0] for key, found in alike.items() if found != sorted(found)):
        yield (
            f"In {name!r}, the file lists weights of one shape in another order than the architecture, as it does "
            "where some were frozen. They are matched by name. If layers were renamed, or made in another order, "
            "that swaps them: check with --data."
        )


def of_namesakes(weights: Sequence[Weight]) -> Iterator[Problem]:
    """A gap if layers of one name in two inner models, which go by position, are not listed as they were made.

    TensorFlow 1 numbered their variables, as in `fc/kernel` and `fc_1/kernel`.
    """
    alike = defaultdict[tuple[object, ...], list[Weight]](list)
    for weight in weights:
        stem = _NUMBER.sub("", weight.name)
        alike[weight.address.top, weight.layer, stem, weight.parts[0].shape, weight.frozen].append(weight)
    for found in alike.values():
        numbers = [list(map(int, _NUMBER.findall(weight.name))) for weight in found]
        if numbers != sorted(numbers) and len({weight.owner.parent for weight in found}) > 1:
            yield Problem(
                f"Several models in {found[0].address.top!r} have a layer {found[0].layer!r}, and the file lists "
                "those in another order than they were made. If one of the models was frozen, which Keras did not "
                "save, their weights are swapped.",
                "Give the model from your code, frozen as it was, with --build FILE.py:NAME.",
            )
            return
