"""The user's code gets the last release of Addons. Finds where an earlier one would have computed otherwise."""

from collections.abc import Iterator

import tf_keras

from legacy_opt import addons, tf_private
from legacy_opt.files import changes, releases
from legacy_opt.files.changes import Change
from legacy_opt.files.findings import Option, Problem
from legacy_opt.files.source import Source
from legacy_opt.loading import habits, outside_variables
from legacy_opt.loading.changed_layers import AddonsGroupNormalization
from legacy_opt.loading.user_code import UserCode

_TRIPLETS = (addons.losses.TripletHardLoss, addons.losses.TripletSemiHardLoss)


def gaps(source: Source, code: UserCode, model: tf_keras.Model) -> Iterator[Problem]:
    if source.saved_again:  # It has run with our classes since.
        return
    if _may_have(source, changes.ADDONS_GROUPS_RUNS_OF_VALUES) and any(
        isinstance(layer, AddonsGroupNormalization) for layer in tf_private.all_layers(model)
    ):
        yield _gap(
            changes.ADDONS_GROUPS_RUNS_OF_VALUES,
            "use `legacy_opt.addons.layers.EarlyGroupNormalization`, with `groups=-1` for instances",
            training_only=False,
        )
    if _may_have(source, changes.TRIPLETS_SQUARE_L2) and _takes_the_default_distance(source, code):
        yield _gap(changes.TRIPLETS_SQUARE_L2, 'pass `distance_metric="squared-L2"`', training_only=True)


def _may_have(source: Source, change: Change) -> bool:
    origins = [source.origin, *source.candidates]
    return any(each.has(change) for each in (origins if source.origin.addons else releases.beside_addons(origins, [])))


def _takes_the_default_distance(source: Source, code: UserCode) -> bool:
    """A loss that the file names with its prefix has been given its distance already."""
    losses = filter(None, source.objectives.losses) if source.objectives else ()
    names = [loss.name for loss in losses if loss.name not in changes.TRIPLET_LOSSES and code.supplied.has(loss.name)]
    own_layers = [layer.class_name for layer in source.model.walk() if code.supplied.has_layer(layer.class_name)]
    roots = [code.find(name) for name in (*names, *own_layers)]
    reached = [value for _, value in outside_variables.reached_from(roots)]
    if any(isinstance(value, _TRIPLETS) and value.distance_metric == "L2" for value in reached):
        return True
    named = outside_variables.names_reached_from(roots)
    is_made = any(value is cls for value in (*roots, *reached) for cls in _TRIPLETS) or any(
        cls.__name__ in named and not code.supplied.has_class(cls.__name__) for cls in _TRIPLETS
    )
    functions = outside_variables.own_functions(outside_variables.reached_from(roots))
    return is_made and not any(habits.has_the_word(function, "squared-L2") for function in functions)


def _gap(change: Change, how: str, *, training_only: bool) -> Problem:
    return Problem(
        f"Your code gets the last release of Addons, and may have had an early one, which did this: {change.what}",
        f"If it had, {how}. If not, add your `{releases.ADDONS}==VERSION` to --saved-by.",
        (Option.SAVED_BY,),
        training_only,
    )
