"""The losses and metrics as old code calls them itself, with the mathematics of its era."""

import functools
import inspect
from collections.abc import Callable
from contextlib import nullcontext
from typing import TypeVar

import tensorflow as tf
import tf_keras

from legacy_opt import running_release, tf_private
from legacy_opt.files import changes
from legacy_opt.files.config import catalog
from legacy_opt.files.origin import Origin
from legacy_opt.loading import losses, old_metrics
from legacy_opt.loading.user_code import is_from_a_library
from legacy_opt.old_code.imitation import signatures
from legacy_opt.old_code.imitation.layers import StandsFor

Found = TypeVar("Found")
Function = Callable[..., tf.Tensor]
_CHANGED_METRICS = ("binary_accuracy", "hinge", "squared_hinge", "cosine_proximity")


def _takes_logits_as_today(name: str, origin: Origin, output: tf.Tensor, from_logits: object) -> bool:
    """For the loss `name`. These releases found them in the graph, which a traced loss no longer has before it."""
    if "crossentropy" not in name.lower() or from_logits or not origin.has(changes.CROSSENTROPY_LOOKS_FOR_LOGITS):
        return False
    if origin.has(changes.ACTIVATIONS_KEEP_LOGITS):
        return "binary" in name.lower() or output.shape.rank == 2
    is_sigmoid = losses.is_from_a_sigmoid(output)
    return is_sigmoid if "binary" in name.lower() else output.shape.rank == 2 and not is_sigmoid


def of_the_file(today: Function, old: Callable[[Origin], Function]) -> Function:
    """For `--code`: the function of the release that is running."""

    @tf_private.without_autograph
    @functools.wraps(today)
    def function(*args: object, **kwargs: object) -> tf.Tensor:
        if (origin := running_release.running()) is None:
            return today(*args, **kwargs)
        given = inspect.signature(today).bind(*args, **kwargs).arguments
        output = tf.convert_to_tensor(given.get("y_pred", given.get("output")))
        is_as_today = _takes_logits_as_today(today.__name__, origin, output, given.get("from_logits"))
        return (today if is_as_today else old(origin))(*args, **kwargs)

    return function


def _for_subclasses(today: type[tf_keras.losses.Loss], era: Origin | None) -> Function:
    """`call`, with the old formula for the user's subclasses, in which `compile` finds no built-in loss."""

    @tf_private.without_autograph
    def call(self: tf_keras.losses.Loss, y_true: tf.Tensor, y_pred: tf.Tensor) -> tf.Tensor:
        origin = era or running_release.running()
        if origin is None or is_from_a_library(type(self)):
            return today.call(self, y_true, y_pred)
        stock, y_pred = today.from_config(today.get_config(self)), tf.convert_to_tensor(y_pred)
        from_logits = stock.get_config().get("from_logits")
        is_as_today = era is None and _takes_logits_as_today(today.__name__, origin, y_pred, from_logits)
        formula = None if is_as_today else _formula(stock, origin)
        return formula(tf.cast(y_true, y_pred.dtype), y_pred) if formula else today.call(self, y_true, y_pred)

    return call


@functools.cache
def _class_of_the_file(today: type) -> type:
    """The same for a loss class that the user's function calls. `compile` corrects those that it gets itself."""

    @tf_private.without_autograph
    def call(
        self: tf_keras.losses.Loss, y_true: tf.Tensor, y_pred: tf.Tensor, sample_weight: object = None
    ) -> tf.Tensor:
        if (origin := running_release.running()) is None:
            return today.__call__(self, y_true, y_pred, sample_weight)
        y_pred = tf.convert_to_tensor(y_pred)
        is_as_today = not is_from_a_library(type(self)) or _takes_logits_as_today(
            today.__name__, origin, y_pred, self.get_config().get("from_logits")
        )
        with running_release.masks_as_in(origin, y_pred):
            cls = today if is_as_today else _old_loss(today, origin)
            return cls.__call__(self, y_true, y_pred, sample_weight)  # type: ignore[operator]

    namespace = {"__call__": call, "call": _for_subclasses(today, None), "__module__": today.__module__}
    return type(today.__name__, (today,), namespace)


def _formula(loss: tf_keras.losses.Loss, origin: Origin) -> Function | None:
    is_unreduced = isinstance(loss, tf_keras.losses.Huber) and loss.reduction == tf_keras.losses.Reduction.NONE
    if is_unreduced and not origin.has(changes.HUBER_IS_AVERAGED):
        return lambda y_true, y_pred: loss.call(y_true[..., None], y_pred[..., None])
    return losses.old_formula(loss, origin, may_end_in_operation=True)


def _old_function(today: Function, origin: Origin) -> Function:
    """It passes for `today`, so that `compile` and a saved file take it for the built-in loss."""
    cls = getattr(tf_keras.losses, catalog.LOSS_FUNCTIONS[today.__name__])

    @tf_private.without_autograph
    @functools.wraps(today)
    def loss(*args: object, **kwargs: object) -> tf.Tensor:
        args, kwargs = signatures.as_meant(today, origin, args, kwargs)
        given = inspect.signature(today).bind(*args, **kwargs).arguments
        y_true, y_pred = given.pop("y_true"), tf.convert_to_tensor(given.pop("y_pred"))
        formula = _formula(cls(**{**given, "reduction": tf_keras.losses.Reduction.NONE}), origin)
        return formula(tf.cast(y_true, y_pred.dtype), y_pred) if formula else today(*args, **kwargs)

    return loss


def _old_class(today: type, origin: Origin) -> type:
    """Only `__call__` changes, since `compile` corrects `call` itself."""

    @tf_private.without_autograph
    def call(
        self: tf_keras.losses.Loss, y_true: tf.Tensor, y_pred: tf.Tensor, sample_weight: object = None
    ) -> tf.Tensor:
        formula = _formula(self, origin) if is_from_a_library(type(self)) else None
        with running_release.masks_as_in(origin, y_pred):
            if formula is None:
                return today.__call__(self, y_true, y_pred, sample_weight)
            y_pred = tf.convert_to_tensor(y_pred)
            corrected = losses.Corrected(self, formula, self.reduction, self.name)
            return corrected(tf.cast(y_true, y_pred.dtype), y_pred, sample_weight)

    base = signatures.with_old_signature(today, origin)
    namespace = {"__call__": call, "call": _for_subclasses(today, origin), "__module__": today.__module__}
    return type(today.__name__, (base,), namespace)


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
    return of_the_file(found, functools.partial(_old_loss, found)) if inspect.isfunction(found) else found


@functools.cache
def base_of_losses(era: Origin | None) -> type:
    """`Loss`, for the user's subclasses. Without an `era`, they follow the release that is running."""
    today = tf_keras.losses.Loss

    @tf_private.without_autograph
    def call(
        self: tf_keras.losses.Loss, y_true: tf.Tensor, y_pred: tf.Tensor, sample_weight: object = None
    ) -> tf.Tensor:
        origin = running_release.running() or era
        with running_release.masks_as_in(origin, y_pred) if origin else nullcontext():
            return today.__call__(self, y_true, y_pred, sample_weight)

    return StandsFor("Loss", (today,), {"stands_for": today, "__call__": call, "__module__": today.__module__})


def dropped_losses(origin: Origin, *, follows_files: bool) -> dict[str, Function]:
    old = functools.partial(_old_loss, tf_keras.losses.cosine_similarity)
    cosine = of_the_file(old(origin), old) if follows_files else old(origin)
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
            origin = (running_release.running() if follows_files else None) or era
            return old_metrics.function_of(name, origin)(tf.cast(y_true, y_pred.dtype), y_pred)

        metric.__name__ = name
        return metric

    found = {name: of_release(name) for name in _CHANGED_METRICS}
    return found | {"cosine": found["cosine_proximity"]}
