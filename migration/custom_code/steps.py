"""The `train_step` and `test_step` of the user's class, running inside Keras 3's `fit`.

They run on a stand-in for the old model, whose weights, loss, metrics and optimizer are those of the new one.
"""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext

import keras
import tensorflow as tf
import tf_keras

from legacy_opt.files.origin import Origin
from legacy_opt.loading import own_steps
from legacy_opt.loading.own_steps import Logs
from legacy_opt.loading.user_code import is_from_a_library
from legacy_opt.running_release import running_as
from migration import keras_private
from migration.custom_code import hosted
from migration.custom_code.hosted import Untracked
from modern_opt.compat import NamedModel

Pairs = Iterable[tuple[tf.Tensor | None, tf.Variable]]


class _Optimizer:
    """A Keras 3 optimizer that takes TensorFlow's variables, and has the methods that Keras 3 dropped."""

    def __init__(self, model: keras.Model, optimizer: keras.Optimizer) -> None:
        self._optimizer = optimizer
        self._variables = {id(key): variable for variable in model.variables for key in (variable, variable.value)}

    def __getattr__(self, name: str) -> object:
        return getattr(self._optimizer, "learning_rate" if name == "lr" else name)

    def apply_gradients(self, grads_and_vars: Pairs, **ignored: object) -> None:
        pairs = [(gradient, self._variables[id(variable)]) for gradient, variable in grads_and_vars]
        self._optimizer.apply_gradients([pair for pair in pairs if pair[0] is not None])

    def minimize(
        self,
        loss: tf.Tensor | Callable[[], tf.Tensor],
        var_list: Sequence[tf.Variable],
        tape: tf.GradientTape | None = None,
    ) -> None:
        with tape or tf.GradientTape() as recording:
            scaled = self.get_scaled_loss(loss() if callable(loss) else loss)
        self.apply_gradients(zip(recording.gradient(scaled, var_list), var_list, strict=True))

    def get_scaled_loss(self, loss: tf.Tensor) -> tf.Tensor:
        return self._optimizer.scale_loss(loss)

    def get_unscaled_gradients(self, gradients: Sequence[tf.Tensor]) -> Sequence[tf.Tensor]:
        return gradients  # Keras 3 unscales them as it applies them.


class _CompiledMetrics:
    def __init__(self, model: keras.Model) -> None:
        self._model = model

    def update_state(self, y_true: object, y_pred: object, sample_weight: object = None) -> None:
        self._model.compute_metrics(None, y_true, y_pred, sample_weight)


class _StandIn:
    """Takes the place of tf_keras's `Model` below the user's class."""

    new_model: "OldSteps"
    __setattr__ = object.__setattr__

    def __call__(self, inputs: object, *args: object, **kwargs: object) -> object:
        return self.new_model(inputs, *args, **kwargs)

    @property
    def trainable_weights(self) -> list[tf.Variable]:
        return [variable.value for variable in self.new_model.trainable_variables]

    @property
    def weights(self) -> list[tf.Variable]:
        return [variable.value for variable in self.new_model.weights]

    trainable_variables, variables = trainable_weights, weights

    @property
    def layers(self) -> list[object]:
        return list((self.new_model.old_model or self.new_model).layers)

    @property
    def losses(self) -> list[tf.Tensor]:
        return list(self.new_model.losses)

    @property
    def metrics(self) -> list[object]:
        groups = (getattr(metric, "metrics", None) or [metric] for metric in self.new_model.metrics)
        compiled = [metric for group in groups for metric in group if keras_private.has_result(metric)]
        return [*(compiled if self.new_model.loss is not None else ()), *self.new_model.old_metrics()]

    def compiled_loss(
        self,
        y_true: object,
        y_pred: object,
        sample_weight: object = None,
        regularization_losses: Sequence[tf.Tensor] = (),
    ) -> tf.Tensor:
        return keras_private.tracked_loss(self.new_model, y_true, y_pred, sample_weight, regularization_losses or ())

    def compute_loss(
        self, x: object = None, y: object = None, y_pred: object = None, sample_weight: object = None
    ) -> tf.Tensor:
        return self.compiled_loss(y, y_pred, sample_weight, self.losses)

    def compute_metrics(self, x: object, y: object, y_pred: object, sample_weight: object) -> Logs:
        self.new_model.compute_metrics(x, y, y_pred, sample_weight)
        return self.get_metrics_result()

    def get_metrics_result(self) -> Logs:
        return {metric.name: metric.result() for metric in self.metrics}  # type: ignore[attr-defined]


def _stand_in_class(cls: type) -> type:
    """So `super().train_step` in the user's class reaches tf_keras's, which calls the methods of the stand-in."""
    of_library = [base for base in cls.__mro__ if is_from_a_library(base) and base is not object]
    tops = [base for base in of_library if not any(other is not base and base in other.__mro__ for other in of_library)]
    return type(cls.__name__, (cls, type("StandIn", (_StandIn, *tops), {})), {})


@hosted.register
class OldSteps(keras_private.LoggingItsSteps, NamedModel):
    """A model that trains and evaluates by the methods of an old class.

    Args:
        *args: The inputs and the outputs.
        old_class: Its name in the user's code.
        further: For each optimizer beside that of `compile`, its config as JSON and the places of its weights.
        origin: The release whose losses and functions the methods get. Early files name none.

    Attributes:
        further_optimizers: Those optimizers, by the attribute that the old model had each in.
    """

    def __init__(
        self,
        *args: object,
        old_class: str,
        further: Mapping[str, tuple[str, list[int]]] | None = None,
        origin: dict[str, object] | str | None = None,
        **kwargs: object,
    ) -> None:
        super().__init__(*args, **kwargs)  # type: ignore[arg-type]
        code, self.old_class = hosted.active_code(), old_class
        self.origin = json.dumps(origin) if isinstance(origin, dict) else origin
        if not code.supplied.has(old_class):
            raise hosted.missing_code(f"the class {old_class}")
        wholes = [layer.old_layer for layer in self.layers if getattr(layer, "is_whole_model", False)]
        self._old: Untracked[tf_keras.Model | None] = Untracked(own_steps.users_model(wholes[0]) if wholes else None)
        self._cls = Untracked(_stand_in_class(type(self._old.value) if wholes else code.find(old_class)))
        self.further_optimizers = {name: self._optimizer_from(*saved) for name, saved in (further or {}).items()}

    def _optimizer_from(self, config: str, places: list[int]) -> keras.Optimizer:
        optimizer, weights = keras.optimizers.deserialize(json.loads(config)), self.weights
        if places:
            optimizer.build([weights[place] for place in places])
        return optimizer

    @property
    def old_model(self) -> tf_keras.Model | None:
        """The user's object, if the whole model is hosted. Its parts, such as a generator, have the new weights."""
        return self._old.value

    def predict_step(self, data: object) -> object:
        if any(isinstance(getattr(layer, "old_layer", None), own_steps.AroundParts) for layer in self.layers):
            raise NotImplementedError("The old model had no `call`. Call one of its parts: `model.old_model.NAME(x)`.")
        return super().predict_step(data)

    def old_metrics(self) -> list[tf_keras.metrics.Metric]:
        """Those that the old model keeps in attributes of its own."""
        return list(self._old.value.metrics) if self._old.value else []

    def reset_metrics(self) -> None:
        super().reset_metrics()
        for metric in self.old_metrics():
            metric.reset_state()

    def _stand_in(self) -> tf_keras.Model:
        stand_in: tf_keras.Model = object.__new__(self._cls.value)
        vars(stand_in).update(vars(self._old.value) if self._old.value else {})
        vars(stand_in).pop("compiled_loss", None)
        vars(stand_in).update({name: _Optimizer(self, found) for name, found in self.further_optimizers.items()})
        optimizer = _Optimizer(self, self.optimizer) if self.optimizer else None
        vars(stand_in).update(
            new_model=self, optimizer=optimizer, compiled_metrics=_CompiledMetrics(self), loss=self.loss
        )
        return stand_in

    def _run(self, step: Callable[[object], Logs], data: object) -> Logs:
        with running_as(Origin.from_stamp(json.loads(self.origin))) if self.origin else nullcontext():
            return dict(step(own_steps.as_from_fit(data)))

    def train_step(self, data: object) -> Logs:
        return self._run(self._stand_in().train_step, data)

    def test_step(self, data: object) -> Logs:
        return self._run(self._stand_in().test_step, data)

    def get_config(self) -> dict[str, object]:
        places = {id(weight): place for place, weight in enumerate(self.weights)}
        further = {
            name: [
                json.dumps(keras.optimizers.serialize(found)),
                [places[id(v)] for v in keras_private.trained_by(found)],
            ]
            for name, found in self.further_optimizers.items()
        }
        return {**super().get_config(), "old_class": self.old_class, "further": further, "origin": self.origin}
