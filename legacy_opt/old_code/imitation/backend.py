"""`K` as old code calls it, with the mathematics and the order of arguments of its era."""

import functools
import inspect
from collections.abc import Sequence
from types import ModuleType

import tensorflow as tf

from legacy_opt import old_functions, running_release, tf_private
from legacy_opt.backend import K
from legacy_opt.files import changes
from legacy_opt.files.origin import Origin
from legacy_opt.loading import losses, own_calls
from legacy_opt.old_code.imitation.functions import Function, of_the_file
from legacy_opt.old_code.imitation.updates import only_in_training_steps
from legacy_opt.old_code.proxy import offered_by

_today = tf_private.backend
_CROSSENTROPIES = ("binary_crossentropy", "categorical_crossentropy", "sparse_categorical_crossentropy")
_UPDATES = ("moving_average_update", "update", "update_add", "update_sub")
_FOLLOWING_IN_K = ("batch_dot", "resize_images", "switch")
"""The shared `K` has these by release already."""


def _crossentropy(name: str, origin: Origin) -> Function:
    today, last_op = getattr(_today, name), "Sigmoid" if name == "binary_crossentropy" else "Softmax"

    @tf_private.without_autograph
    @functools.wraps(today)
    def crossentropy(target: tf.Tensor, output: tf.Tensor, from_logits: bool = False, **axis: int) -> tf.Tensor:
        output, looks = tf.convert_to_tensor(output), origin.has(changes.CROSSENTROPY_LOOKS_FOR_LOGITS)
        if not from_logits and not looks and last_op == "Sigmoid":
            return today(target, losses.clipped_logits(output), True)
        seen = losses.showing_logits_if_last(last_op, output, origin) if looks and not from_logits else output + 0.0
        return today(target, seen, from_logits, **axis)

    @tf_private.without_autograph
    def output_first(output: tf.Tensor, target: tf.Tensor, from_logits: bool = False) -> tf.Tensor:
        return crossentropy(target, output, from_logits)

    @tf_private.without_autograph
    @functools.wraps(today)
    def with_kept_logits(
        target: tf.Tensor, output: tf.Tensor, from_logits: bool = False, *more: int, **rest: int
    ) -> tf.Tensor:
        is_taken_as_told = from_logits and not tf_private.has_logits(output)
        return today(target, tf.identity(output) if is_taken_as_told else output, from_logits, *more, **rest)

    if origin.has(changes.CROSSENTROPY_TAKES_OUTPUT_FIRST):
        return output_first
    if not origin.has(changes.ACTIVATIONS_KEEP_LOGITS):
        return crossentropy
    return today if origin.has(changes.LAST_OPERATION_OVERRIDES_FROM_LOGITS) else with_kept_logits


def _batch_normalization_without_axis(
    x: tf.Tensor, mean: tf.Tensor, var: tf.Tensor, beta: tf.Tensor, gamma: tf.Tensor, epsilon: float = 1e-3
) -> tf.Tensor:
    return tf.nn.batch_normalization(x, mean, var, beta, gamma, epsilon)


def _ctc_with_less_added(
    y_true: tf.Tensor, y_pred: tf.Tensor, input_length: tf.Tensor, label_length: tf.Tensor
) -> tf.Tensor:
    return _today.ctc_batch_cost(y_true, y_pred + (1e-8 - _today.epsilon()), input_length, label_length)


def _l2_normalize_with_high_floor(x: tf.Tensor, axis: int | Sequence[int] | None = None) -> tf.Tensor:
    return tf.nn.l2_normalize(x, axis, epsilon=1e-7)


def _where_changed(name: str, change: changes.Change, function: Function) -> Function:
    """`function` for the releases that have `change`, which today's lacks."""
    return running_release.by_release(change, function, getattr(_today, name), lambda: False)


def _before_changed(name: str, change: changes.Change, function: Function) -> Function:
    """`function` for the releases that lack `change`, which today's has."""
    return running_release.by_release(change, getattr(_today, name), function)


_BY_RELEASE = {
    name: when(name, change, function)
    for name, when, change, function in (
        ("batch_normalization", _before_changed, changes.NORMALIZING_TAKES_AN_AXIS, _batch_normalization_without_axis),
        ("ctc_batch_cost", _where_changed, changes.CTC_ADDS_LESS, _ctc_with_less_added),
        ("l2_normalize", _where_changed, changes.L2_NORMALIZE_HAS_HIGH_FLOOR, _l2_normalize_with_high_floor),
        ("max", _where_changed, changes.TIED_MAXIMA_EACH_GET_THE_GRADIENT, old_functions.max_for_each_tie),
        ("min", _where_changed, changes.TIED_MAXIMA_EACH_GET_THE_GRADIENT, old_functions.min_for_each_tie),
        ("rnn", _before_changed, changes.MASKED_STEPS_REPEAT_OUTPUT, old_functions.rnn_giving_state),
    )
}


def _leaving_no_logits(today: Function) -> Function:
    @tf_private.without_autograph
    @functools.wraps(today)
    def activation(*args: object, **kwargs: object) -> tf.Tensor:
        return tf_private.without_logits(today(*args, **kwargs))

    return activation


def _constant_in_steps(name: str, constant: Function, *, always: bool = False) -> Function:
    """`K.<name>` makes a variable. A graph allowed that in each call of a layer or a loss. A traced step does not."""
    today = getattr(K, name)

    @tf_private.without_autograph
    @functools.wraps(today)
    def function(*args: object, **kwargs: object) -> tf.Tensor:
        origin = running_release.running()
        is_traced = tf.inside_function() and not tf.executing_eagerly()  # `build` runs eagerly, even inside a trace.
        if not (is_traced and (always or (origin and not origin.has(changes.EAGER_EXECUTION)))):
            return today(*args, **kwargs)
        given = inspect.signature(getattr(_today, name)).bind(*args, **kwargs).arguments
        return constant(next(iter(given.values())), dtype=given.get("dtype") or K.floatx())

    return function


class SessionOfAFunction:
    """Old layers asked for the session to get at its graph."""

    def __init__(self) -> None:
        self.graph = tf.compat.v1.get_default_graph()

    def run(self, *args: object, **kwargs: object) -> None:
        raise RuntimeError(
            "Your code runs the session, which Keras 3 lacks. If a metric does, pass the code without it."
        )


def _session() -> object:
    return SessionOfAFunction() if tf.inside_function() else K.get_session()


class Backend(ModuleType):
    """`K` of one release, or with None that of the running file.

    Writes go to the shared `K`, where the optimizers of `legacy_opt` notice them.
    """

    def __init__(self, origin: Origin | None) -> None:
        super().__init__(K.__name__)
        vars(self).update(tensorflow_backend=self, common=self, get_session=_session)
        if origin is None:
            vars(self).update(_BY_RELEASE, **{name: only_in_training_steps(name) for name in _UPDATES})
            for name in _CROSSENTROPIES:
                vars(self)[name] = of_the_file(getattr(K, name), functools.partial(_crossentropy, name))
            for name, marks in (("in_train_phase", True), ("in_test_phase", True), ("learning_phase", False)):
                vars(self)[name] = own_calls.asking_for_the_phase(getattr(K, name), marks=marks)
            for name in ("softmax", "sigmoid"):
                today = getattr(K, name)
                vars(self)[name] = running_release.by_release(
                    changes.SOFTMAX_LAYER_KEEPS_LOGITS, today, _leaving_no_logits(today)
                )
            # No optimizer makes its slots with `eye`, and a regularizer, which often uses it, runs as no release.
            vars(self).update(eye=_constant_in_steps("eye", tf.eye, always=True))
            for name, constant in (("variable", tf.cast), ("zeros", tf.zeros), ("ones", tf.ones)):
                vars(self)[name] = _constant_in_steps(name, constant)
            return
        vars(self).update({name: _crossentropy(name, origin) for name in _CROSSENTROPIES})
        following = _BY_RELEASE | {name: getattr(K, name) for name in _FOLLOWING_IN_K}
        vars(self).update({name: running_release.by_default_as(origin, found) for name, found in following.items()})
        if not origin.has(changes.SOFTMAX_LAYER_KEEPS_LOGITS):
            vars(self).update(softmax=_leaving_no_logits(K.softmax), sigmoid=_leaving_no_logits(K.sigmoid))

    def __getattr__(self, name: str) -> object:
        return (
            [found for found in offered_by(K) if not found.startswith("_")] if name == "__all__" else getattr(K, name)
        )

    def __setattr__(self, name: str, value: object) -> None:
        vars(self).pop(name, None)
        setattr(K, name, value)
