"""What `class_weight` in `fit` meant. Where tf_keras reads it otherwise, it becomes the sample weights of arrays."""

from collections.abc import Mapping, Sequence

import numpy as np
import tensorflow as tf

from legacy_opt.files import changes
from legacy_opt.files.origin import Origin

Arguments = dict[str, object]


def _by_class(class_weight: Mapping[int, float], y: np.ndarray, given: object) -> np.ndarray:
    classes = y.argmax(-1) if y.ndim == 2 and y.shape[1] > 1 else y.reshape(-1)
    weights = np.array([class_weight[found] for found in classes.tolist()], "float32")
    return weights if given is None else weights * np.asarray(given)


def _of_the_output(class_weight: object, names: Sequence[str]) -> object:
    """For a model with one. An array of weights, as scikit-learn computes it, was taken and never used."""
    if isinstance(class_weight, Mapping):
        class_weight = class_weight.get(names[0] if names else "output_1", class_weight)
    elif isinstance(class_weight, list | tuple) and len(class_weight) == 1:
        (class_weight,) = class_weight
    return class_weight if isinstance(class_weight, Mapping) else None


def _with_weighted_validation(arguments: Arguments) -> Arguments:
    match arguments:
        case {"class_weight": Mapping() as weights, "validation_data": (x, np.ndarray() as y, *rest)}:
            return arguments | {"validation_data": (x, y, _by_class(weights, y, rest[0] if rest else None))}
    return arguments


def _as_sample_weights(arguments: Arguments) -> Arguments:
    match arguments:
        case {"class_weight": Mapping() as weights, "y": np.ndarray(ndim=1 | 2) as y}:
            given = arguments.get("sample_weight")
            return arguments | {"class_weight": None, "sample_weight": _by_class(weights, y, given)}
    return arguments


def as_then(arguments: Arguments, output_names: Sequence[str], origin: Origin) -> Arguments:
    """The `arguments` of `fit`, as tf_keras needs them to weigh what `origin` did."""
    if arguments.get("class_weight") is None:
        return arguments
    if origin.has(changes.CLASS_WEIGHTS_YIELD) and isinstance(arguments.get("sample_weight"), np.ndarray):
        return arguments | {"class_weight": None}
    is_eager = tf.executing_eagerly()  # Graph mode has kept the old ways.
    if is_eager and origin.has(changes.CLASS_WEIGHTS_GO_BY_OUTPUT) and len(output_names) < 2:
        arguments = arguments | {"class_weight": _of_the_output(arguments["class_weight"], output_names)}
    if origin.has(changes.CLASS_WEIGHTS_REACH_VALIDATION_DATA):
        arguments = _with_weighted_validation(arguments)
    if arguments.get("validation_split"):
        takes_over = origin.has(changes.CLASS_WEIGHTS_REACH_SPLIT)
    else:  # With both kinds of weights, tf_keras fails on a last batch that is short.
        takes_over = isinstance(arguments.get("sample_weight"), np.ndarray)
    return _as_sample_weights(arguments) if is_eager and takes_over else arguments
