"""The user's old layers, losses and the like, running inside Keras 3 objects.

They need the TensorFlow backend, and the user's code at load time. A saved file
names the old class, and holds none of its code.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Generic, TypeVar

import keras
import tensorflow as tf
import tf_keras

from legacy_opt import tf_private
from legacy_opt.errors import MigrationError
from legacy_opt.files import changes
from legacy_opt.files.config import blockers, catalog
from legacy_opt.files.origin import Origin
from legacy_opt.files.weights.address import Address
from legacy_opt.loading import derived_tensors, unlisted
from legacy_opt.loading import layers as old_layers
from legacy_opt.loading.host_settings import without_policy
from legacy_opt.loading.own_objectives import from_code, weighs_itself
from legacy_opt.loading.user_code import UserCode
from legacy_opt.loading.weights import follow, listed_weights, refresh_normalizations
from legacy_opt.running_release import running_as
from migration import keras_private
from migration.rules import hosting
from modern_opt.compat.weighting import LossOfOldValues, as_column, product
from modern_opt.core.types import Tensor
from modern_opt.translated.objectives import MeanOfOldValues, as_old_targets, before_any_update

Value = TypeVar("Value")
register = keras.saving.register_keras_serializable("migration")
_code: ContextVar[UserCode | None] = ContextVar("code", default=None)


@contextmanager
def using(code: UserCode) -> Iterator[None]:
    """Hosted objects that are made or loaded inside find their old classes in `code`."""
    token = _code.set(code)
    try:
        yield
    finally:
        _code.reset(token)


def code_in_use() -> UserCode:
    return _code.get() or UserCode()


def active_code(why: str = "") -> UserCode:
    if keras.backend.backend() != "tensorflow":
        raise MigrationError(
            f"Old code runs on the TensorFlow backend only. {why}".strip(),
            "Set KERAS_BACKEND=tensorflow, or port that code to keras.ops.",
        )
    return code_in_use()


def missing_code(what: str) -> MigrationError:
    return MigrationError(
        f"The model needs the source of {what}.",
        "Open it with `migration.load_model(path, code=['your_file.py'])`, or with the `build=` that converted it.",
    )


def _code_with(saved: object) -> UserCode:
    code, name = active_code(), catalog.object_name(saved)
    if not code.supplied.has(name):
        raise missing_code(name)
    return code


def _rebuild(saved: Any) -> Any:
    """A function by its name, or an object from its config."""
    return _code_with(saved).rebuild(saved)


def _rebuild_objective(saved: str, origin: str | None) -> Any:
    stored = json.loads(saved)
    return from_code(stored, _code_with(stored), Origin.from_stamp(json.loads(origin)) if origin else None)


def _as_json(saved: Any) -> str:
    """Keras would try to deserialize a nested old config, so it is kept as text."""
    return saved if isinstance(saved, str) and saved.startswith(("{", '"')) else json.dumps(saved)


class Untracked(Generic[Value]):
    """Hides an old object from the attribute tracking of Keras and TensorFlow."""

    def __init__(self, value: Value) -> None:
        self.value = value


@register
class OldLayer(keras.layers.Layer):
    """An old layer, whose variables are this one's. `old_layer` is the tf_keras object.

    With `listed_only`, a variable that it merely keeps in an attribute is no weight.
    """

    def __init__(self, saved: Any, origin: dict[str, Any], listed_only: bool = False, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "autocast": False})
        self.saved, self.origin, self.listed_only = _as_json(saved), _as_json(origin), listed_only
        code, stack = active_code(), Origin.from_stamp(json.loads(self.origin))
        layer = hosting.from_stored(json.loads(self.saved), code.supplied)
        if blockers.find_blockers(layer, stack, code.supplied):
            raise missing_code(f"layer {self.name!r}, a {layer.class_name}")
        with without_policy():
            self._old = Untracked(old_layers.build(layer, stack, code))
        self.is_whole_model = layer.is_whole_model
        self._hosted: Untracked[dict[int, keras.Variable]] = Untracked({})
        self.supports_masking = True

    @property
    def old_layer(self) -> Any:
        return self._old.value

    def variable_at(self, address: Address) -> keras.Variable | None:
        return self._hosted.value.get(id(follow(self.old_layer, address)))

    def _call_symbolically(self, inputs: Any, kwargs: dict[str, Any]) -> Any:
        """Builds the old layer, which only a call does in full."""

        def placeholder(x: Any) -> Any:
            is_tensor = isinstance(x, keras.KerasTensor) or tf.is_tensor(x)
            return (
                tf_keras.Input(batch_shape=tuple(x.shape), dtype=keras.backend.standardize_dtype(x.dtype))
                if is_tensor
                else x
            )

        origin = Origin.from_stamp(json.loads(self.origin))
        with tf.init_scope(), without_policy(), running_as(origin), derived_tensors.building_as(origin):
            outputs = self.old_layer(
                tf.nest.map_structure(placeholder, inputs), **tf.nest.map_structure(placeholder, kwargs)
            )
            self._host_variables()
        return outputs

    def _host_variables(self) -> None:
        if self.listed_only:
            unlisted.leave_out(self.old_layer)
        with _thawed(self.old_layer):  # So that the layer can be unfrozen later.
            natives = listed_weights(self.old_layer)
            trainable = {id(native) for native in self.old_layer.trainable_weights}
        for index, native in enumerate(natives):
            if id(native) not in self._hosted.value:
                name = f"weight_{index}"  # The old names depend on what else the process has built.
                with keras.name_scope(self.name):
                    variable = keras_private.share_storage(self, native, name, trainable=id(native) in trainable)
                variable.constraint = native.constraint and FunctionConstraint(native.constraint)
                self._hosted.value[id(native)] = variable
        if self._hosted.value and (penalties := tf_private.weight_penalties(self.old_layer)):
            # On a variable, they count once a step however often the layer is called.
            next(iter(self._hosted.value.values())).regularizer = _Penalties(penalties)

    def __call__(self, inputs: Any, **kwargs: Any) -> Any:
        if not self.built:  # One from `--build` is built already, and its variables are not yet this one's.
            self._call_symbolically(
                inputs, {key: value for key, value in kwargs.items() if key not in ("mask", "training")}
            )
        return super().__call__(inputs, **kwargs)

    def build(self, input_shape: Any = None) -> None:
        """`__call__` has built the old layer."""

    def compute_output_spec(self, inputs: Any, training: Any = None, mask: Any = None, **kwargs: Any) -> Any:
        outputs = self._call_symbolically(inputs, kwargs)
        return tf.nest.map_structure(lambda y: keras.KerasTensor(y.shape.as_list(), y.dtype.name), outputs)

    def call(self, inputs: Any, training: bool | None = None, **kwargs: Any) -> Any:
        if self.old_layer.trainable != self.trainable:
            self.old_layer.trainable = self.trainable
        refresh_normalizations(self.old_layer)
        # Masks need no passing: both libraries keep them in the same attribute of a tensor.
        outputs = self.old_layer(inputs, training=bool(training), **kwargs)
        for penalty in tf_private.penalties_of_last_call(self.old_layer):
            self.add_loss(tf.reduce_mean(penalty))
        return outputs

    def compute_mask(self, inputs: Any, previous_mask: Any) -> None:
        return None  # The old layer has put its own on its outputs.

    def get_build_config(self) -> None:
        return None

    def get_config(self) -> dict[str, Any]:
        config = {**super().get_config(), "saved": self.saved, "origin": self.origin}
        return config | {"listed_only": True} if self.listed_only else config


@contextmanager
def _thawed(layer: Any) -> Iterator[None]:
    was_frozen = not layer.trainable
    if was_frozen:
        layer.trainable = True
    yield
    if was_frozen:
        layer.trainable = False


class FunctionConstraint(keras.constraints.Constraint):
    def __init__(self, function: Any) -> None:
        self.function = function

    def __call__(self, w: Any) -> Any:
        return self.function(tf.convert_to_tensor(w))


class _Penalties(keras.regularizers.Regularizer):
    def __init__(self, penalties: list[Any]) -> None:
        self.penalties = penalties

    def __call__(self, _: Any) -> Any:
        return tf.add_n([penalty() for penalty in self.penalties])


class _OldCallable:
    def __init__(self, saved: Any) -> None:
        self.saved = _as_json(saved)
        self._old = Untracked(_rebuild(json.loads(self.saved)))

    def __call__(self, x: Any) -> Any:
        return self._old.value(tf.convert_to_tensor(x))

    def get_config(self) -> dict[str, Any]:
        return {"saved": self.saved}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Any:
        return cls(**config)


@register
class OldActivation(_OldCallable):
    pass


@register
class OldRegularizer(_OldCallable, keras.regularizers.Regularizer):
    pass


@register
class OldConstraint(_OldCallable, keras.constraints.Constraint):
    pass


@register
class OldSchedule(_OldCallable, keras.optimizers.schedules.LearningRateSchedule):
    def __call__(self, step: Any) -> Any:
        return super().__call__(tf.cast(step, "float32"))  # As OptimizerV2 passed it.


def _with_a_rank(values: tf.Tensor, weights: tf.Tensor | None) -> tf.Tensor:
    """Keras 3 needs one, and the result of a `tf.py_function` has none. With `weights`, one value for each of those."""
    if values.shape.rank is not None:
        return values
    if weights is None:
        return tf.reshape(values, [-1])
    rows = tf.reshape(tf.cast(values, weights.dtype), [tf.minimum(tf.size(values), tf.size(weights)), -1])
    return tf.reshape(tf.broadcast_to(tf.reduce_mean(rows, 1), [tf.size(weights)]), tf.shape(weights))


@register
class OldLoss(LossOfOldValues):
    def __init__(self, saved: Any, origin: object = None, **kwargs: Any) -> None:
        self.saved, self.origin = _as_json(saved), _as_json(origin) if origin else None
        old = _rebuild_objective(self.saved, self.origin)
        super().__init__(**{"reduction": hosting.reduction_of(old), **kwargs})
        self._weighs_itself = weighs_itself(old, Origin.from_stamp(json.loads(self.origin)) if self.origin else None)
        self._old = Untracked(old.call if isinstance(old, tf_keras.losses.Loss) and not self._weighs_itself else old)

    def __call__(self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor | None = None) -> Tensor:
        if not self._weighs_itself:
            return super().__call__(y_true, y_pred, sample_weight)
        y_pred = tf.convert_to_tensor(y_pred)
        factors = (tf_private.mask_of(y_pred), sample_weight)
        weights = product(*(None if factor is None else tf.cast(factor, y_pred.dtype) for factor in factors))
        return tf.reduce_mean(self._old.value(as_old_targets(y_true, y_pred), y_pred, sample_weight=weights))

    def call(self, y_true: Any, y_pred: Any) -> Any:
        values = tf.convert_to_tensor(self._old.value(as_old_targets(y_true, y_pred), y_pred))
        return before_any_update(_with_a_rank(values, None))

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "saved": self.saved, "origin": self.origin}


@register
class OldMetric(MeanOfOldValues):
    """The mean of an old metric function, or an old `Metric` with its own state."""

    def __init__(self, saved: Any, origin: object = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.saved, self.origin = _as_json(saved), _as_json(origin) if origin else None
        self._old = Untracked(_rebuild_objective(self.saved, self.origin))
        self._has_state = isinstance(self._old.value, tf_keras.metrics.Metric)
        stack = Origin.from_stamp(json.loads(self.origin)) if self.origin else None
        self._casts_targets = stack is not None and not stack.has(changes.EAGER_EXECUTION)

    def update_state(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> None:
        weights = self.weights_for(y_pred, sample_weight)
        if self._has_state:
            as_then = as_old_targets if self._casts_targets else as_column
            self._old.value.update_state(as_then(tf.convert_to_tensor(y_true), y_pred), y_pred, sample_weight=weights)
        else:
            values = tf.convert_to_tensor(self._old.value(as_old_targets(y_true, y_pred), y_pred))
            self.add(_with_a_rank(values, weights), weights)

    def result(self) -> Any:
        return self._old.value.result() if self._has_state else super().result()

    def reset_state(self) -> None:
        super().reset_state()
        if self._has_state:
            self._old.value.reset_state()

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "saved": self.saved, "origin": self.origin}
