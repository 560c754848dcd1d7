"""What the script gave the user's objects, and neither the file nor importing the code gives them again."""

from legacy_opt.files.findings import Problem
from legacy_opt.files.source import Source
from legacy_opt.loading import (
    edited_lambdas,
    global_settings,
    hidden_namesakes,
    later_changes,
    lost_arguments,
    named_functions,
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
    is_built, code = code.built is not None, code.imported or code  # The script of `--build` has run.
    in_use = outside_variables.in_use(source, code)
    runs_again = [*in_use, *outside_variables.own_functions(outside_variables.reached_from(in_use))]
    found += later_changes.of_gradients(source, code, runs_again)
    if not is_built:
        found += later_changes.of_the_model(source, code, runs_again)
        found += hidden_namesakes.gaps(source, code)
        found += edited_lambdas.gaps(source, code)
    if not (code.objects or code.constants):
        return found
    with script_objects.noting_random_starts():
        remade = own_objects.remake(source, code)
    # The variables of an optimizer are in the file, and those of a metric start anew.
    stateless = [each for each in remade if not (is_an_optimizer(each.value) or is_a_layer(type(each.value)))]
    reached = list(outside_variables.reached_from([*in_use, *(each.value for each in stateless)]))
    for value, saved in remade:
        found += round_trips.gaps(value, saved)
    for value, saved in stateless:
        found += outside_variables.of_an_object(value, saved)
    made = [(type(value), saved) for value, saved in remade]
    made += [] if is_built else own_objects.classes(source, code)
    return [
        *found,
        *lost_arguments.gaps(code, made),
        *named_functions.gaps(code, in_use),
        *outside_variables.assigned_arrays(code, reached),
        *run_settings.gaps(source, code, reached),
        *rival_definitions.in_one_file(source, code, reached),
        *script_objects.gaps(source, reached),
    ]
