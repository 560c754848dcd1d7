"""Random numbers that the user's code draws once and keeps outside the weights, as for a random projection."""

import inspect
import re
from collections.abc import Iterable, Iterator
from types import CodeType

import numpy as np
import tensorflow as tf
import tf_keras

from legacy_opt import tf_private
from legacy_opt.files import changes
from legacy_opt.files.findings import Problem
from legacy_opt.files.source import Source
from legacy_opt.loading import habits, outside_variables
from legacy_opt.loading.user_code import UserCode, is_from_a_library

_DRAWS = re.compile(r"random|random_(normal|uniform|binomial)\w*|truncated_normal|rand[n]?|randint|permutation|shuffle")
_MAKES_A_WEIGHT = re.compile("add_weight|add_variable")
_SEEDS = re.compile(r"(?i).*seed.*|RandomState|default_rng")
_SETTING_UP = ("__init__", "build")


def gaps(source: Source, code: UserCode, model: tf_keras.Model) -> Iterator[Problem]:
    weights = {id(weight) for weight in model.weights}

    def lost(found: Iterable[tuple[str, object]]) -> list[str]:
        return list(dict.fromkeys(name for name, value in found if _holds_numbers(value) and id(value) not in weights))

    if names := lost([*_of_modules(source, code), *_of_layers(model, _DRAWS)]):
        yield Problem(
            f"Your code draws `{names[0]}` at random, without a seed. It is no weight, so no file holds its values.",
            "Put the old values into your code, if you still have them or the seed that gave them.",
        )
    elif source.origin.has(changes.EAGER_EXECUTION) and (names := lost(_of_layers(model, _MAKES_A_WEIGHT))):
        yield Problem(
            f"Your code computes `{names[0]}` from a weight when it builds the layer. In eager execution it kept its "
            "first values, which no file holds.",
            "Compute it in `call` if it was meant to follow the weight. That gives another model than the one trained.",
        )


def _holds_numbers(value: object) -> bool:
    return isinstance(value, float | np.ndarray | tf.Tensor | tf.Variable)


def _of_modules(source: Source, code: UserCode) -> Iterator[tuple[str, object]]:
    read = outside_variables.names_reached_from(outside_variables.in_use(source, code))
    for top in code.top_levels:
        yield from ((name, vars(top.module).get(name)) for name in sorted(read & _drawn_from(_DRAWS, top.code)))


def _of_layers(model: tf_keras.Model, functions: re.Pattern[str]) -> Iterator[tuple[str, object]]:
    """An attribute that only the setting up reads is a start for a weight, and one in the config was saved."""
    for layer in tf_private.all_layers(model):
        own = [item for base in type(layer).__mro__ if not is_from_a_library(base) for item in vars(base).items()]
        codes = [(name, inspect.unwrap(method).__code__) for name, method in own if inspect.isfunction(method)]
        drawn = {found for name, code in codes if name in _SETTING_UP for found in _drawn_from(functions, code)}
        read = {found for name, code in codes if name not in _SETTING_UP for found in habits.names_in(code)}
        saved = {found for name, code in codes if name == "get_config" for found in habits.names_in(code)}
        yield from ((f"{type(layer).__name__}.{name}", vars(layer).get(name)) for name in sorted(drawn & read - saved))


def _drawn_from(functions: re.Pattern[str], code: CodeType) -> set[str]:
    """What it assigns from one of `functions`, unless it names a seed."""
    keywords = [word for words in code.co_consts if isinstance(words, tuple) for word in words if isinstance(word, str)]
    if any(map(_SEEDS.fullmatch, (*code.co_names, *keywords))):
        return set()
    return habits.assigned_from(functions, code)
