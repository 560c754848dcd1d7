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


def against_numbers(weights: Sequence[Weight]) -> Iterator[Problem]:
    """A gap if weights in a nested model went by position, and the numbers in their names speak against that.

    They go by position where the names are shifted, or two layers have one name. TensorFlow 1 then numbered the
    variables, as in `fc/kernel` and `fc_1/kernel`.
    """
    alike = defaultdict[tuple[object, ...], list[tuple[str, Weight]]](list)
    for weight in weights:
        if name := _named_after(weight):
            alike[weight.address.top, _stem(name), _stem(weight.name), weight.parts[0].shape].append((name, weight))
    doubtful = [found[0][1] for found in alike.values() if _are_crossed(found)]
    doubtful += filter(_is_of_the_other_half, weights)
    for weight in doubtful[:1]:
        yield Problem(
            f"In {weight.address.top!r}, weights of one shape go by position, but their names, such as "
            f"{weight.name!r}, suggest another order. Keras listed frozen weights last, and did not always save "
            "which were frozen. If some were, these are swapped.",
            "Give the model from your code, frozen as it was, with --build FILE.py:NAME.",
        )


def _stem(name: str) -> str:
    return _NUMBER.sub("", name)


def _numbers(name: str) -> list[list[int]]:
    return [list(map(int, _NUMBER.findall(scope))) for scope in name.split("/")]


def _mentions(stored: str, name: str) -> bool:
    """A reload into a used graph added a number."""
    return bool(re.search(rf"(^|/)(forward_|backward_)?{re.escape(name)}((_\d+)?/|_[A-Za-z])", stored))


def _named_after(weight: Weight) -> str | None:
    """The layer or wrapper in the architecture whose name the array has, but for its number."""
    names = (weight.layer, *map(str, weight.address.steps[1:-1]))
    return next((name for name in names if _mentions(_stem(weight.name), _stem(name))), None)


def _are_crossed(found: Sequence[tuple[str, Weight]]) -> bool:
    if len({(name, weight.owner.parent) for name, weight in found}) < 2:  # The cells of one RNN share its name.
        return False
    if len(dict(found)) == len(found) and all(_mentions(weight.name, name) for name, weight in found):
        return False
    stored = [_numbers(weight.name) for _, weight in sorted(found, key=lambda pair: _numbers(pair[0]))]
    return stored != sorted(stored)


def _is_of_the_other_half(weight: Weight) -> bool:
    return "forward_layer" in weight.address.steps and "backward_" in weight.name and "forward_" not in weight.name
