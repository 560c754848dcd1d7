"""What the script gave the user's objects, and neither the file nor importing the code gives them again."""

from legacy_opt.files.findings import Problem
from legacy_opt.files.source import Source
from legacy_opt.loading import (
    global_settings,
    lost_arguments,
    outside_variables,
    own_objects,
    rival_definitions,
    round_trips,
    run_settings,
    script_objects,
)
from legacy_opt.loading.user_code import UserCode, is_a_layer, is_an_optimizer


def find(source: Source, code: UserCode) -> list[Problem]:
    found = list(global_settings.gaps(source, code))
    layers = [] if code.built else [layer for layer in source.model.walk() if layer.needs_code]
    code = code.imported or code  # The script of `--build` has run.
    if not (code.objects or code.constants):
        return found
    with script_objects.noting_random_starts():
        remade = own_objects.remake(source, code)
    # The variables of an optimizer are in the file, and those of a metric start anew.
    stateless = [each for each in remade if not (is_an_optimizer(each.value) or is_a_layer(type(each.value)))]
    roots = [*outside_variables.in_use(source, code), *(each.value for each in stateless)]
    reached = list(outside_variables.reached_from(roots))
    for value, saved in remade:
        found += round_trips.gaps(value, saved)
    for value, saved in stateless:
        found += outside_variables.of_an_object(value, saved)
    supplied = code.supplied
    made = [
        (code.find(layer.class_name), layer.settings | layer.inner)
        for layer in layers
        if supplied.has(layer.class_name)
    ]
    made += [(type(value), saved) for value, saved in remade]
    return [
        *found,
        *lost_arguments.gaps(code, made),
        *outside_variables.assigned_arrays(code, reached),
        *run_settings.gaps(source, code, reached),
        *rival_definitions.in_one_file(source, code, reached),
        *script_objects.gaps(source, reached),
    ]
