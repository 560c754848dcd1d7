"""Functions in the user's code that only share a name with something in the file.

Keras was handed the few objects that a model needed. We are handed a whole script, with all its helpers.
"""

from collections.abc import Iterator

from legacy_opt.files import single_lists
from legacy_opt.files.config import blockers, catalog, functions, lambda_masks
from legacy_opt.files.config.tree import Layer, arguments_of
from legacy_opt.files.expressions import lambdas
from legacy_opt.files.findings import Problem
from legacy_opt.files.source import Source
from legacy_opt.files.supplied import Supplied

_OF_A_LAMBDA = ("function", "output_shape", "mask")


def not_meant(root: Layer, supplied: Supplied) -> set[str]:
    """The helpers that Keras must not see, since it puts a function in the place of any setting with its name.

    Those are the names and words of built-in layers, as in `padding="same"`, the initializers of Keras,
    and those of its activations that only code names.
    """
    meant = {foreign.name for foreign in blockers.foreign_names(root)}
    words = {name for name in supplied.helpers if catalog.class_spelling(name) in catalog.INITIALIZERS}
    words |= catalog.ACTIVATIONS
    for layer in root.walk():
        if not layer.needs_code and not supplied.has_layer(layer.class_name):
            words.add(layer.class_name)
        for key, value in layer.settings.items():
            part = catalog.part_of(key)
            if part is catalog.Part.INITIALIZER:
                words |= {word for word in arguments_of(value).values() if isinstance(word, str)}
            elif isinstance(value, str) and key != "name":
                is_a_word = layer.record and not part and key not in _OF_A_LAMBDA
                (words if is_a_word else meant).add(value)
    of_lambdas = {functions.supplied_function(layer, supplied) for layer in root.walk() if layer.kind == "Lambda"}
    of_lambdas |= {lambda_masks.supplied_function(layer, supplied) for layer in root.walk()}
    return ((words - meant) & set(supplied.helpers)) | (set(supplied.no_parts) - of_lambdas)


def gaps(source: Source, supplied: Supplied) -> Iterator[Problem]:
    """For each function with the name of a Lambda layer that had no need of it."""
    asked_for = " ".join(map(str, single_lists.gaps(source, Supplied(constants=supplied.constants))))
    for layer in source.model.walk():
        name = functions.supplied_function(layer, supplied) if layer.kind == "Lambda" else None
        if name not in supplied.helpers or name == lambdas.function_name(layer.settings):
            continue
        if _is_whole_in_the_file(layer) and repr(layer.name) not in asked_for:
            yield Problem(
                f"Your function `{name}` runs in Lambda layer {layer.name!r}, since it has that name. "
                "The file holds another function for that layer.",
                "To get the file's, rename yours.",
            )


def _is_whole_in_the_file(layer: Layer) -> bool:
    is_recovered = layer in functions.written_expressions(layer, Supplied())
    return is_recovered and not lambdas.reads_outside_values(layer.settings, ()) and not lambdas.doubts(layer.settings)
