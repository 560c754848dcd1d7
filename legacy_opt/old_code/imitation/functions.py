"""`K` and the losses as old code calls them itself, with the mathematics of its era."""

import functools
import inspect
from collections.abc import Callable
from types import ModuleType
from typing import TypeVar

import tensorflow as tf
import tf_keras

from legacy_opt import old_functions, tf_private
from legacy_opt.backend import K
from legacy_opt.files import changes
from legacy_opt.files.config import catalog
from legacy_opt.files.origin import Origin
from legacy_opt.loading import losses, old_metrics
from legacy_opt.old_code.proxy import offered_by

Found = TypeVar("Found")
Function = Callable[..., tf.Tensor]
_CROSSENTROPIES = ("binary_crossentropy", "categorical_crossentropy", "sparse_categorical_crossentropy")
_CHANGED_METRICS = ("binary_accuracy", "hinge", "squared_hinge", "cosine_proximity")
_BY_RELEASE = ("batch_dot", "max", "min", "resize_images", "switch")


def _crossentropy(name: str, origin: Origin) -> Function:
    today, last_op = getattr(tf_private.backend, name), "Sigmoid" if name == "binary_crossentropy" else "Softmax"

    @tf_private.without_autograph
    @functools.wraps(today)
    def crossentropy(target: tf.Tensor, output: tf.Tensor, from_logits: bool = False, **axis: int) -> tf.Tensor:
        output, looks = tf.convert_to_tensor(output), origin.has(changes.CROSSENTROPY_LOOKS_FOR_LOGITS)
        if not from_logits and not looks and last_op == "Sigmoid":
            return today(target, losses.clipped_logits(output), True)
        seen = losses.showing_logits_if_last(last_op, output, origin) if looks and not from_logits else output + 0.0
        return today(target, seen, from_logits, **axis)

    return today if origin.has(changes.ACTIVATIONS_KEEP_LOGITS) else crossentropy


def _takes_logits_as_today(name: str, origin: Origin, output: tf.Tensor, from_logits: object) -> bool:
    """For the loss `name`. These releases found them in the graph, which a traced loss no longer has before it."""
    if "crossentropy" not in name.lower() or from_logits or not origin.has(changes.CROSSENTROPY_LOOKS_FOR_LOGITS):
        return False
    return "binary" in name.lower() or output.shape.rank == 2


def _of_the_file(today: Function, old: Callable[[Origin], Function]) -> Function:
    """For `--code`: the function of the release that is running."""

    @tf_private.without_autograph
    @functools.wraps(today)
    def function(*args: object, **kwargs: object) -> tf.Tensor:
        if (origin := old_functions.running()) is None:
            return today(*args, **kwargs)
        given = inspect.signature(today).bind(*args, **kwargs).arguments
        output = tf.convert_to_tensor(given.get("y_pred", given.get("output")))
        is_as_today = _takes_logits_as_today(today.__name__, origin, output, given.get("from_logits"))
        return (today if is_as_today else old(origin))(*args, **kwargs)

    return function


@functools.cache
def _class_of_the_file(today: type) -> type:
    """The same for a loss class that the user's function calls. `compile` corrects those that it gets itself."""

    @tf_private.without_autograph
    def call(
        self: tf_keras.losses.Loss, y_true: tf.Tensor, y_pred: tf.Tensor, sample_weight: object = None
    ) -> tf.Tensor:
        if (origin := old_functions.running()) is None:
            return today.__call__(self, y_true, y_pred, sample_weight)
        y_pred = tf.convert_to_tensor(y_pred)
        is_as_today = _takes_logits_as_today(today.__name__, origin, y_pred, self.get_config().get("from_logits"))
        with old_functions.masks_as_in(origin, y_pred):
            cls = today if is_as_today else _old_loss(today, origin)
            return cls.__call__(self, y_true, y_pred, sample_weight)  # type: ignore[operator]

    return type(today.__name__, (today,), {"__call__": call, "__module__": today.__module__})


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
        origin = old_functions.running()
        is_traced = tf.inside_function() and not tf.executing_eagerly()  # `build` runs eagerly, even inside a trace.
        if not (is_traced and (always or (origin and not origin.has(changes.EAGER_EXECUTION)))):
            return today(*args, **kwargs)
        given = inspect.signature(getattr(tf_private.backend, name)).bind(*args, **kwargs).arguments
        return constant(next(iter(given.values())), dtype=given.get("dtype") or K.floatx())

    return function


class Backend(ModuleType):
    """`K` of one release, or with None that of the running file.

    Writes go to the shared `K`, where the optimizers of `legacy_opt` notice them.
    """

    def __init__(self, origin: Origin | None) -> None:
        super().__init__(K.__name__)
        vars(self).update(tensorflow_backend=self, common=self)
        if origin is None:
            for name in _CROSSENTROPIES:
                vars(self)[name] = _of_the_file(getattr(K, name), functools.partial(_crossentropy, name))
            for name in ("softmax", "sigmoid"):
                today = getattr(K, name)
                vars(self)[name] = old_functions.by_release(
                    changes.SOFTMAX_LAYER_KEEPS_LOGITS, today, _leaving_no_logits(today)
                )
            # No optimizer makes its slots with `eye`, and a regularizer, which often uses it, runs as no release.
            vars(self).update(eye=_constant_in_steps("eye", tf.eye, always=True))
            for name, constant in (("variable", tf.cast), ("zeros", tf.zeros), ("ones", tf.ones)):
                vars(self)[name] = _constant_in_steps(name, constant)
            return
        vars(self).update({name: _crossentropy(name, origin) for name in _CROSSENTROPIES})
        vars(self).update({name: old_functions.by_default_as(origin, getattr(K, name)) for name in _BY_RELEASE})
        if not origin.has(changes.SOFTMAX_LAYER_KEEPS_LOGITS):
            vars(self).update(softmax=_leaving_no_logits(K.softmax), sigmoid=_leaving_no_logits(K.sigmoid))

    def __getattr__(self, name: str) -> object:
        return (
            [found for found in offered_by(K) if not found.startswith("_")] if name == "__all__" else getattr(K, name)
        )

    def __setattr__(self, name: str, value: object) -> None:
        vars(self).pop(name, None)
        setattr(K, name, value)


def _old_function(today: Function, origin: Origin) -> Function:
    """It passes for `today`, so that `compile` and a saved file take it for the built-in loss."""
    cls = getattr(tf_keras.losses, catalog.LOSS_FUNCTIONS[today.__name__])

    @tf_private.without_autograph
    @functools.wraps(today)
    def loss(*args: object, **kwargs: object) -> tf.Tensor:
        given = inspect.signature(today).bind(*args, **kwargs).arguments
        y_true, y_pred = given.pop("y_true"), tf.convert_to_tensor(given.pop("y_pred"))
        formula = losses.old_formula(cls(**given), origin, may_end_in_operation=True)
        return formula(tf.cast(y_true, y_pred.dtype), y_pred) if formula else today(*args, **kwargs)

    return loss


def _old_class(today: type, origin: Origin) -> type:
    """Only `__call__` changes, since `compile` corrects `call` itself."""

    @tf_private.without_autograph
    def call(
        self: tf_keras.losses.Loss, y_true: tf.Tensor, y_pred: tf.Tensor, sample_weight: object = None
    ) -> tf.Tensor:
        formula = losses.old_formula(self, origin, may_end_in_operation=True)
        if formula is None:
            return today.__call__(self, y_true, y_pred, sample_weight)
        y_pred = tf.convert_to_tensor(y_pred)
        corrected = losses.Corrected(self, formula, self.reduction, self.name)
        return corrected(tf.cast(y_true, y_pred.dtype), y_pred, sample_weight)

    return type(today.__name__, (today,), {"__call__": call, "__module__": today.__module__})


@functools.cache
def _old_loss(found: Function, origin: Origin) -> Function:
    return _old_class(found, origin) if isinstance(found, type) else _old_function(found, origin)


def old_loss(found: Found, origin: Origin) -> Found | Function:
    """Anything but a built-in loss is returned as it is."""
    return _old_loss(found, origin) if getattr(found, "__name__", None) in catalog.LOSSES else found


def loss_of_the_file(found: Found) -> Found | Function:
    """Like `old_loss`, for the release that is running."""
    if getattr(found, "__name__", None) not in catalog.LOSSES:
        return found
    if isinstance(found, type):
        return _class_of_the_file(found)
    return _of_the_file(found, functools.partial(_old_loss, found)) if inspect.isfunction(found) else found


def dropped_losses(origin: Origin, *, follows_files: bool) -> dict[str, Function]:
    old = functools.partial(_old_loss, tf_keras.losses.cosine_similarity)
    cosine = _of_the_file(old(origin), old) if follows_files else old(origin)
    return dict.fromkeys(("cosine", "cosine_proximity"), cosine)


def metric_functions(era: Origin, *, follows_files: bool) -> dict[str, Function]:
    """Those of `keras.metrics` that old code may call itself, and that have changed or gone."""

    def of_release(name: str) -> Function:
        today = tf_keras.metrics.get("cosine_similarity" if name == "cosine_proximity" else name)

        @tf_private.without_autograph
        @functools.wraps(today)
        def metric(y_true: tf.Tensor, y_pred: tf.Tensor, *args: object, **kwargs: object) -> tf.Tensor:
            if args or kwargs:  # These came with today's formulas.
                return today(y_true, y_pred, *args, **kwargs)
            y_pred = tf.convert_to_tensor(y_pred)
            origin = (old_functions.running() if follows_files else None) or era
            return old_metrics.function_of(name, origin)(tf.cast(y_true, y_pred.dtype), y_pred)

        metric.__name__ = name
        return metric

    found = {name: of_release(name) for name in _CHANGED_METRICS}
    return found | {"cosine": found["cosine_proximity"]}
